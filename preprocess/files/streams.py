"""Open a data file: unpack it, bound its size and find its encoding."""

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
from mrc_base.log import log
from preprocess.files import limits

BYTE_ORDER_MARK = "\ufeff"
GZIP_MAGIC = b"\x1f\x8b"

_BLOCK = 1 << 16
_MARKS = {  # UTF-32 comes first, since its little-endian mark begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"BZh9": "packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard. Unpack it, or use gzip",
    GZIP_MAGIC: "gzipped twice. Unpack it once",
}
_PRIVATE_USE = re.compile("[\ue000-\uf8ff]")


def printable_name(path: PathLike) -> str:
    """A name that is not valid in the locale must still print, and be stored in reports."""
    return os.fspath(path).encode("utf-8", "backslashreplace").decode("utf-8")


@contextmanager
def open_unpacked(path: PathLike, name: str) -> Iterator[IO[bytes]]:
    """Yield the file's bytes, gunzipped if need be, as a stream that can be rewound."""
    try:
        with open(path, "rb") as file:
            stream = file if file.seekable() else _buffered_pipe(file)
            check_size(stream.seek(0, io.SEEK_END), name)
            if first_bytes(stream, len(GZIP_MAGIC)) == GZIP_MAGIC:
                stream = _gunzipped(stream, name)
            yield stream
    except OSError as error:
        raise UserError(f"{name}: cannot be read: {error.strerror or error}") from None
    except (EOFError, zlib.error) as error:
        raise UserError(f"{name}: the gzip data is cut short or damaged: {error}") from None


def check_size(unpacked_bytes: int, name: str) -> None:
    if unpacked_bytes > limits.MAX_UNPACKED_BYTES:
        raise UserError(
            f"{name}: holds more than {limits.MAX_UNPACKED_BYTES >> 20} MiB unpacked, the limit "
            "for one file. Split it, and give all the parts."
        )


def first_bytes(stream: IO[bytes], count: int) -> bytes:
    stream.seek(0)
    head = stream.read(count)
    stream.seek(0)
    return head


def check_encoding_name(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(
            f"--encoding {encoding}: no such text encoding. Try gb18030, big5 or cp1252."
        ) from None


def open_text(stream: IO[bytes], name: str, encoding: str | None) -> IO[str]:
    """Line ends are left as they are, because answer offsets may count them."""
    head = first_bytes(stream, 256)
    for magic, description in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise UserError(f"{name}: is {description}.")
    chosen = _first_that_decodes(stream, _candidate_encodings(head, encoding), name)
    text = io.TextIOWrapper(stream, chosen, newline="")
    # Most Big5 is also valid GB18030, in which its punctuation becomes private-use characters.
    if not chosen.startswith("utf") and _PRIVATE_USE.search(text_head(text)):
        log.warning(
            f"{name}: read as {chosen}, it holds private-use characters. Is --encoding right? "
            "Traditional Chinese usually needs big5."
        )
    return text


def text_head(text: IO[str]) -> str:
    """The start of the text, from its first visible character. Leaves the stream rewound."""
    text.seek(0)
    blocks = (
        block.lstrip(BYTE_ORDER_MARK).lstrip() for block in iter(lambda: text.read(_BLOCK), "")
    )
    head = next(filter(None, blocks), "")
    text.seek(0)
    return head


def _buffered_pipe(pipe: IO[bytes]) -> IO[bytes]:
    return io.BytesIO(pipe.read(limits.MAX_UNPACKED_BYTES + 1))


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


def _candidate_encodings(head: bytes, given: str | None) -> list[str]:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return [encoding]
    # Without a mark, UTF-16 shows in the zero bytes of the field names that open every layout.
    if head.count(0) >= len("context"):
        return ["utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"]
    if not given:
        return ["utf-8"]
    # Other encodings are next to never valid UTF-8, while UTF-8 often is valid GB18030.
    # What Windows saves as Big5 is cp950, which has a few more characters.
    return ["utf-8", given, "cp950"] if codecs.lookup(given).name == "big5" else ["utf-8", given]


def _first_that_decodes(stream: IO[bytes], encodings: list[str], name: str) -> str:
    for encoding in encodings:
        fault = _decoding_fault(stream, encoding)
        if not fault:
            return encoding
    raise UserError(f"{name}, {fault}")


def _decoding_fault(stream: IO[bytes], encoding: str) -> str | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    stream.seek(0)
    try:
        for block in iter(lambda: stream.read(_BLOCK), b""):
            line += decoder.decode(block).count("\n")
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(encoding, "replace").count("\n")
        return (
            f"line {line}: not valid {encoding}. Name the file's encoding: --encoding gb18030 for "
            "simplified Chinese, --encoding big5 for traditional, --encoding cp1252 for Western "
            "text. Or save it as UTF-8."
        )
    try:
        decoder.decode(b"", True)
    except UnicodeError:
        return f"line {line}: the file is cut short, in the middle of a {encoding} character"
    return None
