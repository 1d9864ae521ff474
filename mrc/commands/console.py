"""Terminal output and exit codes. Rank 0 prints; the other ranks do only when they fail."""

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
from mrc.runs.files import record_failure
from mrc_base.errors import Diverged, Interrupted, RankLost, UserError
from mrc_base.log import Backlog, Wording, log, printable
from preprocess.files.read_once import reading_once

EXIT_CODE_OF_USER_ERRORS = 2
_SECONDS_FOR_RANK_0_TO_REPORT = 3
_REWINDING = ("overwrite", "overwrite_output_dir", "resume_step")
_READER_HAS_LEFT = (errno.EPIPE, errno.EIO)  # a closed pipe, and a terminal that has hung up


class _BestEffortStream:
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
        """Flush, and discard later output: Python exits with 120 if its own last flush fails."""
        self.flush()
        if self.failure:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def _attempt(self, call: Callable[..., object], *arguments: str) -> None:
        try:
            call(*arguments)
        except OSError as error:
            self.failure = error


class _TqdmHandler(logging.Handler):
    """Prints log records without breaking a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm  # slow to import, and --help logs nothing

        tqdm.write(self.format(record), file=sys.stderr)


def run_as_program(command: Callable[[list[str]], int], words: Sequence[str]) -> int:
    """Set up this process's environment and log, run `command`, and return its exit code."""
    machine.prepare_for_tensorflow()
    start_logging()
    return exit_code_of(command, words)


def start_logging() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # no locale may make Chinese an error
            stream.reconfigure(errors="backslashreplace")
    console = _TqdmHandler()
    console.setFormatter(Wording())
    log.handlers, log.propagate = [console, Backlog()], False
    # Any rank may build a cache entry, which must store its warnings for rank 0 to show.
    log.setLevel(logging.INFO)
    if machine.launch().rank > 0:
        console.addFilter(lambda x: x.levelno >= logging.ERROR or hasattr(x, "every_rank"))
    logging.raiseExceptions = False  # a full disk must not bury its own message in tracebacks


def show(result: str) -> None:
    """Print a result to stdout, on rank 0 only."""
    if machine.launch().rank == 0:
        print(printable(result), flush=True)


def exit_code_of(command: Callable[[list[str]], int], words: Sequence[str]) -> int:
    out: Any = _BestEffortStream(sys.stdout)
    err: Any = _BestEffortStream(sys.stderr)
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
        with reading_once():
            return command(list(words))
    except UserError as error:
        return _fail(str(error), EXIT_CODE_OF_USER_ERRORS)
    except Diverged as error:
        return _fail(f"{error}\nThe checkpoints and best model from before it are kept.", 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}. What was saved before is intact.", 1)
    except RankLost as error:
        # If every rank says this, Horovod's own words are the only clue: NCCL's errors come so.
        cause = f"rank {machine.launch().rank} stops because another rank did, or a link broke."
        record_failure(cause)
        log.error(f"{cause} {_resume_hint(words)}\nHorovod says: {error}")
        return 1
    except (Interrupted, KeyboardInterrupt) as error:
        number = error.signal_number if isinstance(error, Interrupted) else signal.SIGINT
        log.info(f"Stopped by {signal.Signals(number).name}. {_resume_hint(words)}")
        return 128 + number
    except Exception as error:
        record_failure(f"{type(error).__name__}: {error}")
        raise


def _resume_hint(words: Sequence[str]) -> str:
    given = {word[2:].partition("=")[0].replace("-", "_") for word in words if word[:2] == "--"}
    subcommand = words[0] if words and not words[0].startswith("-") else "train"
    if subcommand not in ("train", "sweep") and "input" not in given:
        return "Run the same command to start again."
    rewinding = " and ".join(f"--{name}" for name in _REWINDING if name in given)
    return f"Run the same command again{rewinding and f', without {rewinding},'} to resume."


def _fail(message: str, code: int) -> int:
    record_failure(message)
    rank = machine.launch().rank
    if rank > 0:
        # If all ranks fail alike, the launcher ends this one before it repeats rank 0's words.
        time.sleep(_SECONDS_FOR_RANK_0_TO_REPORT)
        message = f"rank {rank}: {message}"
    log.error(message)
    return code
