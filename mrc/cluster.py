"""Communication between ranks. Only this module imports Horovod, and only for several ranks."""

from __future__ import annotations

import inspect
import logging
import os
import pickle
import threading
from contextlib import contextmanager
from types import ModuleType
from typing import Callable, Iterator, Mapping, Sequence, TypeVar, cast

import numpy as np
import tensorflow.compat.v1 as tf

from mrc import machine
from mrc.devices import sessions
from mrc.devices.choice import choose
from mrc.devices.view import look
from mrc.settings import Settings
from mrc_base.errors import RankLost, UserError
from mrc_base.log import log

T = TypeVar("T")

SECONDS_OF_SILENT_WAITING = 60.0


class Cluster:
    """This process among its ranks. Every rank must make the same calls in the same order."""

    def __init__(self, settings: Settings | None = None) -> None:
        """Join the other ranks, and take the device and the threads that `settings` ask for."""
        settings = settings or Settings()
        tf.logging.set_verbosity(tf.logging.ERROR)
        hvd = _join(settings)
        self.hvd = hvd
        self.rank: int = hvd.rank() if hvd else 0
        self.size: int = hvd.size() if hvd else 1
        self.is_chief = self.rank == 0
        self.threads = settings.threads or machine.threads_per_rank(hvd.local_size() if hvd else 1)
        if hvd:
            # A graph of its own, since the training graph is finalised.
            with tf.Graph().as_default(), tf.device("/cpu:0"):
                self._message = tf.placeholder(tf.uint8, [None], name="message")
                self._sizes = hvd.allgather(tf.shape(self._message), name="message_sizes")
                self._messages = hvd.allgather(self._message, name="messages")
                self._session = tf.Session(config=sessions.session_config(self.threads))

        choice = choose(self.gather(look()), settings, nccl=bool(hvd and hvd.nccl_built()))
        self.gpu, self._fallbacks = choice.gpus[self.rank], choice.fallbacks
        sessions.keep_to(self.gpu)
        self.warn_of_fallbacks()
        for notice in choice.notices:
            log.warning(notice)
        if settings.deterministic:
            sessions.make_deterministic(on_gpu=self.gpu is not None)

    def session_config(self, xla: bool = False) -> tf.ConfigProto:
        return sessions.session_config(self.threads, self.gpu, xla)

    def gpu_memory(self) -> int | None:
        """Return the bytes of the smallest GPU among the ranks, or None if any rank has none."""
        own = None if self.gpu is None else sessions.gpu_memory(self.threads, self.gpu)
        sizes = self.gather(own)
        return None if None in sizes else min(size or 0 for size in sizes)

    def warn_of_fallbacks(self) -> None:
        for fallback in self._fallbacks:
            log.warning(fallback)

    def gather(self, value: T) -> list[T]:
        """Return every rank's `value`, in rank order, on every rank."""
        if not self.hvd:
            return [value]
        feed = {self._message: np.frombuffer(pickle.dumps(value, protocol=4), np.uint8)}
        with noticing_lost_ranks():
            sizes, joined = self._session.run([self._sizes, self._messages], feed)
        return [pickle.loads(part.tobytes()) for part in np.split(joined, np.cumsum(sizes)[:-1])]

    def from_chief(self, work: Callable[[], T]) -> T:
        """Do `work` on rank 0 alone. All ranks get its result, or raise its UserError."""
        result: T | UserError | None
        try:
            result = work() if self.is_chief else None
        except UserError as error:
            result = error
        result = self.gather(result)[0]
        if isinstance(result, UserError):
            raise result
        return cast(T, result)

    def require_alike(self, own: Mapping[str, object]) -> None:
        """Check that all ranks have the same values, since a host's inputs may be stale."""
        first, *others = self.gather(own)
        for rank, other in enumerate(others, start=1):
            unlike = [name for name in first if first[name] != other.get(name)]
            if unlike:
                raise UserError(
                    f"rank {rank} and rank 0 differ in {', '.join(unlike)}. "
                    "Every host needs the same files, byte for byte, and the same flags."
                )

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def hooks(self) -> list[tf.train.SessionRunHook]:
        """Return the hooks that broadcast rank 0's variables to a new session."""
        return [self.hvd.BroadcastGlobalVariablesHook(0)] if self.hvd else []


@contextmanager
def noticing_lost_ranks() -> Iterator[None]:
    """Turn a failed collective into RankLost: the cause lies with another rank, which names it."""
    try:
        with _reporting_a_long_wait():
            yield
    except tf.errors.UnknownError as error:
        if error.op is None or not error.op.type.startswith("Horovod"):
            raise
        raise RankLost(error.message.splitlines()[0]) from None


@contextmanager
def _reporting_a_long_wait() -> Iterator[None]:
    _, rank, copies = machine.launch()
    words = (
        f"rank {rank} has waited {SECONDS_OF_SILENT_WAITING:g} s for the others, and goes on "
        "waiting. One may be downloading, preparing data, scoring or saving; or it may be stuck."
    )
    # Handled directly, whatever the log's level, and marked for the console of any rank.
    record = logging.makeLogRecord({"msg": words, "levelno": logging.INFO, "every_rank": True})
    timer = threading.Timer(SECONDS_OF_SILENT_WAITING, log.handle, [record])
    if copies > 1:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def horovod_build() -> dict[str, object]:
    import horovod
    import horovod.tensorflow as hvd

    built = {"gloo": hvd.gloo_built(), "mpi": hvd.mpi_built(), "nccl": hvd.nccl_built()}
    flags = {name: bool(flag) for name, flag in built.items()}
    return {"version": horovod.__version__, **flags, "loopback": _can_listen_on_loopback()}


def _can_listen_on_loopback() -> bool:
    """Check whether this Horovod has the parameter that mrc/horovod_build/edits.py adds."""
    from horovod.runner.http.http_server import RendezvousServer

    return "host" in inspect.signature(RendezvousServer.start).parameters


def _join(settings: Settings) -> ModuleType | None:
    """Initialise Horovod, unless this is a single process. Unjoined copies would collide."""
    launcher, _, copies = machine.launch()
    if copies == 1:
        return None
    if settings.device == "cpu" or not tf.config.experimental.list_physical_devices("GPU"):
        # In ms. Polling every 1, Horovod's default, takes a share of the cores that compute.
        os.environ.setdefault("HOROVOD_CYCLE_TIME", "5")
    started = f"{launcher} started {copies} copies"
    try:
        import horovod.tensorflow as hvd

        with _reporting_a_long_wait():
            hvd.init()
    except Exception as error:  # a mismatched build fails in many ways
        raise UserError(
            f"{started}, but they cannot join through Horovod: {error}\n"
            "`run-mrc setup` builds it, and `run-mrc doctor` says what else is wrong."
        ) from None
    if hvd.size() != copies:
        raise UserError(
            f"{started}, but Horovod sees {hvd.size()}, so each would train alone. "
            f"Start them with `horovodrun -np {copies}`, or add MPI: `run-mrc setup --mpi`."
        )
    on_one_machine = os.environ.get("HOROVOD_GLOO_RENDEZVOUS_ADDR", "").startswith("127.")
    if on_one_machine and not _can_listen_on_loopback():
        log.warning(f"{machine.OPEN_PORT} `run-mrc setup` replaces it.")
    return hvd
