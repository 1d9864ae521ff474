"""Detect how a file's answers point at options: by text, by name, by letter or by index."""

from __future__ import annotations

import re
import reprlib
import unicodedata
from functools import lru_cache, partial
from string import ascii_lowercase
from typing import Callable, NamedTuple, Sequence

from mrc_base.errors import UserError
from preprocess.choice.options import Option, spelling
from preprocess.files.records import BadRecord, Fields, normalize_name, structure_in
from preprocess.windows.parts import normalize_text

_MARK = re.compile(r"\(?([a-z]|[0-9]{1,9})(?:\.0*|\))?")  # B, (b), b. and, from pandas, 1.0
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")
_LETTERS = {letter: place for place, letter in enumerate(ascii_lowercase)}


class Answered(NamedTuple):
    """A question's options, and its answer as the file spells it."""

    options: Sequence[Option]
    answer: str
    column: str
    source: str


class _Convention(NamedTuple):
    """One way in which an answer can point at an option."""

    words: str
    column: str  # a column of this name follows it, whatever else its answers could be
    find: Callable[[Answered], Option | None]


def answer_in(
    fields: Fields, column: str | None, options: Sequence[Option], source: str
) -> Answered | None:
    """Read a record's answer. Test sets have none, a blank, or -1."""
    value = fields.get(column)
    if all(value != each.text for each in options):  # an option's own text may look like a list
        value = structure_in(value)
    if isinstance(value, list):  # as annotation tools keep it
        if len(value) > 1:
            raise BadRecord(f"lists {len(value)} answers, and only one option can be right")
        value = value[0] if value else None
    answer = spelling(value, "the answer").strip()
    answered = Answered(options, answer, str(column), source)
    is_absent = not answer or (answer in ("-1", "-1.0") and _by_text(answered) is None)
    return None if is_absent else answered


def right_options(answers: Sequence[Answered]) -> list[str]:
    """Find each right option's text, by the one convention that suits all of a file's answers."""
    columns = set(map(normalize_name, {each.column for each in answers}))
    stated = [each for each in _CONVENTIONS if columns == {normalize_name(each.column)}]
    readings = {each: list(map(each.find, answers)) for each in stated or _CONVENTIONS}
    fitting = {
        convention: [option.text for option in found if option]
        for convention, found in readings.items()
        if None not in found
    }
    if not fitting:
        nearest = min(readings, key=lambda each: readings[each].count(None))
        bad = answers[readings[nearest].index(None)]
        others = f" The file's other answers are {nearest.words}." if any(readings[nearest]) else ""
        raise UserError(
            f"{bad.source}: the answer {reprlib.repr(bad.answer)} is none of its options, "
            f"{reprlib.repr([each.text for each in bad.options])}.{others}"
        )
    if _NAMES in fitting:  # the file's own names outrank letters and indices that it never gives
        fitting = {each: fitting[each] for each in fitting if each in (_TEXTS, _NAMES)}
    (first, texts), *rivals = fitting.items()
    for rival, their_texts in rivals:
        for each, one, other in zip(answers, texts, their_texts):
            if one != other:
                raise UserError(
                    f"{each.source}: the answers could be {first.words} or {rival.words}, so "
                    f"{reprlib.repr(each.answer)} could mean {reprlib.repr(one)} or "
                    f"{reprlib.repr(other)}, and no question of the file settles it. To say which, "
                    f"rename the answers' column or field to {first.column} or {rival.column}."
                )
    return texts


@lru_cache(maxsize=1024)
def _bare(name: str) -> str:
    """Normalise a letter, an index or a name, and drop the marks around it."""
    plain = unicodedata.normalize("NFKC", name).strip().lower()
    found = _MARK.fullmatch(plain)
    return found[1] if found else plain


def _by_text(each: Answered) -> Option | None:
    """Prefer the option that is spelt alike, since two may differ only in case."""
    for plain in (str.strip, _loosely):
        for option in each.options:
            if plain(option.text) == plain(each.answer):
                return option
    return None


def _loosely(text: str) -> str:
    """Normalise a text. pandas writes 2 as 2.0 in any column that has a blank or a fraction."""
    plain = normalize_text(text)
    return plain.rstrip("0").rstrip(".") if _DECIMAL.fullmatch(plain) else plain


def _by_name(each: Answered) -> Option | None:
    name = _bare(each.answer)
    return next((option for option in each.options if name in map(_bare, option.names)), None)


def _by_letter(each: Answered) -> Option | None:
    place = _LETTERS.get(_bare(each.answer))
    return next((option for option in each.options if option.place == place), None)


def _by_index(first: int, each: Answered) -> Option | None:
    index = _bare(each.answer)
    return next((option for option in each.options if str(option.place + first) == index), None)


_TEXTS = _Convention("the options' texts", "answer_text", _by_text)
_NAMES = _Convention("the options' names", "answer_name", _by_name)
_CONVENTIONS = (
    _TEXTS,
    _NAMES,
    _Convention("letters", "answer_letter", _by_letter),
    _Convention("indices that count from 0", "answer_from_0", partial(_by_index, 0)),
    _Convention("indices that count from 1", "answer_from_1", partial(_by_index, 1)),
)
STATED_COLUMNS = tuple(each.column for each in _CONVENTIONS)
