"""Detect the documents' languages, so that no default model gets text that it cannot read."""

from __future__ import annotations

import re
from typing import Sequence

from evaluate.reading.language import language_of
from mrc.inference.documents.chunks import Chunk
from preprocess.reading.examples import Question

ENGLISH, TERSE = "english", "terse"

_SAMPLE = 8  # chunks
_FEW_WORDS = 100
_FOREIGN_LETTER = re.compile(r"[^\W\d_a-zA-Z]")


def language_of_file(chunks: Sequence[Chunk]) -> str | None:
    """Name the language as --language does, or TERSE for a few words that may well be English."""
    if not chunks:
        return None
    return _language_of([chunk.text for chunk in chunks[:: len(chunks) // _SAMPLE + 1]])


def is_english(question: str, chunks: Sequence[Chunk]) -> bool:
    """Whether a model for English can read both the question and the chunks."""
    texts = [chunk.text for chunk in chunks]
    is_latin = len(_FOREIGN_LETTER.findall(question)) <= len(question) / 10
    return is_latin and _language_of([question, *texts]) in (ENGLISH, TERSE)


def _language_of(texts: Sequence[str]) -> str:
    language = language_of([Question("", "", text, None) for text in texts]) or "other"
    joined = " ".join(texts)
    # English has a café or a µm now and then.
    if language == "other" and len(_FOREIGN_LETTER.findall(joined)) <= 1 + len(joined) // 200:
        # Prose has many short words in any language. A price list has few, and tells nothing.
        words = joined.split()
        short = sum(len(word) <= 3 and word.islower() for word in words)
        return TERSE if len(words) < _FEW_WORDS or short < len(words) / 8 else language
    return language
