"""Split text into the terms that BM25 matches."""

from __future__ import annotations

import operator
import runpy
import unicodedata
from importlib.util import find_spec
from pathlib import Path

from mrc_base.optional import require, require_installed
from tokenizations.simplified import simplify

# Scripts that put no space between words, or as Korean does, none before their endings.
_UNSPACED = "".join(
    rf"\p{{scx={script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
)
_LETTER = r"\p{L}\p{M}\p{N}"


class Terms:
    """Splits text into English stems, or into characters and their pairs in unspaced scripts."""

    def __init__(self) -> None:
        regex = require("regex", "--documents")
        self._stemming = require("Stemmer", "--documents")
        self._stop_words = _stop_words() - {"won"}  # it is listed as a half of "won't"
        self._accents = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
        self._unspaced = regex.compile(rf"(?V1)[[{_UNSPACED}]&&[{_LETTER}]]+")
        self._word = regex.compile(rf"[{_LETTER}]+")

    @property
    def version(self) -> str:
        """The stemmer's version, since an index is of no use with other stems."""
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


def _stop_words() -> set[str]:
    """Read bm25s's list without importing bm25s.

    That would import JAX if it is installed, which is slow and turns on TensorFlow's notices.
    """
    require_installed("bm25s", "--documents")
    package = find_spec("bm25s")
    assert package and package.origin
    listed = runpy.run_path(str(Path(package.origin).with_name("stopwords.py")))
    return set(listed["STOPWORDS_EN_PLUS"])
