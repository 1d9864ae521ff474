"""The defaults of each release, so that what it stored is read with the defaults that it had."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from mrc.settings.declaration import SettingValues


class Release(NamedTuple):
    settings: Mapping[str, object] = {}  # the defaults that differ from today's
    task_of_files: str = "qa"  # what a named data file means without --task
    # qa, classify and ner take their model, limits and recipe from the data, and any other task
    # stops at data that it does not suit.
    fits_data: bool = True
    continues_task: bool = True  # without --task, one of our models gives its task and settings
    start_competes: bool = True  # the starting model may be kept as the best
    cross_fits: bool = True  # dev is scored at thresholds that other folds of it were fitted on
    joins_lines: bool = True  # reading takes a line break for a space, with any tokenizer
    teachers_abstain: bool = True  # a teacher whose card says SQuAD 2.0 is read as one that does


_SECOND = Release(
    {"keep_overlap": True, "labels_as_written": True, "xla": False},
    task_of_files="drcd",
    fits_data=False,
    start_competes=False,
    cross_fits=False,
    joins_lines=False,
    teachers_abstain=False,
)
RELEASES = {
    1: _SECOND._replace(continues_task=False),  # commit 4062157
    2: _SECOND,  # commit 445dd7f
    3: Release(),
}
CURRENT = max(RELEASES)
LAST_UNRECORDED = 2  # the runs and models of later releases store their number as `defaults`


def release_of(stored: SettingValues) -> int:
    """Return the number of the release whose defaults a stored run has."""
    return int(stored.get("defaults", LAST_UNRECORDED if "folds" in stored else 1))


def release_in(given: SettingValues) -> Release:
    """Return the release whose defaults apply to the settings that a user gave."""
    return RELEASES[given.get("defaults", CURRENT)]


def with_own_defaults(stored: SettingValues) -> SettingValues:
    """Add to a run's stored settings the defaults in which its release differs from today's."""
    release = {"defaults": min(release_of(stored), CURRENT)}
    return {**release_in(release).settings, **stored, **release}


def parse_release(text: str) -> int:
    if text not in map(str, RELEASES):
        raise ValueError(f"expected a release from 1 to {CURRENT}")
    return int(text)
