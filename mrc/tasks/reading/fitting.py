"""What `qa` fits to the questions once the model is known: the limits, and how it abstains."""

from __future__ import annotations

import math
from typing import Any, Mapping, Sequence

import numpy as np

from mrc.settings import Settings
from mrc.tasks.reading.choosing import common_kinds
from preprocess.reading.examples import Question
from preprocess.reading.no_answer import refuse_ambiguous_blanks
from preprocess.windows.features import at_most
from tokenizations.tokenizer import Tokenizer

COVERED = 0.995
_TEXTS_MEASURED, _PASSAGES_MEASURED = 20_000, 200
_LEAST_ANSWER_LIMIT = 30  # a few short answers do not show that all will be short
_WIDE_WINDOW = 512
_NEGATIVES = 0.25
_FEWEST_PASSAGES = 6  # so that training has wrong ones to offer, even with dev held out


def covering(lengths: Sequence[int]) -> int:
    """The least length that 99.5 in 100 of `lengths` do not exceed."""
    return sorted(lengths)[math.ceil(COVERED * len(lengths)) - 1] if len(lengths) else 0


def limits_for(
    questions: Sequence[Question],
    tokenizer: Tokenizer,
    longest_window: int,
    settings: Settings,
    given: Mapping[str, Any],
) -> dict[str, Any]:
    """Choose limits under which nearly every question is whole, and every answer in a window."""
    questions = at_most(_TEXTS_MEASURED, questions)
    answers = [
        next(gold.text for gold in each.answers or () if gold.text)
        for each in questions
        if each.kind == "span" and any(gold.text for gold in each.answers or ())
    ]
    # Within its passage an answer may take one token more than alone.
    answer = covering(_lengths(answers, tokenizer)) + 1
    query = covering(_lengths([each.text for each in questions], tokenizer))
    query = given.get("max_query_length", max(query, settings.max_query_length))

    length = settings.max_seq_length
    if "max_seq_length" not in given and query + 2 * answer > length:
        length = max(length, min(_WIDE_WINDOW, longest_window))
    if "max_query_length" not in given:
        query = max(settings.max_query_length, min(query, length // 2))
    limits = {"max_seq_length": length, "max_query_length": query}
    if answers:
        limits["max_ans_length"] = min(max(answer, _LEAST_ANSWER_LIMIT), length)
    if settings.window_overlap is not None:
        # Past half of a window, an overlap multiplies the windows for little gain.
        limits["window_overlap"] = max(settings.window_overlap, min(answer, (length - query) // 2))
    return limits


def windows_for(questions: Sequence[Question], tokenizer: Tokenizer, settings: Settings) -> float:
    """Estimate how many windows a question makes, with its negatives."""
    sample = at_most(_PASSAGES_MEASURED, questions)
    passages = np.array(_lengths([each.context for each in sample], tokenizer))
    room = max(settings.max_seq_length - settings.max_query_length // 2, 1)
    overlap = settings.window_overlap
    step = max(settings.doc_stride if overlap is None else room - overlap, 1)
    return 1 + settings.negatives + float(np.ceil(np.maximum(passages - room, 0) / step).mean())


def abstaining(
    splits: Sequence[Sequence[Question]],
    model_abstains: bool,
    given: Mapping[str, Any],
) -> dict[str, Any]:
    """Keep a model's ability to abstain where training or dev has no unanswerable questions.

    Training on answers alone unlearns it, and a threshold that is fitted on them never abstains.
    """
    if "unanswerable" not in given:  # or dev's blanks would get their meaning from this choice
        refuse_ambiguous_blanks(splits[-1])
    has_unanswerable = ["unanswerable" in common_kinds(questions) for questions in splits]
    if not given.get("unanswerable", model_abstains or any(has_unanswerable)):
        return {}
    if "negatives" in given:  # 0 is how another trainer's command line says "as the data has it"
        return {}
    passages = {each.context for each in splits[0] if each.answers and each.kind == "span"}
    if all(has_unanswerable) or len(passages) < _FEWEST_PASSAGES:
        return {"unanswerable": True}
    return {"unanswerable": True, "negatives": _NEGATIVES}


def _lengths(texts: Sequence[str], tokenizer: Tokenizer) -> list[int]:
    return np.diff(tokenizer.encode(list(texts)).bounds).tolist() if texts else []
