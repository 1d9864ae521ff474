"""Documents of sentences, from plain text or from the passages of a reading task's file."""

from __future__ import annotations

import re
from itertools import groupby, islice
from typing import IO, Iterable, Iterator, Sequence

from mrc_base.errors import UserError
from preprocess.files import limits
from preprocess.files.fields import keys_among
from preprocess.files.parquet import is_parquet
from preprocess.files.streams import (
    BYTE_ORDER_MARK,
    check_encoding_name,
    open_text,
    open_unpacked,
    printable_name,
    text_head,
)
from preprocess.reading.questions import read_questions

# Stricter than the reading tasks' test, since prose may open with "[1]" or "{{".
_JSON = re.compile(r'\{\s*"|\[\s*\{\s*"')
_CELL_SEPARATOR = re.compile("[,\t;|]")
_MOST_HEADER_CHARACTERS = 1000

_CLOSERS = "\"'”’)）」』》"
_SENTENCE_END = re.compile(
    rf"[。！？][。！？{_CLOSERS}]*"
    rf"|[!?](?=[\u4e00-\u9fff])"
    rf"|[.!?][{_CLOSERS}]*(?=\s+(?P<next>\S))"
)
_ABBREVIATION = re.compile(r"\b([A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|No|Fig|vs|ca?|e\.g|i\.e)\.$")
_LONGEST_ABBREVIATION = len("Prof.")


def read_documents(paths: Sequence[str], encoding: str | None = None) -> Iterator[list[str]]:
    """Each document's sentences. A passage counts once, however many questions it has."""
    if encoding:
        check_encoding_name(encoding)
    seen: set[str] = set()
    for path in paths:
        name = printable_name(path)
        with open_unpacked(path, name) as stream:
            if not is_parquet(stream):
                with open_text(stream, name, encoding) as text:
                    if not _holds_questions(text, name):
                        yield from _between_blank_lines(text)
                        continue
        for question in read_questions([path], encoding):
            if question.context not in seen:
                seen.add(question.context)
                yield _sentences_in(question.context.splitlines())


def split_sentences(line: str) -> list[str]:
    """By the punctuation of English and Chinese. A wrong cut loses no text."""
    ends = [found.end() for found in _SENTENCE_END.finditer(line) if _ends_a_sentence(found)]
    pieces = (line[start:end].strip() for start, end in zip([0, *ends], [*ends, len(line)]))
    return list(filter(None, pieces))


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


def _holds_questions(text: IO[str], name: str) -> bool:
    head = text_head(text)
    if not head:
        raise UserError(f"{name}: the file is empty")
    lines = islice(text, limits.MAX_LINES_ABOVE_HEADER + 1)
    found = bool(_JSON.match(head)) or any(map(_is_header, lines))
    text.seek(0)
    return found


def _is_header(line: str) -> bool:
    cells = _CELL_SEPARATOR.split(line[:_MOST_HEADER_CHARACTERS].lstrip(BYTE_ORDER_MARK))
    keys = keys_among(tuple(cell.strip().strip('"') for cell in cells))
    return bool(keys.context and keys.question)
