"""The report's sections on one seed's errors, confidence and mistakes, from the task's review."""

from __future__ import annotations

from pathlib import Path
from statistics import mean
from typing import Mapping, Sequence

from evaluate.reading.calibration import BINS
from mrc.experiments.html.charts import Axis, Line, bar, line_chart
from mrc.experiments.html.page import (
    Html,
    Section,
    card,
    columns,
    json_block,
    notice,
    remark,
    table,
    tag,
)
from mrc.experiments.scored_split import Missing, find_dev_files, in_training_order
from mrc.runs.stored_run import StoredRun
from mrc.tasks.protocols import Reviewable, SelfSupervised
from mrc.tasks.review import Bar, Glossed, MarkedMistakes, ShownTable
from mrc.tasks.scoring import review_seed
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, name_files
from mrc_base.log import log

_MOST_ROWS, _MOST_CHARACTERS = 200, 600

_PERCENT = Axis(range(0, 101, 20))

_ORDERS = {"confidence": "Most confident first", "f1": "Lowest F1 first", "file": "In file order"}
_BY_LABEL = {"label": "Least likely label first"}


def review_sections(run: StoredRun, dev_files: Sequence[str]) -> list[Section]:
    """Make the sections on the best seed's dev predictions, if the task has a review."""
    if not isinstance(run.task, (Reviewable, SelfSupervised)):
        return []
    try:
        files, best, cautions = _best_on_dev(run, dev_files)
    except Missing as cause:
        return [Section("Errors", [_missing_notice(run, cause), _calibration_card(run.finished)])]
    settings = run.as_settings()
    # In files that have changed, the same even spacing would pick other examples.
    limit = None if cautions else settings.max_dev_examples
    review = review_seed(run.task, files, run.seed_folder(best["seed"]), settings, limit)
    assert review is not None
    whose = _describe_seed(run, best, review.examples, files)
    for caution in review.cautions:
        log.warning(caution)
    preface = [
        remark(f"{whose} {review.summary}".strip()),
        *map(notice, [*cautions, *review.cautions]),
    ]
    sections = [Section("Errors", [preface, columns([table_card(each) for each in review.tables])])]
    if review.confidences is not None:
        sections.append(_confidence_section(review.confidences, run.finished, run.task.noun))
    if review.mistakes:
        sections.append(mistakes_section(review.mistakes, review.examples))
    return sections


def mistakes_section(mistakes: ShownTable | MarkedMistakes, examples: int) -> Section:
    if isinstance(mistakes, MarkedMistakes):
        return _marked_mistakes_section(mistakes, examples)
    content = table_card(mistakes, stacked=True) if mistakes.rows else remark("None.")
    return Section("Mistakes", content)


def _best_on_dev(
    run: StoredRun, dev_files: Sequence[str]
) -> tuple[list[str], JsonObject, list[str]]:
    """Return the dev files, the best seed with its step, and any cautions about the files."""
    if dev_files and not run.files("dev"):
        raise UserError(f"{run.folder}: trained with no dev file, so it has no dev predictions")
    unchanged = in_training_order(run, dev_files) if dev_files else find_dev_files(run)
    files, cautions = [str(file) for file in unchanged or dev_files], []
    if not unchanged:
        cautions.append(
            f"{name_files(files)} is not the dev data of training, so scores may differ."
        )
        log.warning(cautions[0])
    best = run.best_so_far()
    if best is None:
        raise Missing("No seed has been evaluated yet.")
    predictions = run.seed_folder(best["seed"]) / "predictions.json"
    if not predictions.exists():
        raise Missing(f"{predictions} is missing.")
    return files, best, cautions


def _describe_seed(run: StoredRun, best: JsonObject, count: int, files: Sequence[str]) -> str:
    noun = run.task.noun
    if not count:
        raise UserError(
            f"{name_files(files)}: has none of the {noun} ids that {run.folder} answered"
        )
    which = "the best" if best["seed"] in run.finished else "the best so far"
    when = "out of fold" if run.settings.get("folds") else f"at step {best['step']}"
    return f"From here on: seed {best['seed']} {when}, {which}, on {count:,} dev {noun}s."


def _missing_notice(run: StoredRun, cause: Missing) -> Html:
    words = f"The report lacks confidence, kinds of error and mistakes. {cause}"
    (log.warning if run.files("dev") else log.debug)(words)
    return notice(words)


def table_card(shown: ShownTable, stacked: bool = False) -> Html:
    """Make a table's card. If `stacked`, a narrow screen gives each cell a line and a label."""
    rows = [[_cell(value) for value in row] for row in shown.rows[:_MOST_ROWS]]
    if stacked:
        rows = [
            [tag("div", cell, data_label=name) for name, cell in zip(shown.header, row)]
            for row in rows
        ]
    cut = len(shown.rows) > _MOST_ROWS
    rest = remark(f"The first {_MOST_ROWS} of {len(shown.rows):,}.") if cut else None
    explained = remark(shown.remark) if shown.remark else None
    # Words stand on the left and figures on the right, and so does each one's heading.
    worded = {n for row in shown.rows[:1] for n, value in enumerate(row) if isinstance(value, str)}
    header = [_cell(name) if n in worded else name for n, name in enumerate(shown.header)]
    content = tag("div", table(header, rows), class_="review stacked" if stacked else "review")
    return card(shown.title, content, rest, explained)


def _cell(value: object) -> object:
    if isinstance(value, Bar):
        return bar(*value)
    if isinstance(value, Glossed):
        return [value.term, tag("small", value.meaning)]
    if isinstance(value, str):
        words = value if len(value) <= _MOST_CHARACTERS else value[:_MOST_CHARACTERS] + "…"
        return tag("span", words, class_="words")
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.2f}" if isinstance(value, float) else value


def _confidence_section(
    confidences: Sequence[tuple[float, float]], seeds: Mapping[int, JsonObject], noun: str
) -> Section:
    """Show accuracy against confidence. Each confidence comes with 1 if right, or else 0."""
    bins: dict[int, list[tuple[float, float]]] = {}
    for answer in sorted(confidences):
        bins.setdefault(min(int(answer[0] * BINS), BINS - 1), []).append(answer)
    points = [
        (100 * mean(sure for sure, _ in members), 100 * mean(right for _, right in members))
        for members in bins.values()
    ]
    rows = [
        [
            f"{index / BINS:.0%} to {(index + 1) / BINS:.0%}",
            bar(len(members) / len(confidences), f"{len(members):,}"),
            f"{sure:.1f}%",
            f"{right:.1f}%",
        ]
        for (index, members), (sure, right) in zip(bins.items(), points)
    ]
    by_bin = card("By confidence", table(["confidence", f"{noun}s", "mean", "right"], rows))
    cards = [_reliability_chart(points), by_bin] if confidences else []
    missing = None if confidences else notice("There is no nbest.json, which has the confidences.")
    return Section("Confidence", [missing, columns(cards), _calibration_card(seeds)])


def _reliability_chart(points: Sequence[tuple[float, float]]) -> Html:
    title = "Accuracy against confidence"
    notes = [f"{sure:.1f}% sure, {right:.1f}% right" for sure, right in points]
    lines = [Line("as sure as it is right", [(0, 0), (100, 100)]), Line(title, points, 0, notes)]
    return card(
        title,
        line_chart(
            title,
            lines,
            "confidence, %",
            x_axis=_PERCENT,
            y_axis=lambda _: _PERCENT,
            size=(500, 250),
        ),
        remark("The share of exact matches. Below the dashed line, the model is too sure."),
    )


def _calibration_card(seeds: Mapping[int, JsonObject]) -> Html | None:
    figures = {
        seed: [
            result["tuned"].get("temperature"),
            result.get("ece_before"),
            result.get("ece_after"),
        ]
        for seed, result in seeds.items()
    }
    rows = [
        [seed, *("" if figure is None else f"{figure:.4f}" for figure in found)]
        for seed, found in figures.items()
        if found.count(None) < len(found)
    ]
    if not rows:
        return None
    return card(
        "Calibration",
        table(["seed", "temperature", "ECE before", "ECE after"], rows),
        remark(
            "ECE is the expected calibration error, the mean gap between confidence and accuracy, "
            "on questions that the temperature was not fitted on. The confidences on this page are "
            "after the temperature that was fitted on all of dev."
        ),
    )


def _marked_mistakes_section(marked: MarkedMistakes, examples: int) -> Section:
    """Embed the mistakes as data, which mistakes.js draws a few at a time."""
    if not marked.mistakes:
        return Section("Mistakes", remark(f"None: all {examples:,} answers match exactly."))
    orders = {**_BY_LABEL, **_ORDERS} if "label_probability" in marked.mistakes[0] else _ORDERS
    controls = [
        tag(
            "input",
            type="search",
            id="filter",
            placeholder="Filter by question, answer, passage or id",
            aria_label="Filter",
        ),
        tag(
            "select",
            tag("option", "Every kind", value=""),
            [tag("option", kind) for kind in marked.kinds],
            id="kind",
            aria_label="Kind of error",
        ),
        tag(
            "select",
            [tag("option", words, value=order) for order, words in orders.items()],
            id="order",
            aria_label="Order",
        ),
    ]
    key = [
        tag("mark", "predicted", class_="predicted"),
        tag("mark", "gold", class_="gold"),
        tag("mark", "both", class_="predicted gold"),
    ]
    content = [
        tag("div", controls, class_="controls"),
        tag("p", tag("span", id="count", role="status"), key, class_="remark key"),
        tag("noscript", notice("The list of mistakes needs JavaScript.")),
        tag("div", id="mistake-list"),
        tag("button", "Show more", id="more", hidden=""),
        json_block("mistake-data", marked._asdict()),
    ]
    here = Path(__file__).with_name("mistakes")
    return Section("Mistakes", content, [here.with_suffix(".css")], [here.with_suffix(".js")])
