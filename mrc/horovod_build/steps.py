"""Run the programs of a build, with all that they print in one log."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Mapping

from mrc_base.errors import UserError

PIP = (sys.executable, "-m", "pip")
_ERROR_LINE = re.compile(r"error\b|No module named", re.IGNORECASE)


class Steps:
    def __init__(self, log_file: Path) -> None:
        self.log_file = log_file

    def run(
        self, purpose: str, *command: str | Path, variables: Mapping[str, str] | None = None
    ) -> None:
        """Run a command. If it fails, raise "could not `purpose`" with its first error lines."""
        words = [str(word) for word in command]
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("a+b", buffering=0) as output:
            output.write(os.fsencode(f"$ {' '.join(map(shlex.quote, words))}\n"))
            start = output.tell()
            code = subprocess.call(
                words, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            if code == 0:
                return
            output.seek(start)
            lines = output.read().decode("utf-8", "replace").splitlines()
        errors = [line for line in lines if _ERROR_LINE.search(line)][:5] or lines[-5:]
        quoted = "".join(f"\n  {line.strip()[:300]}" for line in errors)
        raise UserError(
            f"could not {purpose} (exit code {code}):{quoted}\nThe whole log is {self.log_file}"
        )

    def pip_install(self, purpose: str, *arguments: str | Path) -> None:
        self.run(purpose, *PIP, "install", "--prefer-binary", *arguments)


def cache_folder() -> Path:
    """Return the folder that scripts/common.sh uses too. MRC_CACHE moves only the features."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute() / "run-mrc"
