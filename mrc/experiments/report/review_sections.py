"""The parts of a report that look into one seed's dev predictions, from the task's review."""

from __future__ import annotations

from typing import Any, Sequence

from mrc.experiments.dev_files import Missing, as_in_training, find_dev_files
from mrc.experiments.html.charts import bar
from mrc.experiments.html.markup import Html, table, tag
from mrc.experiments.html.page import Section, card, columns, notice, remark
from mrc.experiments.report.confidence import calibration_card, confidence_section
from mrc.experiments.report.mistakes import mistakes_section
from mrc.runs.stored_run import StoredRun
from mrc.tasks.review import Bar, Glossed, MarkedMistakes, ShownTable
from mrc_base.errors import UserError
from mrc_base.file_names import name_files
from mrc_base.log import log

_MOST_ROWS, _MOST_CHARACTERS = 200, 600


def review_sections(run: StoredRun, dev_files: Sequence[str]) -> list[Section]:
    try:
        files, best, cautions = _best_on_dev(run, dev_files)
    except Missing as cause:
        return [Section("Errors", [_lacking(run, cause), calibration_card(run.finished)])]
    settings = run.as_settings()
    # In files that have changed, the same even spacing would pick other examples.
    limit = None if cautions else settings.max_dev_examples
    review = run.task.review(files, run.seed_folder(best["seed"]), settings, limit)
    whose = _whose_answers(run, best, review.examples, files)
    for caution in review.cautions:
        log.warning(caution)
    preface = [
        remark(f"{whose} {review.summary}".strip()),
        *map(notice, [*cautions, *review.cautions]),
    ]
    sections = [Section("Errors", [preface, columns([table_card(each) for each in review.tables])])]
    if review.confidences is not None:
        sections.append(confidence_section(review.confidences, run.finished, run.task.noun))
    if review.mistakes:
        sections.append(listed_mistakes(review.mistakes, review.examples))
    return sections


def listed_mistakes(mistakes: ShownTable | MarkedMistakes, examples: int) -> Section:
    if isinstance(mistakes, MarkedMistakes):
        return mistakes_section(mistakes, examples)
    return Section("Mistakes", table_card(mistakes) if mistakes.rows else remark("None."))


def _best_on_dev(
    run: StoredRun, dev_files: Sequence[str]
) -> tuple[list[str], dict[str, Any], list[str]]:
    """The dev files, the best seed and its step, and what the reader must know of the files."""
    if dev_files and not run.files("dev"):
        raise UserError(f"{run.folder}: trained with no dev file, so it has no dev predictions")
    unchanged = as_in_training(run, dev_files) if dev_files else find_dev_files(run)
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


def _whose_answers(run: StoredRun, best: dict[str, Any], count: int, files: Sequence[str]) -> str:
    noun = run.task.noun
    if not count:
        raise UserError(
            f"{name_files(files)}: has none of the {noun} ids that {run.folder} answered"
        )
    which = "the best" if best["seed"] in run.finished else "the best so far"
    when = "out of fold" if run.settings.get("folds") else f"at step {best['step']}"
    return f"From here on: seed {best['seed']} {when}, {which}, on {count:,} dev {noun}s."


def _lacking(run: StoredRun, cause: Missing) -> Html:
    words = f"The report lacks confidence, kinds of error and mistakes. {cause}"
    (log.warning if run.files("dev") else log.debug)(words)
    return notice(words)


def table_card(shown: ShownTable) -> Html:
    rows = [[_cell(value) for value in row] for row in shown.rows[:_MOST_ROWS]]
    cut = len(shown.rows) > _MOST_ROWS
    rest = remark(f"The first {_MOST_ROWS} of {len(shown.rows):,}.") if cut else None
    explained = remark(shown.remark) if shown.remark else None
    # Words stand on the left and figures on the right, and so does each one's heading.
    worded = {n for row in shown.rows[:1] for n, value in enumerate(row) if isinstance(value, str)}
    header = [_cell(name) if n in worded else name for n, name in enumerate(shown.header)]
    return card(shown.title, tag("div", table(header, rows), class_="review"), rest, explained)


def _cell(value: Any) -> Any:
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
