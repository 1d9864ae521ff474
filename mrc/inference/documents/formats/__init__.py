"""Read a document of any format that we know, as passages of plain text."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from mrc.inference.documents.formats.html_text import read_html
from mrc.inference.documents.formats.markdown_text import read_markdown
from mrc.inference.documents.formats.pdf_text import PdfReader
from mrc.inference.documents.formats.records import read_records
from mrc.inference.documents.formats.word_text import read_word
from mrc.inference.documents.passages import Content, Passage
from mrc_base.errors import UserError
from preprocess.files.limits import MAX_UNPACKED_BYTES
from preprocess.files.opening import BYTE_ORDER_MARK, open_data


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    max_bytes: int


# Only its name tells prose from data: Markdown may open with a bracket, or hold a table.
TEXT = Format((".txt", ".text", ".rst"), MAX_UNPACKED_BYTES)
MARKDOWN = Format((".md", ".markdown"), 32 << 20)
HTML = Format((".html", ".htm", ".xhtml"), 32 << 20)
PDF = Format((".pdf",), 256 << 20)
WORD = Format((".docx",), 256 << 20)
DATA = Format((".json", ".jsonl", ".csv", ".tsv", ".parquet"), MAX_UNPACKED_BYTES)
FORMATS = {x: each for each in (PDF, WORD, HTML, MARKDOWN, TEXT, DATA) for x in each.suffixes}

_PARSERS = ("docx", "lxml", "markdown_it", "pyarrow", "pypdfium2")


def suffix_of(file: str) -> str:
    return _unpacked_name(file).suffix.lower()


def stem_of(file: str) -> str:
    return _unpacked_name(file).stem


def _unpacked_name(file: str) -> Path:
    name = Path(file)
    return name.with_suffix("") if name.suffix.lower() == ".gz" else name


def installed_parsers() -> list[str]:
    """List the parsers that are here, since one more can read a file that was left out."""
    return [name for name in _PARSERS if find_spec(name)]


def check_size(file: str, size: int) -> None:
    suffix = suffix_of(file)
    limit = FORMATS.get(suffix, TEXT).max_bytes
    if size > limit:
        raise UserError(
            f"is larger than the limit of {limit >> 20:,} MiB for its format. Split it."
        )


def read_document(path: str, encoding: str | None, pdfs: PdfReader) -> Content:
    """Read one file, or raise a `UserError` with the cause."""
    kind = FORMATS.get(suffix_of(path))
    if not os.path.getsize(path):
        return Content([])
    if kind in (PDF, WORD):
        return pdfs.read(path) if kind is PDF else read_word(path)
    with open_data(path, encoding) as file:
        check_size(path, file.stream.seek(0, os.SEEK_END))  # it may have been gzipped
        if kind is HTML:
            return read_html(path, file, encoding)
        if not (file.is_parquet or any(x.strip(BYTE_ORDER_MARK).strip() for x in file.text())):
            return Content([])
        records = read_records(file) if kind in (DATA, None) else None
        if records is not None:
            return records
        if kind is DATA:
            raise UserError("is not JSON, nor a table with a column such as 'text' or 'context'")
        text = file.text().read()
    return Content([read_markdown(text) if kind is MARKDOWN else Passage(text)])
