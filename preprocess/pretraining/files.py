"""Read documents of sentences, from plain text or from a reading task's passages."""

from __future__ import annotations

import re
from itertools import groupby
from typing import IO, Iterable, Iterator, Sequence

from mrc_base.files import PathLike
from preprocess.files.opening import open_data
from preprocess.files.tables import find_table
from preprocess.reading.fields import is_header
from preprocess.reading.files import read_questions

# Stricter than the reading tasks' test, since prose may open with "[1]" or "{{".
_JSON = re.compile(r'\{\s*"|\[\s*\{\s*"')

_CLOSERS = "\"'”’)）」』》"
_SENTENCE_END = re.compile(
    rf"[。！？][。！？{_CLOSERS}]*"
    rf"|[!?](?=[\u4e00-\u9fff])"
    rf"|[.!?][{_CLOSERS}]*(?=\s+(?P<next>\S))"
)
_ABBREVIATION = re.compile(r"\b([A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|No|Fig|vs|ca?|e\.g|i\.e)\.$")
_LONGEST_ABBREVIATION = len("Prof.")


def read_documents(paths: Sequence[PathLike], encoding: str | None = None) -> Iterator[list[str]]:
    """Yield each document's sentences. A passage counts once, however many questions it has."""
    seen: set[str] = set()
    for path in paths:
        with open_data(path, encoding) as file:
            if not (file.is_parquet or _JSON.match(file.head()) or find_table(file, is_header)):
                yield from _between_blank_lines(file.text())
                continue
        for question in read_questions([path], encoding):
            if question.context not in seen:
                seen.add(question.context)
                yield _sentences_in(question.context.splitlines())


def split_sentences(line: str) -> list[str]:
    """Split at the punctuation of English and Chinese. A wrong cut loses no text."""
    ends = [found.end() for found in _SENTENCE_END.finditer(line) if _ends_a_sentence(found)]
    parts = (line[start:end].strip() for start, end in zip([0, *ends], [*ends, len(line)]))
    return list(filter(None, parts))


def _ends_a_sentence(found: re.Match[str]) -> bool:
    if not found["next"]:
        return True
    start = max(0, found.end() - _LONGEST_ABBREVIATION)
    return not (found["next"].islower() or _ABBREVIATION.search(found.string, start, found.end()))


def _sentences_in(lines: Iterable[str]) -> list[str]:
    return [sentence for line in lines for sentence in split_sentences(line)]


def _between_blank_lines(text: IO[str]) -> Iterator[list[str]]:
    for has_text, lines in groupby(text, key=lambda line: bool(line.strip())):
        if has_text:
            yield _sentences_in(lines)
