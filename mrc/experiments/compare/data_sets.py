"""Group runs by the data that they were scored on, and name each group."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, Sequence

from mrc.experiments.scored_split import ScoredSplit


class DataSet(NamedTuple):
    """One split of one data set. The first of its runs is the baseline."""

    name: str
    runs: list[ScoredSplit]


def by_data(scored: Sequence[ScoredSplit]) -> list[DataSet]:
    """In order of first appearance, but with the splits of one name together."""
    groups: dict[str, list[ScoredSplit]] = {}
    for each in scored:
        groups.setdefault(repr((each.split, each.data)), []).append(each)
    firsts = [runs[0] for runs in groups.values()]
    found = [DataSet(_name(runs[0], firsts), runs) for runs in groups.values()]
    names = [each.name for each in found]
    return sorted(found, key=lambda each: (names.index(each.name), each.runs[0].split))


def _name(first: ScoredSplit, firsts: Sequence[ScoredSplit]) -> str:
    """The plainest kind of name that tells all the data sets of this one's task apart."""
    rivals = [each for each in firsts if each.run.task.name == first.run.task.name]
    splits = [each.split for each in rivals]
    kinds = zip(*map(_names, rivals))
    telling = (len(set(zip(splits, names))) == len(rivals) for names in kinds)
    return next(name for name, tells in zip(_names(first), telling) if tells)


def _names(scored: ScoredSplit) -> list[str]:
    task, paths = scored.run.task.name, [Path(name) for name in scored.run.files(scored.split)]
    folders = dict.fromkeys(path.parent.name or "." for path in paths)
    return [
        task,
        f"{task}: {', '.join(folders)}",
        f"{task}: {', '.join(path.name for path in paths)}",
        f"{task} as in {scored.run.folder}",
    ]
