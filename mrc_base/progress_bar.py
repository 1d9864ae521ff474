"""Progress bars on stderr."""

from __future__ import annotations

import sys

from tqdm import tqdm


def progress_bar(label: str, total: int, unit: str, done: int = 0, shown: bool = True) -> tqdm:
    """A bar that leaves no trace. In a pipe or a file, as under horovodrun, it is drawn seldom."""
    live = sys.stderr.isatty()
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        disable=not shown,
        leave=False,
        dynamic_ncols=live,
        mininterval=0.2 if live else 5.0,
        miniters=1,
    )
