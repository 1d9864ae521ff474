"""Open a data file: unpack it, bound its size and decode its text."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import zlib
from contextlib import contextmanager
from typing import IO, Iterator, cast

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from preprocess.files import limits
from preprocess.published import is_published

BYTE_ORDER_MARK = "\ufeff"
GZIP_MAGIC = b"\x1f\x8b"

_BLOCK = 1 << 16
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"BZh9": "packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard. Unpack it, or use gzip",
    GZIP_MAGIC: "gzipped twice. Unpack it once",
}
_PARQUET_MAGIC = b"PAR1"
# UTF-32's go first, as one of them begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_NULS = re.compile("(?:[^\0]\0+){3}")
# The reasons that Python's codecs give when the bytes end inside a character.
_CUT_SHORT = ("unexpected end of data", "truncated data", "incomplete multibyte sequence")


class DataFile:
    """An open file, as unpacked bytes and as text."""

    def __init__(self, name: str, stream: IO[bytes], encoding: str) -> None:
        self.name, self.stream = name, stream
        self.is_parquet = _first_bytes(stream).startswith(_PARQUET_MAGIC)
        # Line ends are left as they are, because answer offsets may count them.
        self._text = io.TextIOWrapper(stream, encoding, newline="")

    def text(self) -> IO[str]:
        """Return the text stream, rewound to its start."""
        self._text.seek(0)
        return self._text

    def head(self) -> str:
        """Return the start of the text, from its first visible character."""
        text = self.text()
        for block in iter(lambda: text.read(_BLOCK), ""):
            head = block.lstrip(BYTE_ORDER_MARK).lstrip()
            if head:
                return head
        raise UserError(f"{self.name}: the file is empty")


@contextmanager
def open_data(path: PathLike, encoding: str | None = None) -> Iterator[DataFile]:
    """Open a file in the encoding of its byte-order mark, else `encoding`, else UTF-8."""
    name = printable_name(path)
    _check_encoding_name(encoding or "utf-8")
    with _unpacked(path, name) as stream:
        for magic, description in _OTHER_FORMATS.items():
            if _first_bytes(stream).startswith(magic):
                raise UserError(f"{name}: is {description}.")
        head = _first_bytes(stream)
        marked = next((codec for mark, codec in _MARKS.items() if head.startswith(mark)), None)
        # A run finds the published files by itself, so the flag cannot be meant for them.
        flag = encoding if encoding and not is_published(path) else None
        codec = marked or flag or "utf-8"
        file = DataFile(name, stream, codec)
        try:
            # Latin letters in UTF-16 are valid in most encodings, with a NUL after each.
            if not file.is_parquet and _NULS.search(head.decode(codec, "replace")):
                raise UserError(
                    f"{name}, line 1: is not {codec} text, as it holds NUL characters. For UTF-16 "
                    "without a byte-order mark, give --encoding utf-16-le or utf-16-be."
                )
            yield file
        except UnicodeError as error:
            advice = "Repair or remove the line." + ("" if marked else f" {_advice(flag)}")
            raise UserError(f"{name}, {_describe(error, stream, codec, advice)}") from None


def printable_name(path: PathLike) -> str:
    """Escape the invalid bytes of a path, so that it can be printed and stored."""
    return os.fspath(path).encode("utf-8", "backslashreplace").decode("utf-8")


def check_size(unpacked_bytes: int, name: str) -> None:
    if unpacked_bytes > limits.MAX_UNPACKED_BYTES:
        raise UserError(
            f"{name}: holds more than {limits.MAX_UNPACKED_BYTES >> 20} MiB unpacked, the limit "
            "for one file. Split it, and give all the parts."
        )


@contextmanager
def _unpacked(path: PathLike, name: str) -> Iterator[IO[bytes]]:
    """Yield the file's bytes, gunzipped if need be, as a stream that can be rewound."""
    try:
        with open(path, "rb") as file:
            stream: IO[bytes] = file
            if not file.seekable():  # a pipe can be read only once
                stream = io.BytesIO(file.read(limits.MAX_UNPACKED_BYTES + 1))
            check_size(stream.seek(0, io.SEEK_END), name)
            is_gzipped = _first_bytes(stream).startswith(GZIP_MAGIC)
            yield _gunzipped(stream, name) if is_gzipped else stream
    except OSError as error:
        raise UserError(f"{name}: cannot be read: {error.strerror or error}") from None
    except (EOFError, zlib.error) as error:
        raise UserError(f"{name}: the gzip data is cut short or damaged: {error}") from None


def _gunzipped(packed: IO[bytes], name: str) -> IO[bytes]:
    """Measure the unpacked size first, so that a gzip bomb is refused before it takes memory."""
    stream = cast("IO[bytes]", gzip.GzipFile(fileobj=packed))
    while stream.read(_BLOCK):
        size = stream.tell()
        check_size(size, name)
        if size > max(limits.GZIP_RATIO_APPLIES_FROM_BYTES, packed.tell() * limits.MAX_GZIP_RATIO):
            raise UserError(
                f"{name}: unpacks to more than {limits.MAX_GZIP_RATIO} times its size, the limit "
                "for gzip. If you trust the file, unpack it first."
            )
    return stream


def _first_bytes(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(256)
    stream.seek(0)
    return head


def _check_encoding_name(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(
            f"--encoding {encoding}: no such text encoding. Try gb18030, big5 or cp1252."
        ) from None


def _advice(flag: str | None) -> str:
    if flag:
        return (
            f"Or check --encoding {flag}, which applies to every file without a byte-order mark. "
            "What Windows saves as Big5 is cp950."
        )
    return (
        "If the whole file is in another encoding, name it: --encoding gb18030 for simplified "
        "Chinese, --encoding big5 for traditional, --encoding cp1252 for Western text."
    )


def _describe(error: UnicodeError, stream: IO[bytes], encoding: str, advice: str) -> str:
    """Name the line of a decoding error, whose bytes are the last read from the stream."""
    good_bytes, reason = 0, ""
    if isinstance(error, UnicodeDecodeError):
        good_bytes, reason = stream.tell() - len(error.object) + error.start, error.reason
    stream.seek(0)
    line = 1 + stream.read(good_bytes).decode(encoding, "replace").count("\n")
    if reason in _CUT_SHORT:
        return f"line {line}: the file is cut short, in the middle of a {encoding} character"
    return f"line {line}: not valid {encoding}. {advice}"
