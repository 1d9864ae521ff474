"""Ranks and what they tell each other. The only importer of Horovod, and only for several."""

from __future__ import annotations

import inspect
import logging
import os
import pickle
import threading
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Mapping, Sequence, TypeVar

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
        hvd = _join()
        self.hvd: Any = hvd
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

    def warn_of_fallbacks(self) -> None:
        for fallback in self._fallbacks:
            log.warning(fallback)

    def gather(self, value: T) -> list[T]:
        """Every rank's `value`, in rank order, on every rank."""
        if not self.hvd:
            return [value]
        feed = {self._message: np.frombuffer(pickle.dumps(value, protocol=4), np.uint8)}
        with noticing_lost_ranks():
            sizes, joined = self._session.run([self._sizes, self._messages], feed)
        return [pickle.loads(part.tobytes()) for part in np.split(joined, np.cumsum(sizes)[:-1])]

    def from_chief(self, work: Callable[[], T]) -> T:
        """Do `work` on rank 0 alone. All ranks get its result, or raise its UserError."""
        result: Any = None
        try:
            result = work() if self.is_chief else None
        except UserError as error:
            result = error
        result = self.gather(result)[0]
        if isinstance(result, UserError):
            raise result
        return result

    def require_alike(self, own: Mapping[str, Any]) -> None:
        """Each host reads its own copy of the inputs, and a stale copy would go unnoticed."""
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
        """What gives a new session rank 0's variables."""
        return [self.hvd.BroadcastGlobalVariablesHook(0)] if self.hvd else []


@contextmanager
def noticing_lost_ranks() -> Iterator[None]:
    """Turn a failed collective into RankLost: the cause lies with another rank, which names it."""
    try:
        with _telling_of_a_long_wait():
            yield
    except tf.errors.UnknownError as error:
        if error.op is None or not error.op.type.startswith("Horovod"):
            raise
        raise RankLost(error.message.splitlines()[0]) from None


@contextmanager
def _telling_of_a_long_wait() -> Iterator[None]:
    _, rank, copies = machine.launch()
    words = (
        f"rank {rank} has waited {SECONDS_OF_SILENT_WAITING:g} s for the others, and goes on "
        "waiting. One may be downloading, preparing data, scoring or saving; or it may be stuck."
    )
    # Handled directly, since the other ranks log only errors.
    record = logging.makeLogRecord({"msg": words, "levelno": logging.INFO})
    timer = threading.Timer(SECONDS_OF_SILENT_WAITING, log.handle, [record])
    if copies > 1:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def horovod_build() -> dict[str, Any]:
    import horovod
    import horovod.tensorflow as hvd

    built = {"gloo": hvd.gloo_built(), "mpi": hvd.mpi_built(), "nccl": hvd.nccl_built()}
    flags = {name: bool(flag) for name, flag in built.items()}
    return {"version": horovod.__version__, **flags, "loopback": _can_listen_on_loopback()}


def _can_listen_on_loopback() -> bool:
    """Whether this Horovod has the parameter that mrc/horovod_build/edits.py adds."""
    from horovod.runner.http.http_server import RendezvousServer

    return "host" in inspect.signature(RendezvousServer.start).parameters


def _join() -> Any:
    """Horovod, initialised, or None for a lone process. Copies that cannot join would collide."""
    launcher, _, copies = machine.launch()
    if copies == 1:
        return None
    started = f"{launcher} started {copies} copies"
    try:
        import horovod.tensorflow as hvd

        with _telling_of_a_long_wait():
            hvd.init()
    except Exception as error:  # a mismatched build fails in many ways
        raise UserError(
            f"{started}, but they cannot join through Horovod: {error}\n"
            "`run-mrc setup` builds it, and `run-mrc doctor` says what else is amiss."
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
