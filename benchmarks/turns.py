"""Contenders live in processes of their own and work by turns, so that all meet the same noise."""

from __future__ import annotations

import os
import pickle
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Callable, Iterator, Mapping, NamedTuple

from benchmarks.gpu.standalone import timed_turn
from mrc import machine
from mrc.huge_pages import with_huge_pages


class Contender(NamedTuple):
    """`generator` is "module:function". Each time it is resumed it works, and yields how much."""

    generator: str
    arguments: Mapping[str, object]
    pinned_ranks: int | None = None  # so many Horovod ranks, each held to one CPU core
    python: str = sys.executable  # another, for a peer that needs an environment of its own


class Standing(NamedTuple):
    rates: dict[str, float]  # the median of each amount that was yielded, a second
    seconds: float  # of the median turn
    peak_megabytes: float


def by_turns(
    contenders: Mapping[str, Contender], rounds: int, warm_up_together: bool = True
) -> dict[str, Standing]:
    """Time `rounds` turns of each, after one that warms it up. List all of them on stderr.

    On a GPU they must not `warm_up_together`, since they time kernels then to choose among them.
    """
    with ExitStack() as stack:
        take_turn = {name: stack.enter_context(_started(each)) for name, each in contenders.items()}
        with ThreadPoolExecutor(machine.usable_cores() if warm_up_together else 1) as pool:
            list(pool.map(lambda take: take(), take_turn.values()))
        turns = [{name: take() for name, take in take_turn.items()} for _ in range(rounds)]
    for name in contenders:
        seconds = ", ".join(f"{turn[name].seconds:.2f} s" for turn in turns)
        print(f"{name}: {seconds or 'warmed up'}", file=sys.stderr)
    return {name: _standing([turn[name] for turn in turns]) for name in contenders if turns}


class _Turn(NamedTuple):
    amounts: dict[str, float]
    seconds: float
    peak_megabytes: float
    pid: int


def _standing(turns: list[_Turn]) -> Standing:
    rates = {
        name: statistics.median(turn.amounts[name] / turn.seconds for turn in turns)
        for name in turns[0].amounts
    }
    seconds = statistics.median(turn.seconds for turn in turns)
    return Standing(rates, seconds, turns[-1].peak_megabytes)


@contextmanager
def _started(contender: Contender) -> Iterator[Callable[[], _Turn]]:
    """Between its turns a contender is stopped, so that not even a polling thread of it runs."""
    ranks, is_ours = contender.pinned_ranks or 1, contender.generator.startswith("benchmarks.ours")
    launcher = [str(Path(sys.executable).with_name("horovodrun")), "-np", str(ranks)]
    with tempfile.TemporaryDirectory() as name, open(Path(name, "log"), "w") as log:
        folder = Path(name)
        pids: list[int] = []
        (folder / "contender").write_bytes(pickle.dumps(tuple(contender)))
        process = None

        def take_turn() -> _Turn:
            nonlocal process
            process = process or subprocess.Popen(
                [*(launcher if ranks > 1 else []), contender.python, "-m", __name__, name],
                stdout=log,
                stderr=log,
                env=with_huge_pages(os.environ) if is_ours else None,  # as the command line does
            )
            _send(pids, signal.SIGCONT)
            reports = [folder / f"turn_{rank}" for rank in range(ranks)]
            while not all(report.exists() for report in reports):
                if process.poll() is not None:
                    raise SystemExit(f"{contender.generator} failed:\n{Path(log.name).read_text()}")
                time.sleep(0.05)
            turns = [_Turn(*pickle.loads(report.read_bytes())) for report in reports]
            pids[:] = [turn.pid for turn in turns]
            for report in reports:
                report.unlink()
            return max(turns, key=lambda turn: turn.seconds)

        try:
            yield take_turn
        finally:
            _send(pids, signal.SIGKILL)
            if process:
                process.terminate()
                process.wait()


def _send(pids: list[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _contend(folder: Path) -> None:
    contender = Contender(*pickle.loads((folder / "contender").read_bytes()))
    rank = machine.launch().rank
    if contender.pinned_ranks:
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
        os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[rank]])
    machine.prepare_for_tensorflow()
    module, function = contender.generator.split(":")
    work = getattr(import_module(module), function)(**contender.arguments)
    while True:
        amounts, seconds = timed_turn(work)
        # Not getrusage, whose peak may be that of the parent.
        megabytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        draft = folder / f"draft_{rank}"
        draft.write_bytes(pickle.dumps((amounts, seconds, megabytes, os.getpid())))
        draft.rename(folder / f"turn_{rank}")
        os.kill(os.getpid(), signal.SIGSTOP)


if __name__ == "__main__":
    _contend(Path(sys.argv[1]))
