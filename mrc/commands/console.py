"""What reaches the terminal, and the exit code. Rank 0 speaks; the others only when they fail."""

from __future__ import annotations

import errno
import io
import logging
import os
import signal
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, Callable, Sequence, TextIO

from mrc import machine
from mrc.runs.failure import note_failure
from mrc_base.errors import Diverged, Interrupted, RankLost, UserError
from mrc_base.log import Backlog, Wording, log, printable

EXIT_CODE_OF_MISTAKES = 2
_SECONDS_FOR_RANK_0_TO_SPEAK = 3
_REWINDING = ("overwrite", "overwrite_output_dir", "resume_step")
_READER_HAS_LEFT = (errno.EPIPE, errno.EIO)  # a closed pipe, and a terminal that has hung up


class _Forgiving:
    """A stream that drops what it cannot write, so that the work goes on without its console."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or open(os.devnull, "w", errors="ignore")  # noqa: SIM115
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def finish(self) -> None:
        """Python flushes once more as it exits, and would end with code 120 if that failed."""
        self.flush()
        if self.failure:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def _attempt(self, call: Callable[..., object], *arguments: str) -> None:
        try:
            call(*arguments)
        except OSError as error:
            self.failure = error


class _BesideBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm  # slow to import, and --help logs nothing

        tqdm.write(self.format(record), file=sys.stderr)


def run_as_program(command: Callable[[list[str]], int], words: Sequence[str]) -> int:
    """Take over this process's environment and log for `command`, and give its exit code."""
    machine.prepare_for_tensorflow()
    start_logging()
    return exit_code_of(command, words)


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
        print(printable(result), flush=True)


def exit_code_of(command: Callable[[list[str]], int], words: Sequence[str]) -> int:
    out: Any = _Forgiving(sys.stdout)
    err: Any = _Forgiving(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        try:
            code = _run_and_explain(command, words)
        finally:
            out.finish()
        if out.failure and out.failure.errno not in _READER_HAS_LEFT:
            code = code or _fail(f"the work is done, but stdout was lost: {out.failure}", 1)
        err.finish()
    return code


def _run_and_explain(command: Callable[[list[str]], int], words: Sequence[str]) -> int:
    try:
        return command(list(words))
    except UserError as error:
        return _fail(str(error), EXIT_CODE_OF_MISTAKES)
    except Diverged as error:
        return _fail(f"{error}\nThe checkpoints and best model from before it are kept.", 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}. What was saved before is whole.", 1)
    except RankLost as error:
        # If every rank says this, Horovod's own words are the only clue: NCCL's errors come so.
        cause = f"rank {machine.launch().rank} stops because another rank did, or a link broke."
        note_failure(cause)
        log.error(f"{cause} {_how_to_go_on(words)}\nHorovod says: {error}")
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
    verb = words[0] if words and not words[0].startswith("-") else "train"
    if verb not in ("train", "sweep") and "input" not in given:
        return "Run the same command to start again."
    rewinding = " and ".join(f"--{name}" for name in _REWINDING if name in given)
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
