"""One warning for each kind of oddity, however many records have it."""

from __future__ import annotations

from typing import Sequence

from mrc_base.log import log

_EXAMPLES = 3


def warn_of(oddity: str, cases: Sequence[str]) -> None:
    if cases:
        more = "; ..." if len(cases) > _EXAMPLES else ""
        log.warning(f"{oddity}: {len(cases):,} ({'; '.join(cases[:_EXAMPLES])}{more})")
