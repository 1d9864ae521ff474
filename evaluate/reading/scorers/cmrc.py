"""EM and F1 of one answer, by the rules of CMRC 2018. DRCD is scored with them too."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Sequence

HAN = "\u4e00-\u9fa5"

_PUNCTUATION = str.maketrans("", "", "-:_*^/\\~`+=，。：？！“”；’《》·、「」（）－～『』")
_HAN_OR_RUN = re.compile(f"([{HAN}])|([^{HAN}]+)")

# Later releases split at these dashes, and let these quotes close a sentence. So they are shown
# Unicode's noncharacters in their place, which no rule knows.
_HIDDEN_DASHES = str.maketrans("\u2012\u2013\u2014\u2015", "\ufdd0\ufdd1\ufdd2\ufdd3")
_HIDDEN_QUOTES = str.maketrans(dict.fromkeys("‘’“”«»", "\ufdd4"))
# They also part an apostrophe from any word that it opens. It was parted from lone letters only.
_BEFORE_A_LONE_LETTER = (re.compile(r"'(?=[^\Wdmnst]\b)", re.IGNORECASE), "' ")


def grade(prediction: str, golds: Sequence[str]) -> tuple[float, float]:
    """Return EM and F1, from 0 to 1. No `golds` means that the question is unanswerable."""
    predicted = _normalise(prediction)
    golds = [gold for gold in golds if gold]
    if not golds:
        return (0.0, 0.0) if predicted else (1.0, 1.0)
    references = {_normalise(gold) for gold in golds}
    if predicted in references:
        # The official F1 is 0 where there are no tokens to share, even for an exact match.
        return 1.0, 1.0 if predicted.strip() else 0.0
    tokens = _tokens(predicted)
    return 0.0, max(_f1(tokens, _tokens(reference)) for reference in references)


def _normalise(text: str) -> str:
    return text.lower().strip().translate(_PUNCTUATION)


def _tokens(text: str) -> list[str]:
    tokens: list[str] = []
    for character, run in _HAN_OR_RUN.findall(text):
        tokens += [character] if character else _words(run)
    return tokens


@lru_cache(maxsize=1 << 14)
def _words(run: str) -> list[str]:
    return [run] if run.isdigit() else words_of(run)  # a number, the commonest run, needs no NLTK


def _f1(predicted: list[str], reference: list[str]) -> float:
    matcher = SequenceMatcher(None, predicted, reference, autojunk=False)
    shared = matcher.find_longest_match(0, len(predicted), 0, len(reference)).size
    return 2 * shared / (len(predicted) + len(reference)) if shared else 0.0


def words_of(text: str) -> list[str]:
    """Split words as NLTK did when CMRC's scores were published, on any later release.

    The words are only for comparing with one another, since their dashes stay replaced.
    """
    from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer  # slow to import

    splitter = NLTKWordTokenizer()
    splitter.STARTING_QUOTES = [*splitter.STARTING_QUOTES[:-1], _BEFORE_A_LONE_LETTER]
    text = text.translate(_HIDDEN_DASHES)
    # Untrained, the sentence splitter needs no downloaded data.
    sentences = PunktSentenceTokenizer().span_tokenize(text.translate(_HIDDEN_QUOTES))
    return [word for start, end in sentences for word in splitter.tokenize(text[start:end])]
