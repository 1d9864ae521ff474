"""Read a Word document's paragraphs, lists, tables and notes, with its tracked changes accepted."""

from __future__ import annotations

import io
import re
import zipfile
from typing import Any, Iterator, Sequence

from mrc.inference.documents.passages import Content, TextBuilder, as_superscript
from mrc_base.errors import UserError
from mrc_base.optional import require

MAX_XML_BYTES = 64 << 20  # unpacked; the parser takes many times as much memory
MAX_PARTS = 20_000

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_UNSEEN = (f"{_W}del", f"{_W}moveFrom", f"{_W}tabs", f"{_W}rt", _FALLBACK)
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_CHARACTERS = {
    **{f"{_W}tab": " ", f"{_W}br": "\n", f"{_W}cr": "\n"},
    **{f"{_W}noBreakHyphen": "-", f"{_W}t": "", f"{_MATH}t": ""},
    f"{_W}sym": "\ufffd",  # a place in a font, and no character. Without it, 5 µg would be 5 g.
}
_HEADING_STYLE = re.compile(r"heading (\d)|title", re.IGNORECASE)
_BODY_TEXT_LEVEL = "9"
_MOST_BASES = 10  # that a style inherits through


def read_word(path: str) -> Content:
    docx = require("docx", "reading Word files")
    with open(path, "rb") as file:
        if file.read(len(_COMPOUND_FILE)) == _COMPOUND_FILE:
            raise UserError("needs a password, or is an old .doc. Save it as .docx without one.")
    try:
        document = docx.Document(_without_media(path))
        levels = dict(_heading_levels(document.styles.element))
        body = document.element.body
        notes = list(map(docx.oxml.parse_xml, _notes(document)))
        title = document.core_properties.title
    except (UserError, MemoryError):
        raise
    except Exception:  # those of zipfile, zlib, lxml and python-docx share no base class
        raise UserError(
            "is damaged, is not a Word document, or is in the Strict Open XML format. "
            "Open it in Word, and save it as a Word Document."
        ) from None
    for root in (body, *notes):
        for unseen in list(root.iter(*_UNSEEN)):
            unseen.clear()
    _place_notes(body, notes)
    _replace_formulas(body)
    unread = sum(not _is_withdrawn(each.getparent()) for each in body.iter(f"{_W}sym"))
    omissions = [f"{unread:,} formula(s) or symbol(s) cannot be read as text"] if unread else []
    builder = TextBuilder()
    _write(body, levels, builder)
    return Content([builder.passage("" if title == "Word Document" else title)], omissions)


def _without_media(path: str) -> io.BytesIO:
    """Copy the archive's XML within the limit, since python-docx would unpack all of it."""
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as smaller:
        parts = archive.infolist()
        sizes = [x.file_size * x.filename.lower().endswith((".xml", ".rels")) for x in parts]
        if sum(sizes) > MAX_XML_BYTES or len(parts) > MAX_PARTS:
            raise UserError(
                f"unpacks to more than the limit of {MAX_XML_BYTES >> 20} MiB of XML or "
                f"{MAX_PARTS:,} parts. Split it."
            )
        for part, size in zip(parts, sizes):
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("Word does not compress in this way")  # nor can it be bounded
            with archive.open(part) as stream:  # the stated size may be false
                smaller.writestr(part.filename, stream.read(size))
    return copy


def _notes(document: Any) -> Iterator[bytes]:
    for link in document.part.rels.values():
        if link.reltype.endswith(("/footnotes", "/endnotes")) and not link.is_external:
            yield link.target_part.blob


def _place_notes(body: Any, parts: Sequence[Any]) -> None:
    """Move each note below the paragraph or table that cites it, and so under its heading."""
    notes = {(f"{x.tag}Reference", x.get(f"{_W}id")): x for part in parts for x in part}
    for mark in reversed(list(body.iter(f"{_W}footnoteReference", f"{_W}endnoteReference"))):
        note = notes.get((mark.tag, mark.get(f"{_W}id")))
        citing = list(mark.iterancestors(f"{_W}p", f"{_W}tbl"))
        if note is not None and citing:
            citing[-1].addnext(note)


def _replace_formulas(body: Any) -> None:
    """Put a symbol for each formula that is not plain text, since a half would be read as 12."""
    for formula in list(body.iter(f"{_MATH}oMath")):
        if any(x.tag.startswith(_MATH) and x.tag != f"{_MATH}r" for x in formula):
            formula[:] = [formula.makeelement(f"{_W}sym")]


def _heading_levels(styles: Any) -> Iterator[tuple[str, int]]:
    """Give each style's level by its id, which is translated where its name is not."""
    by_id = {style.get(f"{_W}styleId"): style for style in styles.iter(f"{_W}style")}
    for key, style in by_id.items():
        named = _HEADING_STYLE.fullmatch(_value(style, "name") or "")
        for _ in range(_MOST_BASES):
            if _value(style, "pPr", "outlineLvl") is None:
                style = by_id.get(_value(style, "basedOn"), style)
        yield key, 1 + int(named[1] or 0) if named else _outline_level(style)


def _outline_level(element: Any) -> int:
    level = _value(element, "pPr", "outlineLvl") or _BODY_TEXT_LEVEL
    return int(level) + 2 if level.isdecimal() and level != _BODY_TEXT_LEVEL else 0


def _value(element: Any, *path: str) -> str | None:
    found = element.find("/".join(_W + name for name in path))
    return None if found is None else found.get(f"{_W}val")


def _is_withdrawn(run: Any) -> bool:
    """Whether a run of text is hidden or struck through."""
    marks = (run.find(f"{_W}rPr/{_W}{name}") for name in ("vanish", "strike", "dstrike"))
    return any(x is not None and x.get(f"{_W}val") not in ("0", "false", "off") for x in marks)


def _text_of(paragraph: Any) -> str:
    parts, was_raised = [""], False
    for each in paragraph.iter(*_CHARACTERS):
        run, text = each.getparent(), _CHARACTERS[each.tag] or each.text
        if text and next(each.iterancestors(f"{_W}p")) is paragraph and not _is_withdrawn(run):
            is_raised = _value(run, "rPr", "vertAlign") == "superscript"
            parts.append(as_superscript(text, parts[-1]) if is_raised and not was_raised else text)
            was_raised = is_raised
    return "".join(parts).strip()


def _write(root: Any, levels: dict[str, int], builder: TextBuilder) -> None:
    """Walk the XML, since python-docx's paragraphs lack insertions, controls and text boxes."""
    last_row = None
    for paragraph in root.iter(f"{_W}p"):
        text = _text_of(paragraph)
        if not text:
            continue
        style = _value(paragraph, "pPr", "pStyle") or ""
        row = next(paragraph.iterancestors(f"{_W}tr"), None)
        level = levels.get(style) or _outline_level(paragraph)
        numbering = _value(paragraph, "pPr", "numPr", "numId")
        if level:
            builder.add(text, level=level)
        elif row is not None:
            within = TextBuilder.CELL_GAP if row is last_row else "\n"
            builder.add(text, "\n\n" if last_row is None else within)
        elif numbering not in (None, "0") or style.startswith(("ListBullet", "ListNumber")):
            builder.add(f"- {text}", "\n")
        else:
            builder.add(text)
        last_row = row
