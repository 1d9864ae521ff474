"""The settings that `qa` proposes for some questions: scorer, answer kinds, limits, abstention."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np

from evaluate.reading.language import language_of
from mrc.settings import Settings, SettingValues
from mrc.tasks.base import Task
from mrc.tasks.reading.validation import KINDS, common_kinds, scorers_for
from mrc_base.errors import UserError
from mrc_base.log import held_warnings, log, warn_once
from preprocess.reading.answers import refuse_ambiguous_blanks
from preprocess.reading.examples import Question
from preprocess.windows.features import at_most
from tokenizations.tokenizer import Tokenizer

_COVERED = 0.995
_TEXTS_MEASURED, _PASSAGES_MEASURED = 20_000, 200
_LEAST_ANSWER_LIMIT = 30  # a few short answers do not show that all will be short
_WIDE_WINDOW = 512
_NEGATIVES = 0.25
_FEWEST_PASSAGES = 6  # so that training has wrong ones to offer, even with dev held out


def read_unambiguous(
    task: Task, files: Sequence[str], settings: Settings, given: SettingValues
) -> Sequence[Question]:
    """Read questions to choose settings by. Refuse blank answers, unless their meaning is given."""
    with held_warnings() as warnings:  # until after the refusal, which one would contradict
        questions = task.read(files, settings)
    if "unanswerable" not in given:
        refuse_ambiguous_blanks(questions)
    for warning in warnings:
        warn_once(warning)
    return questions


def language_and_kinds(questions: Sequence[Question], given: SettingValues) -> SettingValues:
    """Propose the language, the scorer and the kinds of answer, around what was `given`."""
    # Mixed text needs what text without spaces does: a multilingual model, and no count of words.
    language = given.get("language") or language_of(questions) or "unspaced"
    common = common_kinds(questions)
    kinds = {name: given.get(name, name in common) for name in KINDS}
    scorers = scorers_for(language, kinds["unanswerable"])
    usual = "cjrc" if kinds["yes_no"] and "cjrc" in scorers else scorers[0]
    chosen = {"language": language, "scorer": given.get("scorer", usual), **kinds}
    flags = " ".join(f"--{name} {str(value).lower()}" for name, value in chosen.items())
    log.info(f"Chosen for these {len(questions):,} questions: {flags}")
    # As for drcd, if the model is ours to choose.
    simplified = language == "traditional" and not given.keys() & {"model", "vocab_file"}
    return {**chosen, "to_simplified": True} if simplified else chosen


def count_trainable(questions: Sequence[Question], unanswerable: bool) -> int:
    return sum(x.answers is not None if unanswerable else bool(x.answers) for x in questions)


def auto_answer_length(lengths: Sequence[int]) -> int:
    """Propose --max_ans_length from the training answers' lengths, which are 0 without a span."""
    length = _covering(list(filter(None, lengths)))
    if not length:
        raise UserError("--max_ans_length auto needs training questions that a span answers")
    log.info(f"--max_ans_length {length} covers {_COVERED:.1%} of the training answers")
    return length


def _covering(lengths: Sequence[int]) -> int:
    """Return the least length that 99.5 in 100 of `lengths` do not exceed."""
    return sorted(lengths)[math.ceil(_COVERED * len(lengths)) - 1] if len(lengths) else 0


def length_limits(
    questions: Sequence[Question],
    tokenizer: Tokenizer,
    longest_window: int,
    settings: Settings,
    given: SettingValues,
) -> SettingValues:
    """Propose limits under which nearly every question is whole, and every answer in a window."""
    questions = at_most(_TEXTS_MEASURED, questions)
    answers = [
        next(gold.text for gold in each.answers or () if gold.text)
        for each in questions
        if each.kind == "span" and any(gold.text for gold in each.answers or ())
    ]
    # Within its passage an answer may take one token more than alone.
    answer = _covering(_lengths(answers, tokenizer)) + 1
    query = _covering(_lengths([each.text for each in questions], tokenizer))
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


def windows_per_question(
    questions: Sequence[Question], tokenizer: Tokenizer, settings: Settings
) -> float:
    """Estimate how many windows a question makes, with its negatives."""
    sample = at_most(_PASSAGES_MEASURED, questions)
    passages = np.array(_lengths([each.context for each in sample], tokenizer))
    room = max(settings.max_seq_length - settings.max_query_length // 2, 1)
    overlap = settings.window_overlap
    step = max(settings.doc_stride if overlap is None else room - overlap, 1)
    return 1 + settings.negatives + float(np.ceil(np.maximum(passages - room, 0) / step).mean())


def abstention(
    splits: Sequence[Sequence[Question]], model_abstains: bool, given: SettingValues
) -> SettingValues:
    """Keep a model's ability to abstain where training or dev has no unanswerable questions.

    Training on answers alone unlearns it, and a threshold that is fitted on them never abstains.
    """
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
