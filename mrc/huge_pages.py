"""Have malloc ask for huge pages. Each large tensor is new memory, and small pages fault slowly."""

from __future__ import annotations

import os
import sys
from typing import Mapping

_TUNABLE = "glibc.malloc.hugetlb"
_PROGRAMS = ("run_mrc.py", "run-mrc")


def with_huge_pages(environment: Mapping[str, str]) -> dict[str, str]:
    """Add the tunable to an environment, unless the user has set it."""
    own = environment.get("GLIBC_TUNABLES", "")
    tunables = own if _TUNABLE in own else f"{own}:{_TUNABLE}=1".lstrip(":")
    return {**environment, "GLIBC_TUNABLES": tunables}


def restart_with_huge_pages() -> None:
    """Restart this process in place, since glibc reads its tunables only at the start.

    It does nothing if another program runs ours, such as a debugger or a notebook.
    """
    command, environment = getattr(sys, "orig_argv", []), with_huge_pages(os.environ)
    is_ours = command[1:] == sys.argv and os.path.basename(sys.argv[0]) in _PROGRAMS
    if is_ours and sys.platform == "linux" and environment != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.argv], environment)
