"""How prediction files are spelt. Each is a JSON object with an entry for each example."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from mrc_base.files import write_json


def write_predictions(folder: Path, files: Mapping[str, Any], prefix: str = "") -> None:
    for name, content in files.items():
        write_json(folder / f"{prefix}{name}", content, _indent(name))


def join_predictions(parts: Sequence[Path], whole: Path) -> None:
    """The very bytes of one file with all the parts' entries, with one part in memory at a time."""
    comma, end = (b",", b"\n}\n") if _indent(whole.name) else (b", ", b"}\n")
    with whole.open("wb") as file:
        lead = b"{"
        for part in parts:
            entries = part.read_bytes()[1 : -len(end)]
            if entries:
                file.write(lead + entries)
                lead = comma
        file.write(end if lead == comma else b"{}\n")


def _indent(name: str) -> int | None:
    """Indenting makes json slow, and only the answers themselves are for reading."""
    return 2 if name == "predictions.json" else None
