"""Gold answers, in each of the shapes that files give them."""

from __future__ import annotations

import re
import string
from typing import Any

from preprocess.files.cells import parse_cell
from preprocess.files.records import (
    BadRecord,
    as_list,
    as_range,
    as_spelling,
    missing,
    wrong_type,
)
from preprocess.reading.examples import NO, UNKNOWN, VERDICTS, YES, GoldAnswer
from preprocess.reading.fields import as_offset

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_PLACEHOLDER = re.compile(r"(?:(?:fake|dummy)[ _-]?answer|placeholder)[ _-]?\d*", re.IGNORECASE)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


def read_answers(answers: Any, starts: Any, context: str) -> list[GoldAnswer]:
    """`answers` is one answer, a list of them, or parallel lists; any of these may be in a cell."""
    if isinstance(answers, str) and _is_structure(answers, context):
        answers = parse_cell(answers)
    if isinstance(starts, str) and _is_structure(starts, ""):
        starts = parse_cell(starts)
    listed = [_verdict_or_span(answer, context) for answer in _listed(answers, starts)]
    if not any(answer.text.strip() for answer in listed):
        return []
    return [answer for answer in listed if answer.text.strip() or answer == UNKNOWN]


def as_verdict(answer: GoldAnswer) -> GoldAnswer:
    """The verdict that an answer without an offset spells, in whatever way, or else the answer."""
    word = answer.text.strip().rstrip(".").lower()
    return {"yes": YES, "no": NO}.get(word, answer) if answer.start is None else answer


def are_placeholders(answers: list[GoldAnswer], context: str) -> bool:
    """Some test sets, such as CLUE's, hide their answers behind words like FAKE_ANSWER_1."""
    texts = (answer.text.strip() for answer in answers)
    return bool(answers) and all(_PLACEHOLDER.fullmatch(x) and x not in context for x in texts)


def with_mrqa_spans(
    answers: list[GoldAnswer], detected: Any, context: str
) -> tuple[list[GoldAnswer], bool]:
    """Put MRQA's spans before its answers, and tell whether any had to be left out.

    MRQA scores by the `answers` texts alone, and a span may differ from them ("Broncos" for "The
    Broncos"). It is kept where its scorer cannot tell the two apart, so scores stay official.
    """
    spans = _mrqa_spans(detected, context)
    accepted = {scored_words(answer.text) for answer in answers}
    kept = [span for span in spans if not answers or scored_words(span.text) in accepted]
    located = {span.text for span in kept}
    return kept + [answer for answer in answers if answer.text not in located], kept != spans


def _listed(answers: Any, starts: Any) -> list[GoldAnswer]:
    if isinstance(answers, dict):
        answers, starts = _text_and_start(answers, starts)
    if not isinstance(answers, list):
        answers = [answers]
    if starts is None or starts == []:
        return [_answer(entry, None) for entry in answers]
    if not isinstance(starts, list):
        starts = [starts] + [None] * (len(answers) - 1)
    if answers and len(starts) != len(answers):
        raise BadRecord(f"has {len(answers)} answer texts but {len(starts)} in 'answer_start'")
    return [_answer(entry, start) for entry, start in zip(answers, starts)]


def _answer(entry: Any, start: Any) -> GoldAnswer:
    if isinstance(entry, dict):
        entry, start = _text_and_start(entry, start)
    text = as_spelling(entry, "answer")
    if start in (-1, "-1") and GoldAnswer(text, -1) in (*VERDICTS, UNKNOWN):
        return GoldAnswer(text, -1)
    return GoldAnswer(text, as_offset(start))


def _verdict_or_span(answer: GoldAnswer, context: str) -> GoldAnswer:
    """A yes or no that has no place in the passage is a verdict on it."""
    verdict = as_verdict(answer)
    # Not \b, which finds no edge between a Latin letter and a Chinese character.
    is_there = verdict != answer and re.search(rf"(?i)(?<![a-z]){verdict.text}(?![a-z])", context)
    return answer if is_there else verdict


def _text_and_start(answer: dict[str, Any], outer_start: Any) -> tuple[Any, Any]:
    if "text" not in answer:
        raise BadRecord(f"an answer {missing('text', answer)}")
    return answer["text"], answer.get("answer_start", answer.get("start", outer_start))


def _is_structure(cell: str, context: str) -> bool:
    """What looks like a list, as "[1]" does, is still plain text if the passage holds it."""
    return cell.lstrip().startswith(("[", "{")) and (cell == "[]" or cell not in context)


def _mrqa_spans(detected: Any, context: str) -> list[GoldAnswer]:
    spans = []
    for answer in as_list(detected, "detected_answers"):
        if not isinstance(answer, dict) or "char_spans" not in answer:
            raise wrong_type("a detected answer", "an object with 'char_spans'", answer)
        for span in as_list(answer["char_spans"], "char_spans"):
            start, end = as_range(span, "each of 'char_spans'")
            spans.append(GoldAnswer(context[start:end], as_offset(start)))
    return [span for span in spans if span.text.strip()]


def scored_words(text: str) -> tuple[str, ...]:
    """What SQuAD's scorer compares of an answer."""
    return tuple(_ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split())
