"""Start `train` so that it cannot outlive the sweep."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping, Sequence

from mrc.experiments.sweep import keeper
from mrc.plugins.loading import loaded_plugins
from mrc_base.errors import UserError

# This very copy of run-mrc, installed or not, whatever packages the working folder holds.
_MAIN = "import sys; sys.path[0] = sys.argv.pop(1); from mrc.commands import main; sys.exit(main())"


class TetheredProcess:
    """A command that keeper.py ends when this process ends. `options` go to Popen."""

    def __init__(self, command: Sequence[str], cores: Sequence[int] = (), **options: Any) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", keeper.__file__, " ".join(map(str, cores)), *command],
            stdin=subprocess.PIPE,
            start_new_session=True,  # what kills the sweep's group must leave the keeper to tidy up
            **options,
        )

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def stop(self) -> None:
        """Ask the command to save and end. This does not wait."""
        assert self._process.stdin
        self._process.stdin.close()

    def wait(self) -> int:
        code = self._process.wait()
        self.stop()
        if code < 0:  # the keeper itself was killed
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        return code if code >= 0 else 128 - code


class Launcher:
    def __init__(self, ranks: int, environment: Mapping[str, str]) -> None:
        self._environment = environment
        # Where it can, horovodrun would take MPI, which listens on every interface.
        self._prefix = [_horovodrun(), "--gloo", "-np", str(ranks)] if ranks > 1 else []

    def train(
        self,
        flags: Sequence[object],
        cores: Sequence[int] = (),
        variables: Mapping[str, str] | None = None,
        **options: Any,
    ) -> TetheredProcess:
        root = Path(__file__).resolve().parents[3]
        command = [*self._prefix, sys.executable, "-c", _MAIN, root, "train", *flags]
        if loaded_plugins():  # a trial's settings file may not name code to run
            command += ["--plugins", *loaded_plugins()]
        environment = {**self._environment, **(variables or {})}
        return TetheredProcess([str(word) for word in command], cores, env=environment, **options)


def _horovodrun() -> str:
    beside_python = shutil.which("horovodrun", path=os.path.dirname(sys.executable))
    found = beside_python or shutil.which("horovodrun")
    if not found:
        raise UserError("--np needs horovodrun, which is not installed. See `run-mrc doctor`.")
    return found
