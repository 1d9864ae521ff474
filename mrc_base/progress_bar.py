"""Progress bars on stderr."""

from __future__ import annotations

import sys
from typing import Any

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 10.0


def progress_bar(label: str, total: int, unit: str, done: int = 0, shown: bool = True) -> tqdm:
    options = {"desc": label, "total": total, "initial": done, "unit": unit, "miniters": 1}
    if sys.stderr.isatty():
        return tqdm(**options, disable=not shown, leave=False, dynamic_ncols=True)
    return _Lines(**options, disable=not shown, leave=False, mininterval=SECONDS_BETWEEN_LINES)


class _Lines(tqdm):
    """For a pipe or a file, as under horovodrun: a plain line now and then, never redrawn."""

    def update(self, n: float | None = 1) -> None:
        if super().update(n):
            print(self, file=sys.stderr, flush=True)

    def display(self, *_: Any, **__: Any) -> None:
        pass

    def clear(self, *_: Any, **__: Any) -> None:
        pass
