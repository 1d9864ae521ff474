"""The parts of a report that look into one seed's answers to the dev questions."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from typing import Sequence

from evaluate.reading.scorers import labelled
from mrc.experiments.dev_files import Missing
from mrc.experiments.html.charts import bar
from mrc.experiments.html.markup import Html, table, tag
from mrc.experiments.html.page import Section, card, columns, notice, remark
from mrc.experiments.report.confidence import calibration_card, confidence_section
from mrc.experiments.report.mistakes import mistakes_section
from mrc.experiments.report.reading_cases import KINDS, Case, read_cases
from mrc.experiments.report.task_sections import best_on_dev, lacking, whose_answers
from mrc.runs.stored_run import StoredRun
from mrc.tasks.reading.task import ReadingTask
from mrc_base.log import log
from preprocess.reading.files import read_questions
from preprocess.windows.features import at_most

_CHINESE = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # rare ones too
# A Chinese character, or a word. No space follows Chinese punctuation, so that ends a word too.
_LENGTH_UNIT = re.compile(
    rf"[{_CHINESE}]|[^\W{_CHINESE}][^\s{_CHINESE}、。，；：！？（）「」《》]*"
)
_LONGEST_OF_GROUP = (0, 1, 2, 4, 8, 16, 32)
_GROUP_NAMES = ("no answer", "1", "2", "3 to 4", "5 to 8", "9 to 16", "17 to 32", "33 or more")


def reading_sections(task: ReadingTask, run: StoredRun, dev_files: Sequence[str]) -> list[Section]:
    try:
        cases, preface = _cases(run, task, dev_files)
    except Missing as cause:
        return [Section("Errors", [lacking(run, cause), calibration_card(run.finished)])]
    outcomes = [(case.confidence, case.grade.em) for case in cases if case.confidence is not None]
    return [
        Section("Errors", [preface, columns([_by_kind(cases), _by_length(cases, task.chinese)])]),
        confidence_section(outcomes, run.finished, task.noun),
        mistakes_section(cases, task.language),
    ]


def _cases(
    run: StoredRun, task: ReadingTask, dev_files: Sequence[str]
) -> tuple[list[Case], list[Html]]:
    """The best seed's cases, and what the reader must know about them."""
    files, best, cautions = best_on_dev(run, dev_files)
    found = read_questions(files, run.settings.get("encoding"))
    # In files that have changed, the same even spacing would pick other questions.
    questions = labelled(at_most(None if cautions else run.settings.get("max_dev_examples"), found))
    cases = read_cases(run.seed_folder(best["seed"]), questions, task.scorer)
    whose = whose_answers(run, best, len(cases), files)
    if len(cases) < len(questions):
        absent = len(questions) - len(cases)
        cautions.append(f"Dev questions left out for lack of a prediction: {absent:,}.")
        log.warning(cautions[-1])
    em, f1 = _scores(cases)
    return cases, [remark(f"{whose} EM {em:.2f}, F1 {f1:.2f}."), *map(notice, cautions)]


def _by_kind(cases: Sequence[Case]) -> Html:
    mistakes = [case for case in cases if case.kind]
    rows = []
    for kind, meaning in KINDS.items():
        group = [case for case in mistakes if case.kind == kind]
        lost = 100 * sum(1 - case.grade.f1 for case in group) / len(cases)
        rows.append(
            [
                [kind, tag("small", meaning)],
                bar(len(group) / max(len(mistakes), 1), f"{len(group):,}"),
                f"{_scores(group)[1]:.2f}" if group else "",
                f"{lost:.2f}",
            ]
        )
    return card("By kind of error", table(["the prediction", "mistakes", "F1", "F1 lost"], rows))


def _by_length(cases: Sequence[Case], chinese: bool) -> Html:
    groups: dict[int, list[Case]] = {}
    for case in cases:
        answers = case.question.answers
        length = max(len(_LENGTH_UNIT.findall(answers[0].text)), 1) if answers else 0
        groups.setdefault(bisect_left(_LONGEST_OF_GROUP, length), []).append(case)
    rows = [
        [
            _GROUP_NAMES[index],
            f"{len(group):,}",
            *(bar(x / 100, f"{x:.2f}") for x in _scores(group)),
        ]
        for index, group in sorted(groups.items())
    ]
    unit = "Chinese characters; a number or a foreign word counts as one" if chinese else "words"
    return card(
        "By answer length",
        table(["length", "questions", "EM", "F1"], rows),
        remark(f"The length of the first gold answer, in {unit}."),
    )


def _scores(cases: Sequence[Case]) -> list[float]:
    columns_of_grades = zip(*(case.grade for case in cases))
    return [100 * math.fsum(column) / len(cases) for column in columns_of_grades]
