"""The terms by which a question finds a piece, in any script."""

from __future__ import annotations

import operator
import unicodedata

from mrc_base.optional import require
from tokenizations.simplified import simplify

# Scripts that put no space between words, or as Korean does, none before their endings.
_UNSPACED = "".join(
    rf"\p{{scx={script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
)
_LETTER = r"\p{L}\p{M}\p{N}"


class Terms:
    """Words by their English stems, and single characters and pairs where there are no words."""

    def __init__(self) -> None:
        regex = require("regex", "--documents")
        self._stemming = require("Stemmer", "--documents")
        listed = require("bm25s.stopwords", "--documents").STOPWORDS_EN_PLUS
        self._stop_words = set(listed) - {"won"}  # it is listed as a half of "won't"
        self._accents = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
        self._unspaced = regex.compile(rf"(?V1)[[{_UNSPACED}]&&[{_LETTER}]]+")
        self._word = regex.compile(rf"[{_LETTER}]+")

    @property
    def version(self) -> str:
        """An index is of no use to other stems than its own."""
        return self._stemming.version()

    def __call__(self, text: str) -> list[str]:
        runs = []
        if not text.isascii():
            text = self._accents.sub("", unicodedata.normalize("NFKD", text))
            text = unicodedata.normalize("NFC", text)
            runs, text = self._unspaced.findall(text), self._unspaced.sub(" ", text)
        words = [x for x in self._word.findall(text.casefold()) if x not in self._stop_words]
        terms = self._stemming.Stemmer("english").stemWords(words)  # threads cannot share one
        for run in simplify(" ".join(runs)).split() if runs else ():
            terms += [*run, *map(operator.add, run, run[1:])]
        return terms
