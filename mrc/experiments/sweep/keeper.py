"""A script that runs a command for as long as its own standard input stays open.

The sweep holds the other end of that pipe, and the system closes it however the sweep dies.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Sequence

SECONDS_TO_SAVE = 30


def keep(cores: Sequence[int], command: Sequence[str]) -> int:
    if cores:
        os.sched_setaffinity(0, cores)
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())

    def end_with_the_sweep() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(SECONDS_TO_SAVE)
        child.kill()

    threading.Thread(target=end_with_the_sweep, daemon=True).start()
    code = child.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(keep([int(core) for core in sys.argv[1].split()], sys.argv[2:]))
