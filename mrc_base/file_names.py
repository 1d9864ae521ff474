"""Name files in a message, which stays short however many there are."""

from __future__ import annotations

from typing import Sequence

from mrc_base.files import PathLike


def name_files(paths: Sequence[PathLike], most: int = 3) -> str:
    """The first `most` of them, and a count of the rest."""
    names = ", ".join(map(str, paths[:most]))
    return f"{names} and {len(paths) - most:,} more" if len(paths) > most else names
