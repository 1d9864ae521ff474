"""Find the questions in parsed records, nested (SQuAD, CMRC, MRQA) or flat."""

from __future__ import annotations

from collections import defaultdict
from typing import Iterable, Iterator

from mrc_base.errors import UserError
from preprocess.files.annotations import AMBIGUOUS_OFFSETS, ANNOTATED, spans_in
from preprocess.files.records import (
    BadRecord,
    Fields,
    Record,
    as_list,
    as_object,
    as_spelling,
    as_text,
    check_passage_length,
    missing,
    warn_of,
    without_surrogates,
    wrong_type,
)
from preprocess.ner.tags import chunks_of, is_tag
from preprocess.reading.answers import (
    are_markers,
    are_placeholders,
    as_verdict,
    read_answers,
    with_mrqa_spans,
    without_markers,
)
from preprocess.reading.examples import UNKNOWN, VERDICTS, GoldAnswer, Question
from preprocess.reading.fields import (
    Columns,
    QuestionKeys,
    as_flag,
    further_answers,
    keys_among,
    missing_text,
    substitutes,
)
from tokenizations.ragged import row_splits

_UNLABELLED = "questions with no 'answers' field, unlike the rest of their file"
_EMPTY = "questions whose text or passage is empty"
_STRAY_SPAN = "questions with a span, ignored, that is none of their answers"
_IMPOSSIBLE_BUT_ANSWERED = "questions marked impossible, whose answers are ignored"
_IMPOSSIBLE_OVERRULED = "questions marked impossible, whose answers count, as in CJRC"
_POSSIBLE_BUT_UNANSWERED = "questions marked possible but taken as unanswerable, having no answer"
_BORROWED = "questions with no 'answers' field, whose other marked spans, or none, are the answers"
_FILLED = "questions taken as unlabelled, with no span but a {!r}; if it answers, name it 'answer'"
_SPELLED_OUT = "questions whose yes or no is read as a yes/no answer, though the passage has it"
_PLACEHOLDERS = "questions taken as unlabelled, since their answers are placeholders"
_POSSIBLE_BUT_BLANK = "questions taken as unlabelled, being marked possible with a blank answer"
_MARKED = "questions taken to have no answer, as theirs is a marker such as N/A or CANNOTANSWER"
_AMBIGUOUS_MARKER = (
    "questions taken as unlabelled, as the answer {!r} is ambiguous: it may mean no answer, but is "
    "also a word of the passage; settle it with 'is_impossible' or 'answer_start'"
)
_JOINED = "rows whose answers join those of an earlier row with the same id, passage and question"
_HALF_A_PAIR = "records with half a surrogate pair, read as U+FFFD"
_FOR_CHOICE = "\nIf these are multiple-choice questions, give --task choice."


def questions_in(
    records: Iterable[Record], passages: dict[str, str], columns: Columns, needs_passages: bool
) -> list[Question]:
    """Find one file's questions. A missing `id` is empty. `passages` is shared by all files."""
    finder = _QuestionFinder(passages, columns, needs_passages)
    questions = [question for place, value in records for question in finder.find(value, place, "")]
    questions = finder.resolved(questions)
    if len(finder.without_field) < len(questions):
        warn_of(_UNLABELLED, finder.without_field)
    for issue, sources in finder.issues.items():
        warn_of(issue, list(dict.fromkeys(sources)))
    return _with_rows_joined(questions)


def _with_rows_joined(questions: list[Question]) -> list[Question]:
    """Merge rows that each give one answer to a question, as tables and annotators do."""
    kept: list[Question] = []
    places: dict[tuple[str, str, str], int] = {}
    joined = []
    for question in questions:
        place = len(kept)
        if question.answers is not None:
            place = places.setdefault((question.id, question.text, question.context), place)
        # Without an id, a row that only repeats another may be there to weigh more.
        if place == len(kept) or (not question.id and question.answers == kept[place].answers):
            kept.append(question)
        else:
            answers = (*(kept[place].answers or ()), *(question.answers or ()))
            blank = kept[place].blank and question.blank
            kept[place] = kept[place]._replace(answers=answers, blank=blank)
            joined.append(question.source)
    warn_of(_JOINED, joined)
    return kept


class _QuestionFinder:
    """Walks records, and collects their issues so that each kind is reported once."""

    def __init__(self, passages: dict[str, str], columns: Columns, needs_passages: bool) -> None:
        self.passages, self.columns, self.needs_passages = passages, columns, needs_passages
        self.without_field: list[str] = []
        self.issues: dict[str, list[str]] = defaultdict(list)

    def find(
        self, node: object, place: str, path: str, context: str | None = None
    ) -> Iterator[Question]:
        """Yield the questions under `node`, which is at `path`.

        Within `qas`, `context` is known.
        """
        source = f"{place}, {path}" if path else place
        try:
            if context is not None:
                yield self._question(as_object(node, "the record"), context, source)
            elif isinstance(node, list) and not path:
                yield from self._find_in_each(node, place, "")
            else:
                yield from self._find_in_object(as_object(node, "the record"), place, path, source)
        except BadRecord as error:
            advice = _FOR_CHOICE if _has_options(node) else ""
            raise UserError(f"{source}{_id_note(node)}: {error}{advice}") from None

    def resolved(self, questions: list[Question]) -> list[Question]:
        """Drop empty and impossible answers, unless a yes or no shows the layout to be CJRC's."""
        if any(gold in VERDICTS for each in questions for gold in each.answers or ()):
            if _IMPOSSIBLE_BUT_ANSWERED in self.issues:
                self.issues[_IMPOSSIBLE_OVERRULED] = self.issues.pop(_IMPOSSIBLE_BUT_ANSWERED)
            return list(map(self._with_verdicts, questions))
        marked = set(self.issues.get(_IMPOSSIBLE_BUT_ANSWERED, ()))
        for index, each in enumerate(questions):
            if each.answers and (each.source in marked or UNKNOWN in each.answers):
                golds = [gold for gold in each.answers if gold.text and each.source not in marked]
                questions[index] = each._replace(answers=tuple(golds))
        return questions

    def _with_verdicts(self, question: Question) -> Question:
        """Read a yes or no without an offset as a yes/no answer, even if the passage has it."""
        answers = question.answers and tuple(map(as_verdict, question.answers))
        if answers != question.answers:
            self.issues[_SPELLED_OUT].append(question.source)
        return question._replace(answers=answers)

    def _find_in_object(
        self, node: Fields, place: str, path: str, source: str
    ) -> Iterator[Question]:
        keys = keys_among(tuple(node), self.columns)
        if keys.question in node and "qas" not in node:
            if _is_words(node[keys.question]) and _is_words(node.get(keys.context)):
                node = _with_words_joined(node, keys, self.columns)
            yield self._question(node, self._passage(node, keys, source), source)
            return
        for key in ("qas", "paragraphs", "data"):
            if key in node:
                context = self._passage(node, keys, source) if key == "qas" else None
                inner_path = f"{path}.{key}" if path else key
                yield from self._find_in_each(as_list(node[key], key), place, inner_path, context)
                return
        if list(node) == ["header"]:  # MRQA's first line
            return
        expected = _expected_key(keys, path)
        if expected == "question":
            raise BadRecord(missing_text(expected, list(node), self.columns))
        advice = ". For flat rows, name the fields with --text_columns PASSAGE QUESTION."
        raise BadRecord(missing(expected, node) + (advice if expected == "data" else ""))

    def _find_in_each(
        self, nodes: list[object], place: str, path: str, context: str | None = None
    ) -> Iterator[Question]:
        for index, node in enumerate(nodes):
            yield from self.find(node, place, f"{path}[{index}]", context)

    def _passage(self, node: Fields, keys: QuestionKeys, source: str) -> str:
        if not self.needs_passages and node.get(keys.context) is None:
            return ""
        context = self._required_text(node, keys.context, "context")
        check_passage_length(context)
        if context not in self.passages:
            self.passages[context] = context
            if _has_surrogate(context):
                self.issues[_HALF_A_PAIR].append(source)
                self.passages[context] = without_surrogates(context)
        return self.passages[context]

    def _question(self, node: Fields, context: str, source: str) -> Question:
        keys = keys_among(tuple(node), self.columns)
        for substitute in substitutes(tuple(node), self.columns):
            self.issues[f"questions with {substitute}"].append(source)
        text = self._required_text(node, keys.question, "question")
        if not text.strip() or (self.needs_passages and (not context or context.isspace())):
            self.issues[_EMPTY].append(source)
        given_id = as_spelling(node.get(keys.id), "id")
        answers = self._answers(node, keys, context, source)
        written = given_id + text
        for answer in answers or ():
            written += answer.text
        if _has_surrogate(written):
            self.issues[_HALF_A_PAIR].append(source)
            given_id, text = without_surrogates(given_id), without_surrogates(text)
            answers = answers and tuple(
                GoldAnswer(without_surrogates(old.text), old.start) for old in answers
            )
        blank = answers == () and _is_blank(node, keys)
        return Question(given_id, text, context, answers, source, blank)

    def _required_text(self, node: Fields, key: str | None, field: str) -> str:
        if key not in node:
            raise BadRecord(missing_text(field, list(node), self.columns))
        return as_text(node[key], field)

    def _answers(
        self, node: Fields, keys: QuestionKeys, context: str, source: str
    ) -> tuple[GoldAnswer, ...] | None:
        stated = node.get(keys.answers)
        spans = None if keys.answer_start else spans_in(node, context, keys.answers)
        if spans is None:
            answers = read_answers(stated, node.get(keys.answer_start), context)
            for key in further_answers(tuple(node), keys.answers):
                answers += read_answers(node[key], None, context)
        else:
            answers = [GoldAnswer(span.mention, span.start) for span in spans]
            if any(span.ambiguous for span in spans):
                self.issues[f"questions whose {AMBIGUOUS_OFFSETS}"].append(source)
            if not keys.answers and ANNOTATED not in node:
                self.issues[_BORROWED].append(source)
            filled = None if spans else _filled_control(node, keys)
            if filled:
                self.issues[_FILLED.format(filled)].append(source)
                return None
        if are_placeholders(answers, context):
            self.issues[_PLACEHOLDERS].append(source)
            return None
        if "detected_answers" in node:
            answers, some_left_out = with_mrqa_spans(answers, node["detected_answers"], context)
            if some_left_out:
                self.issues[_STRAY_SPAN].append(source)
        impossible = as_flag(node.get(keys.is_impossible), "is_impossible")
        written = answers
        if "detected_answers" not in node:  # MRQA's texts have no offsets, but all are spans
            answers = without_markers(answers, context)
        if written and not answers:
            self.issues[_MARKED].append(source)
        if are_markers(answers, context) and impossible is not False:
            if impossible:
                return ()
            self.issues[_AMBIGUOUS_MARKER.format(answers[0].text)].append(source)
            return None
        if impossible:
            if answers:
                self.issues[_IMPOSSIBLE_BUT_ANSWERED].append(source)
            return tuple(answers)
        if not written and stated is None and spans is None:
            self.without_field.append(source)
            return None
        if not written and impossible is False:
            if _is_blank(node, keys):
                self.issues[_POSSIBLE_BUT_BLANK].append(source)
                return None
            self.issues[_POSSIBLE_BUT_UNANSWERED].append(source)
        return tuple(answers)


def _is_words(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(type(word) is str for word in value)


def _with_words_joined(node: Fields, keys: QuestionKeys, columns: Columns) -> Fields:
    """Convert MultiSpanQA's lists of words to texts, and its tags to answers in the passage."""
    words, name = node[keys.context], columns.answers or "label"
    context = " ".join(words)
    joined = {**node, keys.context: context, keys.question: " ".join(node[keys.question])}
    tags = joined.pop(name, None)
    if tags is None:
        return joined
    if not (_is_words(tags) and all(map(is_tag, tags))):
        raise wrong_type(repr(name), "a list of the tags B, I and O", tags)
    if len(tags) != len(words):
        raise BadRecord(f"has {len(words)} words in its passage, and {len(tags)} tags")
    starts = row_splits([len(word) + 1 for word in words]).tolist()
    joined[keys.answers or "answers"] = [
        {"text": context[starts[first] : starts[end] - 1], "answer_start": starts[first]}
        for first, end, _ in chunks_of(tags)
    ]
    return joined


def _has_options(node: object) -> bool:
    """Check for a record of RACE's, or for one of C3's, whose second item lists its questions."""
    if isinstance(node, list) and len(node) > 1 and isinstance(node[1], list) and node[1]:
        node = node[1][0]
    return isinstance(node, dict) and not node.keys().isdisjoint(["options", "choices", "choice"])


def _is_blank(node: Fields, keys: QuestionKeys) -> bool:
    """Check that the answer is empty text, and nothing else says that there is none."""
    stated = node.get(keys.answers)
    return (
        isinstance(stated, str)
        and not stated.strip()
        and not as_flag(node.get(keys.is_impossible), "is_impossible")
        and node.get(keys.answer_start) not in (-1, "-1")
        and ANNOTATED not in node
    )


def _filled_control(node: Fields, keys: QuestionKeys) -> str | None:
    """Find a field other than the question in which an annotator typed or chose something."""
    others = (key for key in node if ANNOTATED in node and key not in keys)
    lists = (key for key in others if isinstance(node[key], list) and node[key])
    return next((key for key in lists if isinstance(node[key][0], str)), None)


def _has_surrogate(text: str) -> bool:
    try:
        text.encode("utf-8")
    except UnicodeEncodeError:
        return True
    return False


def _expected_key(keys: QuestionKeys, path: str) -> str:
    """Name the missing key that best explains a record without a question."""
    if "paragraphs" in path:
        return "qas"
    if path.startswith("data") and not (keys.context or keys.answers):
        return "paragraphs"
    return "question" if path or any(keys) else "data"


def _id_note(node: object) -> str:
    given = node.get(keys_among(tuple(node)).id) if isinstance(node, dict) else None
    return f" (id {given!r:.80})" if isinstance(given, (str, int)) else ""
