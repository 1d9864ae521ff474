"""Read gold answers in any shape, detect those that mean "no answer", and locate the rest."""

from __future__ import annotations

import re
import string
from typing import Iterator, Sequence

from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from preprocess.files.placing import Placement, has_whole_word, place_exactly, place_loosely
from preprocess.files.records import (
    BadRecord,
    as_list,
    as_range,
    as_spelling,
    missing,
    parse_cell,
    warn_of,
    wrong_type,
)
from preprocess.reading.examples import NO, UNKNOWN, VERDICTS, YES, GoldAnswer, Question
from preprocess.reading.fields import as_offset

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_PLACEHOLDER = re.compile(r"(?:(?:fake|dummy)[ _-]?answer|placeholder)[ _-]?\d*", re.IGNORECASE)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")

# QuAC and SubjQA append these to every passage, and mark them as the span.
_APPENDED = ("CANNOTANSWER", "ANSWERNOTFOUND")
# "Na" and "Nan" are a metal and a name, so their case counts.
_MARKER = re.compile(
    r"(?i:none|null|#?n/a|n\.a|<na>|no[ _-]?answer|unanswerable|impossible to answer"
    r"|not (?:answerable|applicable|available|found|given|mentioned|specified|stated))\.?"
    r"|NA|na|nan|NaN|[-\u2013\u2014]+|[无無]答案|(?i:[\[<(]no[ _-]?answer[\]>)])"
)


def read_answers(answers: object, starts: object, context: str) -> list[GoldAnswer]:
    """Read one answer, a list of them, or parallel lists. Each may be in a cell."""
    if isinstance(answers, str) and _is_structure(answers, context):
        answers = parse_cell(answers)
    if isinstance(starts, str) and _is_structure(starts, ""):
        starts = parse_cell(starts)
    listed = [_verdict_or_span(answer, context) for answer in _listed(answers, starts)]
    if not any(answer.text.strip() for answer in listed):
        return []
    return [answer for answer in listed if answer.text.strip() or answer == UNKNOWN]


def as_verdict(answer: GoldAnswer) -> GoldAnswer:
    """Convert an answer without an offset to YES or NO, if it spells one."""
    word = answer.text.strip().rstrip(".").lower()
    return {"yes": YES, "no": NO}.get(word, answer) if answer.start is None else answer


def are_placeholders(answers: list[GoldAnswer], context: str) -> bool:
    """Check for words like FAKE_ANSWER_1, which CLUE's test sets have for answers."""
    texts = (answer.text.strip() for answer in answers)
    return bool(answers) and all(_PLACEHOLDER.fullmatch(x) and x not in context for x in texts)


def with_mrqa_spans(
    answers: list[GoldAnswer], detected: object, context: str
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


def _listed(answers: object, starts: object) -> list[GoldAnswer]:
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


def _answer(entry: object, start: object) -> GoldAnswer:
    if isinstance(entry, dict):
        entry, start = _text_and_start(entry, start)
    text = as_spelling(entry, "answer")
    if start in (-1, "-1") and GoldAnswer(text, -1) in (*VERDICTS, UNKNOWN):
        return GoldAnswer(text, -1)
    return GoldAnswer(text, as_offset(start))


def _verdict_or_span(answer: GoldAnswer, context: str) -> GoldAnswer:
    """Treat a yes or no that is not in the passage as a yes/no answer, and not a span."""
    verdict = as_verdict(answer)
    # Not \b, which finds no edge between a Latin letter and a Chinese character.
    is_there = verdict != answer and re.search(rf"(?i)(?<![a-z]){verdict.text}(?![a-z])", context)
    return answer if is_there else verdict


def _text_and_start(answer: JsonObject, outer_start: object) -> tuple[object, object]:
    if "text" not in answer:
        raise BadRecord(f"an answer {missing('text', answer)}")
    return answer["text"], answer.get("answer_start", answer.get("start", outer_start))


def _is_structure(cell: str, context: str) -> bool:
    """Check for a list or an object. Text such as "[1]" is not one if the passage has it."""
    return cell.lstrip().startswith(("[", "{")) and (cell == "[]" or cell not in context)


def _mrqa_spans(detected: object, context: str) -> list[GoldAnswer]:
    spans = []
    for answer in as_list(detected, "detected_answers"):
        if not isinstance(answer, dict) or "char_spans" not in answer:
            raise wrong_type("a detected answer", "an object with 'char_spans'", answer)
        for span in as_list(answer["char_spans"], "char_spans"):
            start, end = as_range(span, "each of 'char_spans'")
            spans.append(GoldAnswer(context[start:end], as_offset(start)))
    return [span for span in spans if span.text.strip()]


def scored_words(text: str) -> tuple[str, ...]:
    """Normalise an answer to the words that SQuAD's scorer compares."""
    return tuple(_ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split())


def without_markers(answers: list[GoldAnswer], context: str) -> list[GoldAnswer]:
    """Drop the words that say "no answer", unless the passage has them as words of its own."""
    spans = [answer for answer in answers if answer.text.strip() not in _APPENDED]
    if 2 * len(spans) <= len(answers):  # as in QuAC's scorer, a tie means no answer
        return []
    return [x for x in spans if not _is_marker(x, context) or has_whole_word(context, x.text)]


def are_markers(answers: list[GoldAnswer], context: str) -> bool:
    return bool(answers) and all(_is_marker(answer, context) for answer in answers)


def _is_marker(answer: GoldAnswer, context: str) -> bool:
    """Check for a word such as N/A. With a correct offset it is a span, and no marker."""
    if not _MARKER.fullmatch(answer.text.strip()):
        return False
    return answer.start is None or not context.startswith(answer.text, answer.start)


def refuse_ambiguous_blanks(questions: Sequence[Question]) -> None:
    """Refuse blank answers. Call this if the user has not said what they mean."""
    blank = [question for question in questions if question.blank]
    if blank:
        raise UserError(
            f"{blank[0].source}: the answer is blank, as in {len(blank):,} of {len(questions):,} "
            "questions, which is ambiguous. Give --unanswerable true if they have no answer, or "
            "--unanswerable false if they are not labelled yet."
        )


def with_blanks_resolved(questions: Sequence[Question], unanswerable: bool) -> Sequence[Question]:
    """Read blank answers as "no answer" if `unanswerable`, and else as unlabelled."""
    blank = [question.source for question in questions if question.blank]
    if unanswerable:
        warn_of(
            "questions with a blank answer, taken to have none; if they are not labelled yet, "
            "give --unanswerable false",
            blank,
        )
        return questions
    if len(blank) < len(questions):  # else it is simply a file to predict for
        warn_of(
            "questions with a blank answer, taken as not labelled, so neither trained on nor "
            "scored; if they have no answer, give --unanswerable true",
            blank,
        )
    return [each._replace(answers=None) if each.blank else each for each in questions]


def placements(question: Question) -> Iterator[Placement]:
    """Yield the answer's locations, best first: exact matches, then loose ones."""
    # A passage may hold the letters of a verdict, as in "NO.5".
    answers = [x for x in question.answers or () if x.text.strip() and x not in VERDICTS]
    for place in (place_exactly, place_loosely):
        for answer in answers:
            found = place(question.context, answer.text, answer.start)
            if found and answer is not answers[0]:
                repair = "the first answer is not in the passage, though another is"
                yield found._replace(repair=repair)
            elif found:
                yield found._replace(repair=found.repair and f"the answer {found.repair}")


def located(answer: GoldAnswer, context: str) -> Placement | None:
    """Find one answer in its passage: exactly, or else loosely."""
    if not answer.text.strip() or answer in VERDICTS:
        return None
    return place_exactly(context, *answer) or place_loosely(context, *answer)


def passage_spellings(question: Question) -> list[str]:
    """Return loosely matched answers as the passage spells them, which a model can predict.

    Answers that have an offset, or of which any is in the passage as written, need none.
    """
    answers, context = question.answers or (), question.context
    if any(answer.start is not None or answer.text in context for answer in answers):
        return []
    places = (place_loosely(context, each.text, None) for each in answers if each.text.strip())
    return [context[place.start : place.end] for place in places if place]
