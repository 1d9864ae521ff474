"""A program that reads the lines of PDFs: a request in JSON on each line in, a reply on each out.

It is a process of its own, since a small PDF can crash PDFium, hang it, or unpack to gigabytes.
It imports nothing of ours, so that it starts quickly.
"""

from __future__ import annotations

import json
import os
import re
import resource
import signal
import sys
from contextlib import closing, suppress
from typing import Any

# PDFium puts one of these two for a hyphen that ends a line, and leaves out the line end.
_LINE = re.compile("[^\r\n\x02\ufffe]+[\x02\ufffe]?")
_HYPHENS = str.maketrans("\x02\ufffe", "--")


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
    pages, without_text = [], []
    for number in range(len(pdf)):
        with closing(pdf[number]) as page:
            pages.append(_lines(page.get_textpage()))
            if not pages[-1] and next(page.get_objects(), None) is not None:
                without_text.append(number + 1)
    title = ""
    with suppress(UnicodeError):
        title = pdf.get_metadata_value("Title")
    return {"title": title, "pages": pages, "without_text": without_text}


def _lines(page: Any) -> list[tuple[str, float, float, float, float]]:
    """List each line's text, left and right edges, bottom and height."""
    from pypdfium2.raw import FPDFText_GetCharIndexFromTextIndex as character_at

    text, lines, done, units = page.get_text_range(errors="replace"), [], 0, 0
    for found in _LINE.finditer(text):
        line = found[0].strip()
        if not line:
            continue
        start = text.index(line, found.start())
        units += _utf16_length(text[done:start])
        done, length = start, _utf16_length(line)
        places = [units + (length - 1) * n // 4 for n in range(5)]
        boxes = [page.get_charbox(max(0, character_at(page, at)), loose=True) for at in places]
        # The median, so that a raised letter or a space does not count.
        sized = (
            sorted((box for box in boxes if box[3] > box[1]), key=lambda x: x[3] - x[1]) or boxes
        )
        _, bottom, _, top = sized[len(sized) // 2]
        lines.append((line.translate(_HYPHENS), boxes[0][0], boxes[-1][2], bottom, top - bottom))
    return lines


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


if __name__ == "__main__":
    main()
