"""The parts of a report that look into one seed's dev predictions, from the task's review."""

from __future__ import annotations

from functools import singledispatch
from typing import Any, Sequence

from mrc.experiments.dev_files import Missing, as_in_training, find_dev_files
from mrc.experiments.html.markup import Html, table, tag
from mrc.experiments.html.page import Section, card, columns, notice, remark
from mrc.experiments.report.confidence import confidence_section
from mrc.runs.stored_run import StoredRun
from mrc.tasks import Task
from mrc.tasks.serving import Table
from mrc_base.errors import UserError
from mrc_base.log import log

_MOST_ROWS, _MOST_CHARACTERS = 200, 600


@singledispatch
def task_sections(task: Task, run: StoredRun, dev_files: Sequence[str]) -> list[Section]:
    """A kind of task that needs more than tables registers sections of its own."""
    try:
        files, best, cautions = best_on_dev(run, dev_files)
    except Missing as cause:
        return [Section("Errors", lacking(run, cause))]
    review = task.review(files, run.seed_folder(best["seed"]), run.as_settings())
    if review is None:
        return []
    preface = [remark(whose_answers(run, best, review.examples, files)), *map(notice, cautions)]
    sections = [Section("Errors", [preface, columns([_card(each) for each in review.tables])])]
    if review.outcomes:
        sections.append(confidence_section(review.outcomes, run.finished, task.noun))
    if review.mistakes:
        listed = _card(review.mistakes) if review.mistakes.rows else remark("None.")
        sections.append(Section("Mistakes", listed))
    return sections


def best_on_dev(
    run: StoredRun, dev_files: Sequence[str]
) -> tuple[list[str], dict[str, Any], list[str]]:
    """The dev files, the best seed and its step, and what the reader must know of the files."""
    if dev_files and not run.settings["dev_file"]:
        raise UserError(f"{run.folder}: trained with no dev file, so it has no dev predictions")
    unchanged = as_in_training(run, dev_files) if dev_files else find_dev_files(run)
    files, cautions = [str(file) for file in unchanged or dev_files], []
    if not unchanged:
        cautions.append(
            f"{', '.join(files)} is not the dev data of training, so scores may differ."
        )
        log.warning(cautions[0])
    best = run.best_so_far()
    if best is None:
        raise Missing("No seed has been evaluated yet.")
    predictions = run.seed_folder(best["seed"]) / "predictions.json"
    if not predictions.exists():
        raise Missing(f"{predictions} is missing.")
    return files, best, cautions


def whose_answers(run: StoredRun, best: dict[str, Any], count: int, files: Sequence[str]) -> str:
    noun = run.task.noun
    if not count:
        raise UserError(
            f"{', '.join(files)}: has none of the {noun} ids that {run.folder} answered"
        )
    which = "the best" if best["seed"] in run.finished else "the best so far"
    return (
        f"From here on: seed {best['seed']} at step {best['step']}, {which}, "
        f"on {count:,} dev {noun}s."
    )


def lacking(run: StoredRun, cause: Missing) -> Html:
    words = f"The report lacks confidence, kinds of error and mistakes. {cause}"
    (log.warning if run.settings["dev_file"] else log.debug)(words)
    return notice(words)


def _card(shown: Table) -> Html:
    rows = [[_cell(value) for value in row] for row in shown.rows[:_MOST_ROWS]]
    cut = len(shown.rows) > _MOST_ROWS
    rest = remark(f"The first {_MOST_ROWS} of {len(shown.rows):,}.") if cut else None
    # Words stand on the left and figures on the right, and so does each one's heading.
    worded = {n for row in shown.rows[:1] for n, value in enumerate(row) if isinstance(value, str)}
    header = [_cell(name) if n in worded else name for n, name in enumerate(shown.header)]
    return card(shown.title, tag("div", table(header, rows), class_="review"), rest)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        words = value if len(value) <= _MOST_CHARACTERS else value[:_MOST_CHARACTERS] + "…"
        return tag("span", words, class_="words")
    return f"{value:.2f}" if isinstance(value, float) else value
