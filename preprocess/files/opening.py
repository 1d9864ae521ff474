"""Open a data file: unpack it, bound its size and decode its text."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import os
import re
import zlib
from contextlib import contextmanager
from typing import IO, Iterator, cast

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.log import log
from preprocess.files import limits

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
_PRIVATE_USE = re.compile("[\ue000-\uf8ff]")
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
        """The text, rewound to its start."""
        self._text.seek(0)
        return self._text

    def head(self) -> str:
        """The start of the text, from its first visible character."""
        text = self.text()
        for block in iter(lambda: text.read(_BLOCK), ""):
            head = block.lstrip(BYTE_ORDER_MARK).lstrip()
            if head:
                return head
        raise UserError(f"{self.name}: the file is empty")


@contextmanager
def open_data(path: PathLike, encoding: str | None = None) -> Iterator[DataFile]:
    """`encoding` is for a file that is not in UTF-8 or UTF-16."""
    name = printable_name(path)
    _check_encoding_name(encoding or "utf-8")
    with _unpacked(path, name) as stream:
        for magic, description in _OTHER_FORMATS.items():
            if _first_bytes(stream).startswith(magic):
                raise UserError(f"{name}: is {description}.")
        encoding = _encoding_of(stream, encoding)
        file = DataFile(name, stream, encoding)
        try:
            # Most Big5 is also valid GB18030, where its punctuation is private-use characters.
            is_legacy_text = not (file.is_parquet or encoding.startswith("utf"))
            if is_legacy_text and _PRIVATE_USE.search(file.head()):
                log.warning(
                    f"{name}: read as {encoding}, it holds private-use characters. "
                    "Is --encoding right? Traditional Chinese usually needs big5."
                )
            yield file
        except UnicodeError as error:
            raise UserError(f"{name}, {_describe(error, stream, encoding)}") from None


def printable_name(path: PathLike) -> str:
    """A name that is not valid in the locale must still print, and be stored in reports."""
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
    """Unpack once and keep nothing, so that a bomb is refused before it takes any memory."""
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


def _encoding_of(stream: IO[bytes], given: str | None) -> str:
    """No encoding is guessed from statistics, which take some short Big5 files for UTF-16."""
    head = _first_bytes(stream)
    found = json.detect_encoding(head)
    # That call knows UTF-16 without a mark only by a first character that is not Chinese.
    if found in ("utf-8", "utf-16-le", "utf-16-be") and head.count(0) >= len("context"):
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    if found != "utf-8" or not given or _is_valid(stream, "utf-8", "surrogatepass"):
        return found
    # What Windows saves as Big5 is cp950, which has a few more characters.
    is_from_windows = codecs.lookup(given).name == "big5" and not _is_valid(stream, given)
    return "cp950" if is_from_windows else given


def _is_valid(stream: IO[bytes], encoding: str, errors: str = "strict") -> bool:
    stream.seek(0)
    try:
        return all(codecs.iterdecode(iter(lambda: stream.read(_BLOCK), b""), encoding, errors))
    except UnicodeError:
        return False


def _is_mostly_utf8(stream: IO[bytes], around: int) -> bool:
    """In any other encoding, few of the bytes beyond ASCII happen to make a UTF-8 character."""
    stream.seek(max(0, around - _BLOCK))
    text = stream.read(2 * _BLOCK).decode("utf-8", "replace")
    broken = text.count("\ufffd")
    return sum(not letter.isascii() for letter in text) > 5 * broken


def _describe(error: UnicodeError, stream: IO[bytes], encoding: str) -> str:
    """The error's bytes are the last that were read from the stream."""
    good_bytes, reason = 0, ""
    if isinstance(error, UnicodeDecodeError):
        good_bytes, reason = stream.tell() - len(error.object) + error.start, error.reason
    stream.seek(0)
    line = 1 + stream.read(good_bytes).decode(encoding, "replace").count("\n")
    if reason in _CUT_SHORT:
        return f"line {line}: the file is cut short, in the middle of a {encoding} character"
    if encoding.startswith("utf-8") and _is_valid(stream, encoding, "surrogatepass"):
        return (
            f"line {line}: holds half of a character, such as an emoji that was cut in two (a "
            "surrogate). Mend or remove the line."
        )
    if encoding.startswith("utf-8") and _is_mostly_utf8(stream, good_bytes):
        return (
            f"line {line}: not valid UTF-8, though the text around it is. Mend or remove the line."
        )
    return (
        f"line {line}: not valid {encoding}. Name the file's encoding: --encoding gb18030 for "
        "simplified Chinese, --encoding big5 for traditional, --encoding cp1252 for Western "
        "text. Or save it as UTF-8."
    )
