"""A program that reads the lines of PDFs: a request in JSON on each line in, a reply on each out.

It is a process of its own, since a small PDF can crash PDFium, hang it, or unpack to gigabytes.
It imports nothing of ours, so that it starts quickly.
"""

from __future__ import annotations

import json
import math
import os
import re
import resource
import signal
import sys
from contextlib import closing, suppress
from ctypes import c_double
from typing import Any, Sequence

# PDFium puts one of these two for a hyphen that ends a line, and leaves out the line end.
_LINE = re.compile("[^\r\n\x02\ufffe]+[\x02\ufffe]?")
_HYPHENS = str.maketrans("\x02\ufffe", "--")
_EMPTY_STRING_BYTES = 2
_NUMBER = re.compile("[0-9][-−–0-9.,]*[0-9]")


def main() -> None:
    import pypdfium2

    max_pages, max_seconds, max_memory = map(json.loads, sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # it is lower already, or the system has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    for request in sys.stdin:
        # Processor time, since the verdict is cached and must not depend on the machine's load.
        signal.setitimer(signal.ITIMER_PROF, max_seconds)
        reply: dict[str, object]
        try:
            path = os.fsencode(json.loads(request))
            with open(path, "rb") as file, closing(pypdfium2.PdfDocument(file)) as pdf:
                reply = _read(pdf) if len(pdf) <= max_pages else {"too_many_pages": len(pdf)}
        except pypdfium2.PdfiumError as error:
            reply = {"error": str(error)}
        except OSError as error:
            reply = {"os_error": [error.errno, error.strerror]}
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(reply), flush=True)


def _read(pdf: Any) -> dict[str, object]:
    pages, without_text, filled = [], [], 0
    for number in range(len(pdf)):
        with closing(pdf[number]) as page:
            pages.append(_lines(page.get_textpage()))
            if not pages[-1] and next(page.get_objects(), None) is not None:
                without_text.append(number + 1)
            filled += _filled_fields(page) if pdf.get_formtype() else 0
    title = ""
    with suppress(UnicodeError):
        title = pdf.get_metadata_value("Title")
    return {"title": title, "pages": pages, "without_text": without_text, "filled": filled}


def _filled_fields(page: Any) -> int:
    """Count the fields of a form that hold text, which is no part of the page's own."""
    from pypdfium2 import raw

    count = 0
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        field = raw.FPDFPage_GetAnnot(page, number)
        if raw.FPDFAnnot_GetValueType(field, b"V") == raw.FPDF_OBJECT_STRING:
            count += raw.FPDFAnnot_GetStringValue(field, b"V", None, 0) > _EMPTY_STRING_BYTES
        raw.FPDFPage_CloseAnnot(field)
    return count


def _lines(page: Any) -> list[tuple[str, float, float, float, float]]:
    """List each line's text, left and right edges, bottom and height."""
    text, starts, done, units = page.get_text_range(errors="replace"), [], 0, 0
    for found in _LINE.finditer(text):
        line = found[0].strip()
        if line:
            start = text.index(line, found.start())
            units += _utf16_length(text[done:start])
            done = start
            starts.append((line, units))
    layout, lines = _Layout(page, starts), []
    for line, start in starts:
        length = _utf16_length(line)
        boxes = [layout.box(start + (length - 1) * n // 4) for n in range(5)]
        # The median, so that a raised letter or a space does not count.
        sized = (
            sorted((box for box in boxes if box[3] > box[1]), key=lambda x: x[3] - x[1]) or boxes
        )
        _, bottom, _, top = sized[len(sized) // 2]
        marked = _with_superscripts(line, start, top - bottom, layout).translate(_HYPHENS)
        lines.append((marked, boxes[0][0], boxes[-1][2], bottom, top - bottom))
    return lines


def _with_superscripts(line: str, start: int, height: float, layout: _Layout) -> str:
    """Mark a raised number that follows another, so that 10^6 does not become 106."""

    def marked(number: re.Match[str]) -> str:
        digits, at = number[0], start + _utf16_length(line[: number.start()])
        last, raised = len(digits) - 1, layout.baseline(at) + height / 6
        if layout.baseline(at + last) <= raised:
            return digits
        cut = next((n for n in range(1, last) if layout.baseline(at + n) > raised), last)
        if layout.baseline(at + cut - 1) > raised - height / 12:  # it climbs, as a chart's label
            return digits
        return f"{digits[:cut]}^{digits[cut:]}"

    return _NUMBER.sub(marked, line)


class _Layout:
    """Where a page's characters lie, by their place in its text, with most of it turned upright."""

    def __init__(self, page: Any, lines: Sequence[tuple[str, int]]) -> None:
        from pypdfium2 import raw

        self._page, self._raw = page, raw
        letters = [0] * 4  # by quarter turns
        for line, start in lines:
            angle = raw.FPDFText_GetCharAngle(page, self._character(start))
            letters[round(angle / (math.pi / 2)) % 4] += len(line)
        self._turn = 1j ** letters.index(max(letters))

    def box(self, at: int) -> tuple[float, float, float, float]:
        left, bottom, right, top = self._page.get_charbox(self._character(at), loose=True)
        a, b = complex(left, bottom) * self._turn, complex(right, top) * self._turn
        return min(a.real, b.real), min(a.imag, b.imag), max(a.real, b.real), max(a.imag, b.imag)

    def baseline(self, at: int) -> float:
        x, y = c_double(), c_double()
        self._raw.FPDFText_GetCharOrigin(self._page, self._character(at), x, y)
        return (complex(x.value, y.value) * self._turn).imag

    def _character(self, at: int) -> int:
        return max(0, self._raw.FPDFText_GetCharIndexFromTextIndex(self._page, at))


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


if __name__ == "__main__":
    main()
