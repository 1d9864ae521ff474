"""Help to find wrong labels: write a list of all labels by probability, and a page of mistakes."""

from __future__ import annotations

import csv
import re
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Container, Iterable, Mapping, Sequence

from mrc.experiments.cells import spreadsheet_cell
from mrc.experiments.html.page import Section, columns, notice, page, remark
from mrc.experiments.report.review_sections import mistakes_section, table_card
from mrc.runs.files import LABEL_PROBABILITIES, MISTAKES_FILES, write_predictions
from mrc.runs.folders import RunFiles, RunFolder
from mrc.runs.results import highest_scoring
from mrc.tasks.base import Example, Task
from mrc.tasks.protocols import Reviewable
from mrc.tasks.review import Comparison, MarkedMistakes, Review, ShownTable
from mrc_base.files import JsonObject, atomic_path, read_object, write_text
from preprocess.files.records import without_surrogates

PAGE, LIST = MISTAKES_FILES
MOST_ON_PAGE = 5000  # examples, so that neither the page nor its making grows with the input
_KEPT_AS_IT_IS = re.compile("0|[1-9][0-9]{0,14}")  # by a spreadsheet, though as a number


def write_mistakes(
    folder: Path, task: Task, examples: Sequence[Example], parts: Sequence[Path], title: str
) -> list[Path]:
    """Write both files from `parts`, which are folders of predictions and label probabilities.

    An example in several of them gets its mean probability, and its first prediction. A task that
    is not `Reviewable` gets no files.
    """
    if not isinstance(task, Reviewable):
        return []
    probabilities = _mean_probabilities(parts)
    labelled = [each for each in examples if each.id in probabilities]
    if not labelled:
        return []
    ranked = sorted(labelled, key=lambda each: probabilities[each.id])
    predictions = _entries(parts, "predictions.json", probabilities)
    _write_list(
        folder / LIST,
        (
            (
                probabilities[each.id],
                [each.id, *task.compare(each, predictions[each.id]), each.source],
            )
            for each in ranked
        ),
    )

    shown = {each.id: predictions[each.id] for each in ranked[:MOST_ON_PAGE]}
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as own:
        files = {"predictions.json": shown}
        if (parts[0] / "nbest.json").exists():
            files["nbest.json"] = _entries(parts, "nbest.json", shown)
        write_predictions(Path(own), files)
        review = task.review([each for each in labelled if each.id in shown], Path(own))
    write_text(folder / PAGE, _page(title, review, probabilities, task.noun))
    return [folder / PAGE, folder / LIST]


def write_fold_mistakes(run: Path, task: Task, examples: Sequence[Example]) -> list[Path]:
    """Write them from the out-of-fold predictions of every finished seed, the best one first."""
    folder = RunFolder(run)
    finished = folder.finished()
    best = highest_scoring(finished.values(), task.metrics)
    assert best is not None  # every fold has dev scores
    seeds = [folder.seed(seed).path for seed in dict.fromkeys([best["seed"], *finished])]
    with RunFiles(run).replacing(MISTAKES_FILES) as draft:
        written = write_mistakes(draft, task, examples, seeds, run.resolve().name)
    return [run / path.name for path in written]


def _mean_probabilities(parts: Sequence[Path]) -> dict[str, float]:
    listed = defaultdict(list)
    for part in parts:
        for key, value in read_object(part / LABEL_PROBABILITIES).items():
            listed[key].append(value if value > 0 else 0.0)  # NaN could not be ranked
    return {key: sum(values) / len(values) for key, values in listed.items()}


def _entries(parts: Sequence[Path], name: str, wanted: Container[str]) -> JsonObject:
    found: JsonObject = {}
    for part in reversed(parts):
        found.update(entry for entry in read_object(part / name).items() if entry[0] in wanted)
    return found


def _write_list(path: Path, rows: Iterable[tuple[float, Sequence[str]]]) -> None:
    # Without a byte order mark, Excel does not take the file for UTF-8.
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["probability", "id", *Comparison._fields, "source"])
        for probability, texts in rows:
            writer.writerow([float(f"{probability:.4g}"), *map(_cell, texts)])


def _cell(text: str) -> int | str:
    return (
        int(text) if _KEPT_AS_IT_IS.fullmatch(text) else spreadsheet_cell(without_surrogates(text))
    )


def _page(title: str, review: Review, probabilities: Mapping[str, float], noun: str) -> str:
    assert review.mistakes is not None
    sections = [mistakes_section(_by_label(review.mistakes, probabilities), review.examples)]
    advice = f"Where the model finds a label unlikely, the label may be wrong. {LIST} ranks them."
    lead = [remark(f"{len(probabilities):,} labelled {noun}(s). {advice}")]
    if review.examples < len(probabilities):  # tables of these alone would mislead
        lead.append(notice(f"This page has only the {review.examples:,} least likely labels."))
    else:
        tables = columns(list(map(table_card, review.tables)))
        sections.insert(0, Section("Errors", [remark(review.summary), tables]))
    return page(f"Mistakes · {title}", lead, sections)


def _by_label(
    mistakes: ShownTable | MarkedMistakes, probabilities: Mapping[str, float]
) -> ShownTable | MarkedMistakes:
    if isinstance(mistakes, MarkedMistakes):
        marked = [{**x, "label_probability": probabilities[x["id"]]} for x in mistakes.mistakes]
        return mistakes._replace(mistakes=marked)
    rows = sorted(mistakes.rows, key=lambda row: probabilities[str(row[0])])
    return ShownTable(
        "Least likely label first",
        [*mistakes.header, "label's probability"],
        [[*row, f"{probabilities[str(row[0])]:.2g}"] for row in rows],
    )
