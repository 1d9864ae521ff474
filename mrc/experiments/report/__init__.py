"""Write a run's report: one HTML page of its seeds, curves, data, errors and settings."""

from __future__ import annotations

import json
import math
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Mapping, Sequence

from mrc.experiments.html.charts import Axis, Line, doubling_axis, legend, line_chart, linear_axis
from mrc.experiments.html.page import (
    Html,
    Section,
    card,
    collapsible,
    columns,
    headlines,
    join,
    notice,
    page,
    remark,
    table,
    tag,
)
from mrc.experiments.report.review_sections import review_sections
from mrc.experiments.scored_split import describe_limits
from mrc.experiments.seed_table import INTERVAL, REFERENCES, SeedTable, format_score
from mrc.runs.files import PAGE, REPORT
from mrc.runs.folders import RunFiles
from mrc.runs.stored_run import StoredRun, read_run, validate_run
from mrc_base.files import JsonObject, write_text

_Logs = Mapping[str, Sequence[JsonObject]]  # the lines of each seed or fold, by its name

_MOST_IDS = 200
_FROM_ZERO = partial(linear_axis, from_zero=True)


def write_report(run_folder: Path, dev_files: Sequence[str] = ()) -> Path:
    """Write the page and return its path. `dev_files` stand in for those that the run names."""
    run = read_run(run_folder)
    validate_run(run)
    RunFiles(run_folder).check([PAGE])
    seeds = SeedTable(run, dev_files)
    sections = [
        _seeds_section(run, seeds),
        *([_warnings_section(run)] if run.warnings else []),
        _curves_section(run),
        _data_section(run),
        *review_sections(run, dev_files),
        _settings_section(run),
    ]
    title = f"{run.task.name} · {run_folder.resolve().name}"
    with RunFiles(run_folder).replacing() as draft:
        write_text(draft / PAGE, page(title, _lead(run, seeds), sections))
    return run_folder / PAGE


def _lead(run: StoredRun, seeds: SeedTable) -> Html:
    settings = run.settings
    model = settings.get("model") or settings.get("init_restore_dir") or "random weights"
    figures: dict[str, object] = {}
    for column in seeds.columns:
        std = tag("small", f" ± {column.std:.2f}") if column.std is not None else None
        interval = f"{INTERVAL}: {column.interval}" if column.interval else None
        at_zero = column.mean_of("{}_at_zero")
        untuned = None if at_zero is None else f"{at_zero:.2f} at threshold 0"
        to_beat = {key: format_score(column.of_reference(key)) for key in REFERENCES}
        references = ", ".join(f"{name} {score}" for name, score in to_beat.items() if score)
        below = [
            tag("small", each, class_="below") for each in (interval, untuned, references) if each
        ]
        name = f"{column.scored.split.capitalize()} {column.name}"
        figures[name] = [format_score(column.mean_of("{}")), std, below]
    figures["Seeds finished"] = [len(run.finished), tag("small", f" of {len(run.records)}")]
    if run.task.scorer:
        figures["Scorer"] = run.task.scorer
    if run.finished:
        seconds = sum(result["train_seconds"] for result in run.finished.values())
        figures["Training time"] = _duration(seconds)

    parts = [remark(f"{run.folder} · from {model} · {settings.get('precision')}")]
    if settings.get("sample"):
        parts.append(notice(f"This is a small made-up sample, not the real {run.task.name} data."))
    parts += map(notice, seeds.baseline_warnings)
    unfinished = [
        f"{name} has logged " + (f"step {records[-1]['step']}" if records else "nothing")
        for seed in run.records
        if seed not in run.finished
        for name, records in run.trainings(seed).items()
    ]
    if unfinished:
        parts.append(notice(f"This run is unfinished: {'; '.join(unfinished)}."))
    limits = describe_limits(run)
    if limits:
        parts.append(notice(f"This run used {limits}."))
    if run.warnings:
        listed = tag("a", f"{len(run.warnings):,} warning(s)", href="#warnings")
        parts.append(notice("Training gave ", listed, "."))
    return join(parts, headlines(figures))


def _warnings_section(run: StoredRun) -> Section:
    return Section("Warnings", [notice(warning) for warning in run.warnings])


def _seeds_section(run: StoredRun, seeds: SeedTable) -> Section:
    if not run.finished:
        return Section("Seeds", notice("No seed has finished yet."))
    header, *rows = seeds.by_seed()
    costs = [
        [_duration(result["train_seconds"]), f"{result['tokens_per_second']:,.0f}"]
        for result in run.finished.values()
    ]
    summary_rows = len(rows) - len(costs)
    rows = [row + cost for row, cost in zip(rows, costs + [["", ""]] * summary_rows)]
    whose = "out of fold" if run.settings.get("folds") else "those of its best step on dev"
    explanation = (
        remark(" ".join([f"A seed's scores are {whose}.", *seeds.notes]))
        if run.results["mean"]
        else notice("This run has no dev file, so it has no dev scores and keeps its last step.")
    )
    header += ["training time", "tokens a second"]
    kinds = seeds.by_kind()
    by_kind = card("By kind of answer", table(kinds[0], kinds[1:])) if kinds else None
    return Section("Seeds", [explanation, card(None, table(header, rows, summary_rows)), by_kind])


def _curves_section(run: StoredRun) -> Section:
    logs = {name: lines for seed in run.records for name, lines in run.trainings(seed).items()}
    steps = [record["step"] for records in logs.values() for record in records]
    curves: list[tuple[str, str, Callable[[Sequence[float]], Axis]]] = [
        ("loss", "Loss", _FROM_ZERO),
        *((name, f"Dev {name.upper()}", linear_axis) for name in run.task.metrics),
        ("lr", "Learning rate", _FROM_ZERO),
        ("loss_scale", "Loss scale", doubling_axis),
        ("grad_norm", "Gradient norm", _FROM_ZERO),
    ]
    cards, absent = [], []
    gaps: list[str] = []
    for key, title, y_axis in curves:
        lines = _lines(logs, key)
        gaps += _gaps(logs, key, title)
        if not lines:
            absent.append(title)
            continue
        x_axis = linear_axis(steps, from_zero=True, whole=True)
        if key == "loss_scale" and run.settings.get("precision") != "float16":
            title += " (used in float16 only)"
        cards.append(card(title, line_chart(title, lines, "step", x_axis=x_axis, y_axis=y_axis)))

    key_to_colours = [Line(name, (), index) for index, name in enumerate(logs)]
    content = [legend(key_to_colours), columns(cards, narrow=True)] if cards else []
    content += map(notice, gaps)
    if absent:
        content.append(notice(f"Nothing was logged for: {', '.join(absent)}."))
    bare = [str(seed) for seed in run.finished if not any(run.trainings(seed).values())]
    if cards and bare:
        content.append(notice(f"Seeds with no metrics.jsonl to draw: {', '.join(bare)}."))
    if run.damaged_lines:
        content.append(notice(f"Damaged lines of metrics.jsonl left out: {run.damaged_lines}."))
    return Section("Curves", content)


def _data_section(run: StoredRun) -> Section:
    splits = {name: part for name, part in run.data_report.items() if isinstance(part, dict)}
    if not splits:
        return Section("Data", notice(f"{REPORT} is missing from the run folder."))
    facts = [_facts(part) for part in splits.values()]
    names = dict.fromkeys(name for each in facts for name in each)
    rows = [[name, *(each.get(name, "") for each in facts)] for name in names]
    lists = [
        collapsible(f"{split}, {_spaced(key)}: {len(ids):,}", _some_of(ids))
        for split, part in splits.items()
        for key, ids in part.items()
        if key.endswith("_ids") and ids
    ]
    ceiling = remark("The ceiling is the score of a model that always points at the label.")
    has_ceiling, nouns = any("ceiling" in part for part in splits.values()), f"{run.task.noun}s"
    counts = card(
        f"From {nouns} to windows", table(["", *splits], rows), ceiling if has_ceiling else None
    )
    if not any(key.endswith("_ids") for part in splits.values() for key in part):
        return Section("Data", counts)  # a task that lists no ids may still have counted cuts
    untouched = remark("None was repaired, dropped or cut.")
    concerned = card(f"{nouns.capitalize()} concerned", lists or untouched)
    return Section("Data", columns([counts, concerned]))


def _settings_section(run: StoredRun) -> Section:
    rows = [
        [name, tag("code", json.dumps(value, ensure_ascii=False))]
        for name, value in sorted(run.settings.items())
        if name != "format"
    ]
    everything = collapsible("Every setting, version and hash", table(["name", "value"], rows))
    return Section("Settings", card(None, everything))


def _lines(logs: _Logs, key: str) -> list[Line]:
    lines = [
        Line(name, [(r["step"], r[key]) for r in records if _can_draw(r, key)], index)
        for index, (name, records) in enumerate(logs.items())
    ]
    return [line for line in lines if line.points]


def _gaps(logs: _Logs, key: str, title: str) -> Iterator[str]:
    """Describe the NaNs and infinities of a curve, which its line cannot show."""
    for name, records in logs.items():
        values = ((record["step"], record.get(key)) for record in records)
        steps = [step for step, y in values if isinstance(y, float) and not math.isfinite(y)]
        if steps:
            yield (
                f"{title} of {name} is NaN or infinite at {len(steps):,} step(s), "
                f"first at {steps[0]:,}. The curve leaves them out."
            )


def _can_draw(record: JsonObject, key: str) -> bool:
    value = record.get(key)
    floor = 0 if key == "loss_scale" else -math.inf  # its axis is logarithmic
    return isinstance(value, (int, float)) and floor < value < math.inf


def _facts(report: JsonObject) -> dict[str, str]:
    facts = {}
    for key, value in report.items():
        if isinstance(value, dict):
            for name, x in value.items():  # scores by metric, or counts by a name from the data
                label, figure = (name.upper(), f"{x:.2f}") if key == "ceiling" else (name, f"{x:,}")
                facts[f"{key} {label}"] = figure
        elif isinstance(value, (int, float)):
            facts[_spaced(key)] = f"{value:.2%}" if key.endswith("_share") else f"{value:,}"
    return facts


def _spaced(key: str) -> str:
    return key.replace("_", " ").replace("max ans length", "--max_ans_length")


def _some_of(ids: list[str]) -> Html:
    rest = f" and {len(ids) - _MOST_IDS:,} more in {REPORT}" if len(ids) > _MOST_IDS else None
    return remark(tag("code", ", ".join(map(str, ids[:_MOST_IDS]))), rest)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
