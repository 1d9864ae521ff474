"""Run an ONNX export with onnxruntime, without TensorFlow."""

from __future__ import annotations

import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Mapping

import numpy as np

from mrc import machine
from mrc.inference.backends import Arrays
from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.optional import require

PRODUCER = "run-mrc"
_ERRORS_ONLY = 3
# Positions times the hidden size: few enough for a layer's activations to stay in the processor's
# cache. A narrow model takes more positions, or the cost of each call would outweigh its work.
_STATES_AT_ONCE, _STATES_AT_ONCE_IN_BULK = 512 * 768, 384 * 768
_PADDING_LOGIT = -10000.0  # as in the graph


class OnnxBackend:
    """Computes the outputs of the task's signature for a batch. Any thread may call it.

    The threads share each op, which answers one question soonest. In `bulk`, each thread runs
    windows of its own and never waits for another, which answers the most questions a second.
    """

    def __init__(
        self, path: PathLike, threads: int | None = None, hidden_size: int = 768, bulk: bool = False
    ) -> None:
        states = _STATES_AT_ONCE_IN_BULK if bulk else _STATES_AT_ONCE
        self._positions_at_once = states // hidden_size
        runtime = require("onnxruntime", "ONNX")
        options = runtime.SessionOptions()
        threads = threads or machine.threads_per_rank(1)
        self._calls_at_once, options.intra_op_num_threads = (threads, 1) if bulk else (1, threads)
        self._pool = ThreadPoolExecutor(threads) if self._calls_at_once > 1 else None
        # One run already uses all the threads, and a second at once would only compete with it.
        self._turn = threading.Lock() if options.intra_op_num_threads > 1 else nullcontext()
        options.log_severity_level = _ERRORS_ONLY
        options.enable_mem_pattern = False  # it plans for shapes that recur, and ours do not
        try:
            self._session = runtime.InferenceSession(
                os.fspath(path), options, providers=["CPUExecutionProvider"]
            )
        except MemoryError:
            raise
        except Exception as error:  # onnxruntime's errors have no base class of their own
            cause = str(error).strip().partition("\n")[0]
            raise UserError(
                f"{path}: cannot be loaded, and may be cut short or corrupt ({cause}). "
                "Copy or export it again."
            ) from None
        self._inputs = {each.name: each.shape for each in self._session.get_inputs()}
        self._outputs = {each.name: each.shape for each in self._session.get_outputs()}
        if self._session.get_modelmeta().producer_name != PRODUCER:
            raise UserError(
                f"{path}: takes {', '.join(self._inputs)}, so `run-mrc export` did not write it. "
                "Export the model that it was made from."
            )

    def __call__(self, batch: Mapping[str, np.ndarray]) -> Arrays:
        """Run a few windows at a time."""
        windows, length = batch["input_mask"].shape
        most = max(1, self._positions_at_once // length)
        step = min(most, math.ceil(windows / self._calls_at_once))
        calls = (
            {name: batch[name][first : first + step] for name in self._inputs}
            for first in range(0, windows, step)
        )
        # Once the main thread has ended, a pool takes no work from the threads that outlive it.
        if self._pool and threading.main_thread().is_alive():
            parts = list(self._pool.map(self._run_trimmed, calls))
        else:
            parts = list(map(self._run_trimmed, calls))
        return {name: np.concatenate([part[name] for part in parts]) for name in self._outputs}

    def run_whole(self, batch: Mapping[str, np.ndarray]) -> Arrays:
        """Run the batch as it is, in one call."""
        feed = {name: np.ascontiguousarray(batch[name], np.int32) for name in self._inputs}
        with self._turn:
            return dict(zip(self._outputs, self._session.run(None, feed)))

    def _run_trimmed(self, batch: Arrays) -> Arrays:
        """Run the windows without the padding that all of them end in, and pad the outputs."""
        mask = batch["input_mask"]
        used = np.flatnonzero(mask.any(axis=0)).max(initial=0) + 1
        trimmed = {
            name: batch[name][:, :used] if axes[1:2] == ["length"] else batch[name]
            for name, axes in self._inputs.items()
        }
        outputs, padding = self.run_whole(trimmed), mask.shape[1] - used
        for name, axes in self._outputs.items():
            margins = [(0, padding * (axis == "length")) for axis in axes]
            outputs[name] = np.pad(outputs[name], margins, constant_values=_PADDING_LOGIT)
        return outputs
