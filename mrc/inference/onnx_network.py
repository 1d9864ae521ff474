"""An ONNX export's network, run by onnxruntime. No TensorFlow is needed."""

from __future__ import annotations

import os
from typing import Mapping

import numpy as np

from mrc import machine
from mrc.inference.onnx_packages import require
from mrc_base.errors import UserError
from mrc_base.files import PathLike

OUTPUTS = ("start_logits", "end_logits")
_ERRORS_ONLY = 3
_POSITIONS_AT_ONCE = 512  # few enough for a layer's activations to stay in the processor's cache
_PADDING_LOGIT = -10000.0  # as in the graph


class OnnxNetwork:
    """From inputs, each int32 [B, L], to float32 logits [B, L, 2]. Any thread may call it."""

    def __init__(self, path: PathLike, threads: int | None = None) -> None:
        runtime = require("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads or machine.threads_per_rank(1)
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
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = tuple(each.name for each in self._session.get_outputs())
        if outputs != OUTPUTS or "input_mask" not in self._inputs:
            raise UserError(
                f"{path}: takes {', '.join(self._inputs)}, so `run-mrc export` did not write it. "
                "Export the model that it was made from."
            )

    def __call__(self, batch: Mapping[str, np.ndarray]) -> np.ndarray:
        """Runs a few windows at a time, each few without the padding that they all end in."""
        mask = batch["input_mask"]
        logits = np.full((*mask.shape, len(OUTPUTS)), _PADDING_LOGIT, np.float32)
        step = max(1, _POSITIONS_AT_ONCE // mask.shape[1])
        for first in range(0, len(mask), step):
            windows = slice(first, first + step)
            used = np.flatnonzero(mask[windows].any(axis=0))
            if len(used):
                part = windows, slice(used[-1] + 1)
                logits[part] = self.run_whole({name: batch[name][part] for name in self._inputs})
        return logits

    def run_whole(self, batch: Mapping[str, np.ndarray]) -> np.ndarray:
        feed = {name: np.ascontiguousarray(batch[name], np.int32) for name in self._inputs}
        return np.stack(self._session.run(None, feed), axis=2)
