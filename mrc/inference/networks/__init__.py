"""What runs a trained model: TensorFlow, or onnxruntime for an export."""

from typing import Callable, Dict, Mapping

import numpy as np

Arrays = Dict[str, np.ndarray]  # a batch's fields, or its outputs, by name
Runner = Callable[[Mapping[str, np.ndarray]], Arrays]
