"""Progress bars on stderr."""

from __future__ import annotations

import sys

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 10.0


def progress_bar(label: str, total: int, unit: str, done: int = 0, shown: bool = True) -> tqdm:
    options = {"desc": label, "total": total, "initial": done, "unit": unit, "miniters": 1}
    if sys.stderr.isatty():
        return tqdm(**options, disable=not shown, leave=False, dynamic_ncols=True)
    return _Lines(**options, disable=not shown, leave=False, mininterval=SECONDS_BETWEEN_LINES)


class _Lines(tqdm):
    """A bar for pipes and files, as under horovodrun: it prints a line now and then."""

    def update(self, n: float | None = 1) -> None:
        if super().update(n):
            print(self, file=sys.stderr, flush=True)

    def display(self, *_: object, **__: object) -> None:
        pass

    def clear(self, *_: object, **__: object) -> None:
        pass
