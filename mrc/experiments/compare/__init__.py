"""Compare runs on the same data with the first of them: scores, differences and settings."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple, Sequence

from evaluate.intervals import Difference, Scores, difference
from mrc.experiments.scored_split import (
    Missing,
    ScoredSplit,
    describe_limits,
    gold_files,
    heading,
    scored_on,
)
from mrc.runs.given_data import DATA_SETTINGS, is_copy
from mrc.runs.results import baseline_warnings
from mrc.runs.stored_run import StoredRun, read_run
from mrc.settings import OF_ONE_RUN
from mrc.tasks.protocols import formats_of
from mrc.tasks.scoring import examples_depend_on
from mrc_base.errors import UserError

_HOUSEKEEPING = {"cache_dir", *OF_ONE_RUN}


@dataclass(frozen=True)
class MetricRow:
    """One run on one metric. Its `difference` is from the first run on the same `data`."""

    split: str
    metric: str
    run: str  # its name, which is its folder unless it was given one
    seeds: int
    mean: float
    std: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    allows_for: tuple[str, ...] = ()
    verdict: str = "not comparable"
    data: str = ""
    folder: str = ""
    tuned: bool = False  # its threshold was fitted on the examples that it scores

    @property
    def heading(self) -> str:
        return heading(self.metric, self.tuned)


@dataclass
class Comparison:
    runs: list[str]  # their names
    folders: list[str]
    settings: dict[str, list[object]]  # those that differ, with a value for each run
    scorers: list[str | None]  # each run's, if its task has a choice
    scores: list[MetricRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def compare(
    named: Sequence[tuple[str, Path]],
    given_files: Mapping[str, Sequence[str]],
    metrics: Sequence[str] = (),
    with_differences: bool = True,
) -> Comparison:
    """Compare the splits in `given_files`, which maps each to its gold files if they moved."""
    runs = _read([folder for _, folder in named], list(given_files))
    comparison = Comparison(
        [name for name, _ in named],
        [str(run.folder) for run in runs],
        _differing_settings(runs),
        [run.task.scorer for run in runs],
        notes=[note for run in runs for note in _caveats(run)],
    )
    scored = []
    for split, given in given_files.items():
        found = [scored_on(run, split) for run in runs]
        present = list(filter(None, found))
        if present:
            _require_known(given, present)
            lacking = [run.folder for run, each in zip(runs, found) if not each]
            comparison.notes += [f"{folder} has no {split} scores." for folder in lacking]
        scored += present
    for data_set in _group_by_data(scored):
        rows = _rows(data_set, metrics, comparison)
        if with_differences:
            given = given_files[data_set.runs[0].split]
            rows = _with_differences(rows, data_set.runs, scored, given, comparison.notes)
        comparison.scores += rows
    for name in metrics:
        if not any(row.metric == name for row in comparison.scores):
            known = dict.fromkeys(key for each in scored for key in each.recorded())
            raise UserError(f"--metric {name}: no run has it. They have {', '.join(known)}.")
    if any(row.tuned for row in comparison.scores):
        comparison.notes.append(
            "Tuned scores are optimistic: the no-answer threshold was fitted on the questions that "
            "they score. They are compared only with one another. --metric f1_at_zero gives F1 "
            "without that threshold."
        )
    if with_differences and len(runs) > 2:
        comparison.notes.append("Each interval stands alone: among many, some will miss by chance.")
    return comparison


def _read(folders: Sequence[Path], splits: Sequence[str]) -> list[StoredRun]:
    for index, folder in enumerate(folders):
        if folder.resolve() in [each.resolve() for each in folders[:index]]:
            raise UserError(f"{folder}: is named twice")
    runs = [read_run(folder) for folder in folders]
    for run in runs:
        if not any(scored_on(run, split) for split in splits):
            unlabelled = f"it has no labelled {' or '.join(splits)} file"
            cause = unlabelled if run.finished else "no seed has finished"
            raise UserError(f"{run.folder}: has no scores to compare: {cause}")
    return runs


def _require_known(given: Sequence[str], scored: Sequence[ScoredSplit]) -> None:
    for name in given:
        if not any(formats_of(each.run.task).fingerprint(name) in each.hashes for each in scored):
            raise UserError(
                f"--{scored[0].split}_file {name}: not the data that {scored[0].run.folder} was "
                "scored on, nor any other run"
            )


def _rows(data_set: DataSet, metrics: Sequence[str], comparison: Comparison) -> list[MetricRow]:
    folders = [str(each.run.folder) for each in data_set.runs]
    names = [comparison.runs[comparison.folders.index(folder)] for folder in folders]
    for name, each in zip(names, data_set.runs):
        if names.count(name) > 1:
            raise UserError(
                f"{name}: names several runs on {data_set.name}. Give them different names."
            )
        if len(each.seeds) < len(each.run.finished):
            comparison.notes.append(
                f"Only {len(each.seeds)} seed(s) of {each.run.folder} have these "
                f"{each.split} scores."
            )
    rows = []
    for metric in metrics or data_set.runs[0].run.task.metrics:
        for name, folder, each in zip(names, folders, data_set.runs):
            scores = each.recorded().get(metric)
            if scores:
                seeds = scores.seeds
                std = float(seeds.std(ddof=1)) if len(seeds) > 1 else None
                row = MetricRow(each.split, metric, name, len(seeds), float(seeds.mean()), std)
                tuned = each.is_tuned(metric)
                rows.append(replace(row, data=data_set.name, folder=folder, tuned=tuned))
    return rows


def _with_differences(
    rows: Sequence[MetricRow],
    same_data: Sequence[ScoredSplit],
    scored: Sequence[ScoredSplit],
    given: Sequence[str],
    notes: list[str],
) -> list[MetricRow]:
    """Add differences and verdicts to the `rows`, which are of the `same_data` runs."""
    baseline, first = (
        same_data[0],
        next(each for each in scored if each.split == same_data[0].split),
    )
    if len(same_data) == 1 and baseline is not first:
        shaping = ", ".join(examples_depend_on(baseline.run.task))
        notes.append(
            f"{baseline.run.folder} and {first.run.folder} were scored on different {first.split} "
            "data, or for different tasks or scorers, so no difference is given."
            + (f" The examples depend on {shaping}." if shaping else "")
        )
        return list(rows)
    resampled = _resampled(same_data, given, notes) if len(same_data) > 1 else {}
    scores = {str(x.run.folder): resampled.get(x.run.folder) or x.recorded() for x in same_data}
    base = scores[str(baseline.run.folder)]

    def with_verdict(row: MetricRow) -> MetricRow:
        if scores[row.folder] is base:
            return replace(row, verdict="baseline")
        if row.metric not in base or row.tuned != baseline.is_tuned(row.metric):
            return row
        return _with_verdict(row, difference(base[row.metric], scores[row.folder][row.metric]))

    return list(map(with_verdict, rows))


def _resampled(
    same_data: Sequence[ScoredSplit], given: Sequence[str], notes: list[str]
) -> dict[Path, dict[str, Scores]]:
    """Bootstrap as many of the runs as can be scored again. The first is the baseline."""
    found: dict[Path, dict[str, Scores]] = {}
    so = f"An interval that needs it leaves out the choice of {same_data[0].split} examples."
    try:
        files = gold_files(same_data, given)
        first = found[same_data[0].run.folder] = same_data[0].resampled(files)
    except Missing as cause:
        notes.append(f"{cause} {so}")
        return found
    for each in same_data[1:]:
        try:
            scores = each.resampled(files)
            if any(scores[name].examples != first[name].examples for name in each.run.task.metrics):
                raise Missing(f"{each.run.folder} answers other examples than the first run.")
            found[each.run.folder] = scores
        except Missing as cause:
            notes.append(f"{cause} {so}")
    return found


def _with_verdict(row: MetricRow, found: Difference) -> MetricRow:
    low, high = found.interval or (None, None)
    if found.interval and found.interval[0] <= 0 <= found.interval[1]:
        verdict = "no clear difference"
    elif len(found.allows_for) < 2:  # a whole interval would be wider, and might hold 0
        verdict = "unproven"
    else:
        verdict = "better" if (found.value > 0) != row.metric.endswith("loss") else "worse"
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
    if describe_limits(run):
        yield f"{run.folder} used {describe_limits(run)}."
    for result in run.finished.values():
        yield from (f"{run.folder}: {each}" for each in baseline_warnings(result, run.task.metrics))


def _differing_settings(runs: Sequence[StoredRun]) -> dict[str, list[object]]:
    described = [dict(_settings_and_hashes(run)) for run in runs]
    names = dict.fromkeys(name for each in described for name in each)
    columns = {name: [each.get(name) for each in described] for name in names}
    return {
        name: values
        for name, values in columns.items()
        if name not in _HOUSEKEEPING and values.count(values[0]) < len(values)
    }


def _settings_and_hashes(run: StoredRun) -> Iterator[tuple[str, object]]:
    yield from {**run.as_settings().as_json(), "seed": sorted(run.finished)}.items()
    for name in DATA_SETTINGS:  # each run has its own copy of data that was given in memory
        yield name, [Path(x).name if is_copy(x) else x for x in run.settings.get(name, ())]
    yield "ranks", run.settings.get("ranks")
    for name, hashes in run.settings["inputs"].items():  # a file can change and keep its name
        hashes = hashes if isinstance(hashes, list) else [hashes] if hashes else []
        yield f"{name} hash", [str(digest)[:8] for digest in hashes]
    for name, version in run.settings.get("versions", {}).items():
        yield f"{name} version", version


class DataSet(NamedTuple):
    """One split of one data set. The first of its runs is the baseline."""

    name: str
    runs: list[ScoredSplit]


def _group_by_data(scored: Sequence[ScoredSplit]) -> list[DataSet]:
    """Group runs by data set, in order of appearance but with one name's splits together."""
    groups: dict[str, list[ScoredSplit]] = {}
    for each in scored:
        groups.setdefault(repr((each.split, each.data)), []).append(each)
    firsts = [runs[0] for runs in groups.values()]
    found = [DataSet(_data_set_name(runs[0], firsts), runs) for runs in groups.values()]
    names = [each.name for each in found]
    return sorted(found, key=lambda each: (names.index(each.name), each.runs[0].split))


def _data_set_name(first: ScoredSplit, firsts: Sequence[ScoredSplit]) -> str:
    """Choose the shortest kind of name that distinguishes all the data sets of this task."""
    same_task = [each for each in firsts if each.run.task.name == first.run.task.name]
    splits = [each.split for each in same_task]
    kinds = zip(*map(_possible_names, same_task))
    distinct = (len(set(zip(splits, names))) == len(same_task) for names in kinds)
    return next(name for name, is_distinct in zip(_possible_names(first), distinct) if is_distinct)


def _possible_names(scored: ScoredSplit) -> list[str]:
    task, paths = scored.run.task.name, [Path(name) for name in scored.run.files(scored.split)]
    folders = dict.fromkeys(path.parent.name or "." for path in paths)
    return [
        task,
        f"{task}: {', '.join(folders)}",
        f"{task}: {', '.join(path.name for path in paths)}",
        f"{task} as in {scored.run.folder}",
    ]
