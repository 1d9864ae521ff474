"""What reaches the terminal, and the exit code. Rank 0 speaks; the others only when they fail."""

from __future__ import annotations

import io
import logging
import signal
import sys
import time
from typing import Callable, Sequence

from mrc import machine
from mrc.runs.failure import note_failure
from mrc_base.errors import Diverged, Interrupted, RankLost, UserError
from mrc_base.log import Backlog, Wording, log

_SECONDS_FOR_RANK_0_TO_SPEAK = 3


class _BesideBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm  # slow to import, and --help logs nothing

        tqdm.write(self.format(record), file=sys.stderr)


def start_logging() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # no locale may make Chinese an error
            stream.reconfigure(errors="backslashreplace")
    console = _BesideBars()
    console.setFormatter(Wording())
    log.handlers, log.propagate = [console, Backlog()], False
    log.setLevel(logging.INFO if machine.launch().rank == 0 else logging.ERROR)
    logging.raiseExceptions = False  # a full disk must not bury its own message in tracebacks


def show(result: str) -> None:
    if machine.launch().rank == 0:
        print(result, flush=True)


def exit_code_of(command: Callable[[list[str]], int], words: Sequence[str]) -> int:
    try:
        return command(list(words))
    except UserError as error:
        return _fail(str(error), 2)
    except Diverged as error:
        return _fail(f"{error}\nThe checkpoints and best model from before it are kept.", 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}. What was saved before is whole.", 1)
    except RankLost:
        cause = f"rank {machine.launch().rank} stops because another rank did."
        note_failure(cause)
        log.error(f"{cause} {_how_to_go_on(words)}")
        return 1
    except (Interrupted, KeyboardInterrupt) as error:
        number = error.signal_number if isinstance(error, Interrupted) else signal.SIGINT
        log.info(f"Stopped by {signal.Signals(number).name}. {_how_to_go_on(words)}")
        return 128 + number
    except Exception as error:
        note_failure(f"{type(error).__name__}: {error}")
        raise


def _how_to_go_on(words: Sequence[str]) -> str:
    given = {word[2:].partition("=")[0].replace("-", "_") for word in words if word[:2] == "--"}
    rewinding = " and ".join(f"--{name}" for name in ("overwrite", "resume_step") if name in given)
    return f"Run the same command again{rewinding and f', without {rewinding},'} to resume."


def _fail(message: str, code: int) -> int:
    note_failure(message)
    rank = machine.launch().rank
    if rank > 0:
        # If all ranks fail alike, the launcher ends this one before it repeats rank 0's words.
        time.sleep(_SECONDS_FOR_RANK_0_TO_SPEAK)
        message = f"rank {rank}: {message}"
    log.error(message)
    return code
