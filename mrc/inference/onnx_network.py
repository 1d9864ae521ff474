"""An ONNX export's network, run by onnxruntime. No TensorFlow is needed."""

from __future__ import annotations

import os
from typing import Mapping

import numpy as np

from mrc import machine
from mrc.inference.onnx_packages import require
from mrc_base.errors import UserError
from mrc_base.files import PathLike

_ERRORS_ONLY = 3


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
        if [each.name for each in self._session.get_outputs()] != [
            "start_logits",
            "end_logits",
        ] or ("input_mask" not in self._inputs):
            raise UserError(
                f"{path}: takes {', '.join(self._inputs)}, so `run-mrc export` did not write it. "
                "Export the model that it was made from."
            )

    def __call__(self, batch: Mapping[str, np.ndarray]) -> np.ndarray:
        feed = {name: np.asarray(batch[name], np.int32) for name in self._inputs}
        return np.stack(self._session.run(None, feed), axis=2)
