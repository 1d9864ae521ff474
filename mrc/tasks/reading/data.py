"""A split's entry in report.json, and the lines that draw attention to it."""

from __future__ import annotations

from typing import Any

import numpy as np

from evaluate.reading.ceiling import ceiling
from evaluate.reading.scorers import Scorer
from mrc.tasks.task import warn_of_unknown_tokens
from mrc_base.log import log
from preprocess.reading.store import WindowStore

_COUNTS = {
    "repaired": "labels repaired",
    "ambiguous": "ambiguous",
    "answer_not_found": "answers not in their passage",
    "dropped": "dropped from training",
    "truncated_questions": "questions truncated",
    "longer_than_window": "answers that no window holds",
}


def data_report(
    split: str, store: WindowStore, scorer: Scorer, max_ans_length: int, unanswerable: bool
) -> dict[str, Any]:
    questions = store.questions
    too_long = [
        questions[index].id for index in np.flatnonzero(store.answer_lengths > max_ans_length)
    ]
    report = {
        **store.report,
        "longer_than_max_ans_length": len(too_long),
        "longer_than_max_ans_length_ids": too_long,
    }
    facts = [f"{len(questions):,} questions in {len(store):,} windows"]
    facts += [f"{report[kind]:,} {words}" for kind, words in _COUNTS.items() if report[kind]]
    if any(each.answers or (unanswerable and each.answers is not None) for each in questions):
        best = ceiling(store, scorer, max_ans_length=max_ans_length, unanswerable=unanswerable)
        report["ceiling"] = best
        facts.append(f"ceiling EM {best['em']:.2f}, F1 {best['f1']:.2f}")
    log.info(f"{split}: {'; '.join(facts)}")

    answers = np.count_nonzero(store.answer_lengths)
    if len(too_long) > answers / 100:
        log.warning(
            f"{split}: {len(too_long):,} answers ({len(too_long) / answers:.1%}) are longer than "
            f"--max_ans_length {max_ans_length}. They stay labels, but cannot be predicted whole."
        )
    warn_of_unknown_tokens(split, report["unknown_token_share"])
    # The counts go first, where a reader sees them before the long lists of ids.
    return dict(sorted(report.items(), key=lambda item: item[0].endswith("_ids")))
