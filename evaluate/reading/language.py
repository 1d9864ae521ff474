"""Detect the language of examples, as far as the choice of a scorer and a model needs it."""

from __future__ import annotations

import re
from collections import Counter
from typing import Sequence

from typing_extensions import Protocol

from evaluate.reading.scorers.cmrc import HAN
from preprocess.reading.examples import Question
from tokenizations.simplified import simplify

_SAMPLE, _OF_A_PASSAGE = 200, 500  # questions, and characters
_LETTERS = {
    "han": HAN,
    "kana": "\u3041-\u30fa\uff66-\uff9d",
    "hangul": "\uac00-\ud7a3\u1100-\u11ff",
    "unspaced": "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff",  # Thai, Lao, Tibetan, Burmese, Khmer
}
# A letter of one of those scripts, or a word of any other.
_UNIT = re.compile(
    "".join(f"(?P<{script}>[{letters}])|" for script, letters in _LETTERS.items())
    + rf"(?P<word>[^\W\d_{''.join(_LETTERS.values())}]+)"
)
# Common in English, and in no other language.
_ENGLISH = re.compile(r"\b(?:the|and|with|from|that|what|who|when|where|which|how|why|did|it)\b")


class HasText(Protocol):
    @property
    def group(self) -> str:
        """The example's text."""


def language_of(questions: Sequence[Question]) -> str | None:
    """Detect a value of --language from a sample. None if the text is mixed or has no words."""
    sample = questions[:: len(questions) // _SAMPLE + 1]
    return _language_in(" ".join(f"{x.text} {x.context[:_OF_A_PASSAGE]}" for x in sample))


def language_of_examples(examples: Sequence[HasText]) -> str:
    """Detect the language of any task's examples. Mixed text needs a multilingual model."""
    sample = examples[:: len(examples) // _SAMPLE + 1]
    return _language_in(" ".join(each.group[:_OF_A_PASSAGE] for each in sample)) or "unspaced"


def _language_in(text: str) -> str | None:
    units = Counter(found.lastgroup for found in _UNIT.finditer(text))
    total = sum(units.values())
    if not total or 0.3 * total < units["word"] < 0.9 * total:
        return None
    if units["word"] > total / 2:
        return "english" if len(_ENGLISH.findall(text.lower())) > total / 25 else "other"
    for script, language in [("unspaced", "unspaced"), ("hangul", "korean"), ("kana", "japanese")]:
        if units[script] > total / 10:
            return language
    traditional = sum(a != b for a, b in zip(text, simplify(text)))
    return "traditional" if traditional > units["han"] / 20 else "simplified"
