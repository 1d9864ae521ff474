"""Find the questions in parsed records, nested (SQuAD, CMRC, MRQA) or flat."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any, Iterable, Iterator, NamedTuple

from mrc_base.errors import UserError
from preprocess.examples import Answer, Question
from preprocess.layouts import limits
from preprocess.layouts.answers import read_answers, with_mrqa_spans
from preprocess.layouts.fields import (
    BadRecord,
    Keys,
    as_flag,
    as_list,
    as_spelling,
    as_text,
    keys_among,
    missing,
    wrong_type,
)
from preprocess.layouts.notices import warn_of

_SURROGATE = re.compile("[\ud800-\udfff]")


class Record(NamedTuple):
    """A parsed value, and the file and line or row that it came from."""

    place: str
    value: Any


def questions_in(records: Iterable[Record], name: str, passages: dict[str, str]) -> list[Question]:
    """The questions of one file; `id` is empty where it gives none. `passages` spans all files."""
    finder = _Finder(passages)
    questions = [question for place, value in records for question in finder.find(value, place, "")]
    if not questions:
        raise UserError(f"{name}: holds no questions")
    unlabelled = [question.source for question in questions if question.answers is None]
    if len(unlabelled) < len(questions):
        warn_of("questions with no 'answers' field, unlike the rest of their file", unlabelled)
    for oddity, sources in finder.oddities.items():
        warn_of(oddity, list(dict.fromkeys(sources)))
    return questions


class _Finder:
    """Walks records, and notes what is odd in them so that each oddity is told once."""

    def __init__(self, passages: dict[str, str]) -> None:
        self.passages = passages
        self.oddities: dict[str, list[str]] = defaultdict(list)

    def find(
        self, node: Any, place: str, path: str, context: str | None = None
    ) -> Iterator[Question]:
        """`path` leads to `node`, as in data[0].paragraphs[2]. Within `qas`, `context` is known."""
        source = f"{place}, {path}" if path else place
        try:
            if context is not None:
                yield self._question(_as_object(node), context, source)
            elif isinstance(node, list) and not path:
                yield from self._find_in_each(node, place, "")
            else:
                yield from self._find_in_object(_as_object(node), place, path, source)
        except BadRecord as error:
            raise UserError(f"{source}{_id_note(node)}: {error}") from None

    def _find_in_object(
        self, node: dict[str, Any], place: str, path: str, source: str
    ) -> Iterator[Question]:
        keys = keys_among(tuple(node))
        if keys.question and "qas" not in node:
            yield self._question(node, self._passage(node, keys, source), source)
            return
        for key in ("qas", "paragraphs", "data"):
            if key in node:
                context = self._passage(node, keys, source) if key == "qas" else None
                inner_path = f"{path}.{key}" if path else key
                yield from self._find_in_each(as_list(node[key], key), place, inner_path, context)
                return
        if list(node) != ["header"]:  # MRQA's first line
            raise BadRecord(missing(_expected_key(keys, path), node))

    def _find_in_each(
        self, nodes: list[Any], place: str, path: str, context: str | None = None
    ) -> Iterator[Question]:
        for index, node in enumerate(nodes):
            yield from self.find(node, place, f"{path}[{index}]", context)

    def _passage(self, node: dict[str, Any], keys: Keys, source: str) -> str:
        context = _required_text(node, keys.context, "context")
        if len(context) > limits.MAX_PASSAGE_CHARACTERS:
            raise BadRecord(
                f"the passage has {len(context):,} characters, and the limit is "
                f"{limits.MAX_PASSAGE_CHARACTERS:,}. Split it."
            )
        if context not in self.passages:
            self.passages[context] = self._encodable(context, source)
        return self.passages[context]

    def _question(self, node: dict[str, Any], context: str, source: str) -> Question:
        keys = keys_among(tuple(node))
        text = self._encodable(_required_text(node, keys.question, "question"), source)
        if not text.strip() or not context or context.isspace():
            self.oddities["questions whose text or passage is empty"].append(source)
        given_id = self._encodable(as_spelling(_get(node, keys.id), keys.id), source)
        return Question(given_id, text, context, self._answers(node, keys, context, source), source)

    def _answers(
        self, node: dict[str, Any], keys: Keys, context: str, source: str
    ) -> tuple[Answer, ...] | None:
        stated = _get(node, keys.answers)
        answers = read_answers(stated, _get(node, keys.answer_start), context)
        if "detected_answers" in node:
            answers, some_left_out = with_mrqa_spans(answers, node["detected_answers"], context)
            if some_left_out:
                self.oddities[
                    "questions with a span, ignored, that is none of their answers"
                ].append(source)
        impossible = as_flag(_get(node, keys.is_impossible), keys.is_impossible)
        if impossible:
            if answers:
                self.oddities["questions marked impossible, whose answers are ignored"].append(
                    source
                )
            return ()
        if not answers and stated is None:
            return None
        if not answers and impossible is False:
            self.oddities[
                "questions marked possible but taken as unanswerable, having no answer"
            ].append(source)
        return tuple(Answer(self._encodable(text, source), start) for text, start in answers)

    def _encodable(self, text: str, source: str) -> str:
        """No tokenizer or file takes half a surrogate pair. Its stand-in keeps offsets true."""
        try:
            text.encode("utf-8")
        except UnicodeEncodeError:
            self.oddities["records with half a surrogate pair, read as U+FFFD"].append(source)
            return _SURROGATE.sub("\ufffd", text)
        return text


def _as_object(node: Any) -> dict[str, Any]:
    if not isinstance(node, dict):
        raise wrong_type("the record", "an object", node)
    return node


def _get(node: dict[str, Any], key: str) -> Any:
    return node[key] if key else None


def _required_text(node: dict[str, Any], key: str, field: str) -> str:
    if not key:
        raise BadRecord(missing(field, node))
    return as_text(node[key], key)


def _expected_key(keys: Keys, path: str) -> str:
    """The key whose absence best explains a record that leads to no question."""
    if "paragraphs" in path:
        return "qas"
    if path.startswith("data") and not (keys.context or keys.answers):
        return "paragraphs"
    return "question" if path or any(keys) else "data"


def _id_note(node: Any) -> str:
    given = _get(node, keys_among(tuple(node)).id) if isinstance(node, dict) else None
    return f" (id {given!r:.80})" if isinstance(given, (str, int)) else ""
