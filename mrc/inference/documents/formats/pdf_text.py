"""Read a PDF's text, and find its paragraphs and headings from where its lines lie."""

from __future__ import annotations

import json
import re
import signal
import subprocess
import sys
import unicodedata
from collections import Counter
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Sequence

from evaluate.reading.scorers.cmrc import HAN
from mrc.inference.documents.passages import Content, Passage, TextBuilder
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, name_files
from mrc_base.optional import require_installed

MAX_PAGES, MAX_SECONDS, MAX_MEMORY = 5000, 120, 2 << 30

_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_FILLED_IN = "what is typed into its form is not read. Print it to a new PDF to include that."
_UNSPACED = re.compile(f"[{HAN}\u3000-\u30ff\uff00-\uffef]")
_SENTENCE_END = re.compile(r"[.!?:。！？：][\"'”’)\]」]*\Z")
_BULLET = re.compile("[•◦▪‣●\x7f\uf0a7\uf0b7]\\s*")  # the last are those of Word's symbol fonts
_ITEM = re.compile(r"(?:[-*]|\(?(?:\d{1,2}|[a-z])[.)])\s")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_PAGE_NUMBER = re.compile(r"\W*(?:page )?(\d{1,5})(?: ?(?:of|/) ?\d+)?\W*", re.IGNORECASE)
_NO_TITLE = re.compile(
    r"\W*(?:untitled|anonymous)\b|Microsoft \w+ - |\S+\.[a-z]{3,4}\Z", re.IGNORECASE
)
_LONGEST_HEADING = 200
_LARGER = 1.12  # the least ratio between two sizes of type


class Line(NamedTuple):
    page: int
    text: str
    left: float
    right: float
    bottom: float
    height: float


class PdfReader:
    """Reads PDFs through one other process, which starts when it is needed. Close it after."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, path: str) -> Content:
        reply = self._ask(path)
        if "os_error" in reply:
            raise OSError(*reply["os_error"])
        if "too_many_pages" in reply:
            raise UserError(
                f"has {reply['too_many_pages']:,} pages, and the limit is {MAX_PAGES:,}. Split it."
            )
        if re.search("password|security", reply.get("error", "")):
            raise UserError("is encrypted. Save a copy that opens without a password.")
        if "error" in reply:
            raise UserError("is damaged, or is not a PDF")
        pages = [[Line(n, *line) for line in page] for n, page in enumerate(reply["pages"], 1)]
        scanned = reply["without_text"]
        if scanned and not any(pages):
            raise UserError("is a scan: its pages are pictures with no text. Run OCR on it first.")
        causes = [_FILLED_IN] if reply["filled"] else []
        if scanned:
            causes += [
                f"{len(scanned):,} page(s) are pictures with no text ({name_files(scanned)})"
            ]
        if not any(pages):
            return Content([], causes)
        title = "" if _NO_TITLE.match(reply["title"]) else reply["title"]
        body = _body_height(pages)
        lines = _without_margins(pages, body)
        return Content([_passage(lines, body, title)] if lines else [], causes)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            with suppress(BrokenPipeError):
                self._process.communicate()
            self._process = None

    def _ask(self, path: str) -> JsonObject:
        require_installed("pypdfium2", "reading PDF")
        if self._process is None:
            program = [sys.executable, str(Path(__file__).with_name("pdf_lines.py"))]
            limits = map(str, (MAX_PAGES, MAX_SECONDS, MAX_MEMORY))
            pipe = subprocess.PIPE
            self._process = subprocess.Popen([*program, *limits], stdin=pipe, stdout=pipe)
        process = self._process
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps(path).encode("ascii") + b"\n")
            process.stdin.flush()
        reply = process.stdout.readline()
        if reply.endswith(b"\n"):
            return json.loads(reply)
        status = process.wait()
        self.close()
        if -status in _FROM_OUTSIDE:
            raise ChildProcessError(None, "the PDF reader was killed, perhaps for lack of memory")
        if status == -signal.SIGPROF:
            raise UserError(f"took longer to read than the limit of {MAX_SECONDS} s. Split it.")
        raise UserError(
            f"stopped the PDF reader. It is damaged, or needs over {MAX_MEMORY >> 20:,} MiB."
        )


def _body_height(pages: Sequence[Sequence[Line]]) -> float:
    """Find the size of type that most of the text has."""
    letters: Counter[float] = Counter()
    for line in chain.from_iterable(pages):
        letters[round(line.height, 1)] += len(line.text)
    return letters.most_common(1)[0][0]


def _without_margins(pages: Sequence[Sequence[Line]], body: float) -> list[Line]:
    """Drop page numbers, and the repeats of a running header or footer."""

    def pattern(line: Line) -> tuple[str | int, int]:  # the same on each page that has the line
        number, height = _PAGE_NUMBER.fullmatch(line.text), round(line.bottom / 3)
        if number:
            return int(number[1]) - line.page, height
        return re.sub(rf"\b{line.page}\b", "", line.text, count=1), height

    edges = [{*page[:2], *page[-2:]} for page in pages]
    counts = Counter(key for edge in edges for key in set(map(pattern, edge)))
    seen = set()

    def is_margin(line: Line) -> bool:
        key = pattern(line)
        if isinstance(key[0], int):
            return counts[key] >= max(2, len(pages) / 3)
        # Pages that are laid out alike also repeat headings and sentences, which must stay.
        is_label = line.height <= _LARGER * body and not _SENTENCE_END.search(line.text)
        is_repeat = key in seen and counts[key] >= max(3, len(pages) / 2)
        seen.add(key)
        return is_label and is_repeat

    return [x for page, edge in zip(pages, edges) for x in page if not (x in edge and is_margin(x))]


def _passage(lines: Sequence[Line], body: float, title: str) -> Passage:
    heights = {round(line.height, 1) for line in lines}
    larger = sorted((height for height in heights if height > _LARGER * body), reverse=True)
    builder = TextBuilder()
    pages: dict[int, int] = {}
    for paragraph in _paragraphs(lines, body):
        first = None
        for above, line in zip([None, *paragraph], paragraph):
            text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), line.text)
            text = _BULLET.sub("- ", text, count=1) if _BULLET.match(text) else text
            start = builder.add(text, _gap(above.text, text) if above else "\n\n")
            first = start if first is None else first
            pages.setdefault(line.page, start)
        height = round(paragraph[0].height, 1)
        if height in larger and first is not None and builder.length - first <= _LONGEST_HEADING:
            builder.mark_heading(first, 1 + larger.index(height))
    return builder.passage(title)._replace(pages=[(start, n) for n, start in pages.items()])


def _paragraphs(lines: Sequence[Line], body: float) -> list[list[Line]]:
    pairs = list(zip(lines, lines[1:]))
    steps = sorted(a.bottom - b.bottom for a, b in pairs if a.bottom - b.bottom > body / 2)
    usual_step = min(steps[len(steps) // 4] if steps else body, 2.2 * body)
    widths = sorted(line.right - line.left for line in lines)
    full_width = widths[len(widths) * 3 // 4]
    paragraphs = [[lines[0]]]
    for above, line in pairs:
        small, large = sorted([above.height, line.height])
        is_new = large > _LARGER * max(small, body)
        if above.page == line.page:
            is_new |= above.bottom - line.bottom > 1.2 * usual_step * max(1, small / (body or 1))
        if _SENTENCE_END.search(above.text):
            is_short = above.right - above.left < full_width - 6 * body
            is_new |= is_short or body / 2 < line.left - above.left < 5 * body
        if is_new:
            paragraphs.append([])
        paragraphs[-1].append(line)
    return paragraphs


def _gap(above: str, below: str) -> str:
    """Keep a line end only before an item, or after a hyphen, which is judged by it later."""
    if _ITEM.match(below) or above.endswith(("-", "\u2010", "\xad")):
        return "\n"
    return "" if _UNSPACED.match(above[-1]) and _UNSPACED.match(below) else " "
