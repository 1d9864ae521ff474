"""Compare runs with the first of them: their scores, the differences, and their settings."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from evaluate.intervals import Difference, Scores, difference
from mrc.experiments.compare.scores import ScoredSplit, gold_files, scored_on
from mrc.experiments.dev_files import Missing
from mrc.runs.stored_run import StoredRun, read_run
from mrc.settings import OF_ONE_RUN
from mrc_base.errors import UserError

SPLITS = ("dev", "test")
_HOUSEKEEPING = {"cache_dir", *OF_ONE_RUN}


@dataclass(frozen=True)
class MetricRow:
    """One run on one metric. From `difference` on, it is measured against the first run."""

    split: str
    metric: str
    run: str
    seeds: int
    mean: float
    std: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    allows_for: tuple[str, ...] = ()
    verdict: str = "not comparable"


@dataclass
class Comparison:
    runs: list[str]
    settings: dict[str, list[Any]]  # those that differ, with a value for each run
    scores: list[MetricRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    scorers: list[str | None] = field(default_factory=list)  # each run's, if its task has a choice


def compare(folders: Sequence[Path], given_files: Mapping[str, Sequence[str]]) -> Comparison:
    """`given_files` has, by split, the gold files that have moved since training."""
    for index, folder in enumerate(folders):
        if folder.resolve() in [each.resolve() for each in folders[:index]]:
            raise UserError(f"{folder}: is named twice")
    runs = [read_run(folder) for folder in folders]
    scored = {split: [scored_on(run, split) for run in runs] for split in SPLITS}
    for run, *splits in zip(runs, *scored.values()):
        if not any(splits):
            cause = (
                "it has no labelled dev or test file" if run.finished else "no seed has finished"
            )
            raise UserError(f"{run.folder}: has no scores to compare: {cause}")

    comparison = Comparison([str(run.folder) for run in runs], _differing_settings(runs))
    comparison.scorers = [run.task.scorer for run in runs]
    notes = comparison.notes
    notes += [note for run in runs for note in _caveats(run)]
    for split in SPLITS:
        if any(scored[split]):
            lacking = [run for run, each in zip(runs, scored[split]) if not each]
            notes += [f"{run.folder} has no {split} scores." for run in lacking]
            comparison.scores += _rows(scored[split], given_files.get(split, ()), notes)
    if len(runs) > 2:
        notes.append("Each interval stands alone: among many, some will miss by chance.")
    return comparison


def _rows(
    runs: Sequence[ScoredSplit | None], given: Sequence[str], notes: list[str]
) -> list[MetricRow]:
    baseline, present = runs[0], [each for each in runs if each]
    alike = [each for each in present if baseline and each.data == baseline.data]
    resampled = _resampled(alike, given, notes) if len(alike) > 1 else {}
    rows = []
    for each in present:
        folder = each.run.folder
        if baseline and each not in alike:
            shaping = ", ".join(each.run.task.examples_depend_on)
            notes.append(
                f"{folder} and {baseline.run.folder} were scored on different {each.split} data, "
                "or for different tasks or scorers, so no difference is given."
                + (f" The examples depend on {shaping}." if shaping else "")
            )
        elif baseline and len(each.seeds) < len(each.run.finished):
            notes.append(
                f"Only {len(each.seeds)} seed(s) of {folder} have these {each.split} scores."
            )
        for name, scores in each.recorded().items():
            seeds = scores.seeds
            std = float(seeds.std(ddof=1)) if len(seeds) > 1 else None
            row = MetricRow(each.split, name, str(folder), len(seeds), float(seeds.mean()), std)
            if each is baseline:
                row = replace(row, verdict="baseline")
            elif baseline and each in alike:
                first = resampled.get(baseline.run.folder, baseline.recorded())[name]
                row = _judged(row, difference(first, resampled.get(folder, {}).get(name, scores)))
            rows.append(row)
    metrics = [row.metric for row in rows]
    return sorted(rows, key=lambda row: metrics.index(row.metric))


def _resampled(
    alike: Sequence[ScoredSplit], given: Sequence[str], notes: list[str]
) -> dict[Path, dict[str, Scores]]:
    """As many of the runs as can be scored again. The first of `alike` is the baseline."""
    found: dict[Path, dict[str, Scores]] = {}
    so = f"An interval that needs it leaves out the choice of {alike[0].split} examples."
    try:
        files = gold_files(alike, given)
        first = found[alike[0].run.folder] = alike[0].resampled(files)
    except Missing as cause:
        notes.append(f"{cause} {so}")
        return found
    for each in alike[1:]:
        try:
            scores = each.resampled(files)
            if any(scores[name].examples != first[name].examples for name in first):
                raise Missing(f"{each.run.folder} answers other examples than the first run.")
            found[each.run.folder] = scores
        except Missing as cause:
            notes.append(f"{cause} {so}")
    return found


def _judged(row: MetricRow, found: Difference) -> MetricRow:
    low, high = found.interval or (None, None)
    if found.interval and found.interval[0] <= 0 <= found.interval[1]:
        verdict = "no clear difference"
    elif len(found.allows_for) < 2:  # a whole interval would be wider, and might hold 0
        verdict = "unproven"
    else:
        verdict = "better" if found.value > 0 else "worse"
    return replace(
        row,
        difference=found.value,
        low=low,
        high=high,
        allows_for=found.allows_for,
        verdict=verdict,
    )


def _caveats(run: StoredRun) -> Iterator[str]:
    waiting = [str(seed) for seed in run.records if seed not in run.finished]
    if waiting:
        yield f"{run.folder}: unfinished seeds are left out: {', '.join(waiting)}."
    if len(run.finished) == 1:
        yield f"{run.folder} has one seed, which cannot show how much seeds matter. Train more."
    if run.settings.get("sample"):
        yield f"{run.folder} was trained on the built-in sample, not on real data."


def _differing_settings(runs: Sequence[StoredRun]) -> dict[str, list[Any]]:
    described = [dict(_described(run)) for run in runs]
    names = dict.fromkeys(name for each in described for name in each)
    columns = {name: [each.get(name) for each in described] for name in names}
    return {
        name: values
        for name, values in columns.items()
        if name not in _HOUSEKEEPING and values.count(values[0]) < len(values)
    }


def _described(run: StoredRun) -> Iterator[tuple[str, Any]]:
    yield from {**run.as_settings().as_json(), "seed": sorted(run.finished)}.items()
    yield "ranks", run.settings.get("ranks")
    for name, hashes in run.settings["inputs"].items():  # a file can change and keep its name
        hashes = hashes if isinstance(hashes, list) else [hashes] if hashes else []
        yield f"{name} hash", [str(digest)[:8] for digest in hashes]
    for name, version in run.settings.get("versions", {}).items():
        yield f"{name} version", version
