"""The backends that run a model's network: TensorFlow, or onnxruntime for an ONNX export."""

from typing import Callable, Dict, Mapping

import numpy as np

Arrays = Dict[str, np.ndarray]  # a batch's inputs or outputs, by name
Backend = Callable[[Mapping[str, np.ndarray]], Arrays]  # any thread may call it
