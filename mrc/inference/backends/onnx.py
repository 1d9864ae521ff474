"""Run an ONNX export with onnxruntime, without TensorFlow."""

from __future__ import annotations

import os
import threading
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
_STATES_AT_ONCE = 512 * 768
_PADDING_LOGIT = -10000.0  # as in the graph


class OnnxBackend:
    """Computes the outputs of the task's signature for a batch. Any thread may call it."""

    def __init__(self, path: PathLike, threads: int | None = None, hidden_size: int = 768) -> None:
        self._positions_at_once = _STATES_AT_ONCE // hidden_size
        runtime = require("onnxruntime", "ONNX")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads or machine.threads_per_rank(1)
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
        """Run a few windows at a time, without the padding that all of those end in."""
        mask = batch["input_mask"]
        step = max(1, self._positions_at_once // mask.shape[1])
        parts: dict[str, list[np.ndarray]] = {name: [] for name in self._outputs}
        padded = [name for name, axes in self._inputs.items() if axes[1:2] == ["length"]]
        for first in range(0, len(mask), step):
            few = {name: batch[name][first : first + step] for name in self._inputs}
            used = np.flatnonzero(few["input_mask"].any(axis=0)).max(initial=0) + 1
            few.update({name: few[name][:, :used] for name in padded})
            for name, logits in self.run_whole(few).items():
                padding = mask.shape[1] - used
                margins = [(0, padding * (axis == "length")) for axis in self._outputs[name]]
                parts[name].append(np.pad(logits, margins, constant_values=_PADDING_LOGIT))
        return {name: np.concatenate(arrays) for name, arrays in parts.items()}

    def run_whole(self, batch: Mapping[str, np.ndarray]) -> Arrays:
        """Run the batch as it is, in one call."""
        feed = {name: np.ascontiguousarray(batch[name], np.int32) for name in self._inputs}
        with self._turn:
            return dict(zip(self._outputs, self._session.run(None, feed)))
