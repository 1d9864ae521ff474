"""Read tensors from safetensors, TensorFlow checkpoints and PyTorch files."""

from __future__ import annotations

import pickle
import re
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, Callable, Dict, Iterator

import numpy as np
import safetensors

from mrc_base.errors import UserError
from mrc_base.optional import how_to_install, require
from mrc_base.weight_files import is_checkpoint, parts_of

# Each tensor is read only when called for: two thirds of a checkpoint may be Adam's slots.
Tensors = Dict[str, Callable[[], np.ndarray]]

_SAFE_TORCH = (2, 6)  # before it, a crafted file could run code in spite of weights_only
_WITHOUT_TORCH = ", or convert the model to safetensors."


def open_tensors(weights: Path) -> Tensors:
    """Map each stored name to a function that reads the tensor."""
    if is_checkpoint(weights):
        return _opened(_open_checkpoint, weights)
    tensors: Tensors = {}
    for part in parts_of(weights):
        _refuse_placeholder(part)
        tensors.update(_opened(_opener_for(part), part))
    return tensors


def _opener_for(path: Path) -> Callable[[Path], Tensors]:
    if path.suffix == ".safetensors":
        return _open_safetensors
    if path.suffix in (".bin", ".pt", ".pth"):
        return _open_pytorch
    raise UserError(
        f"{path}: is not weights that can be read: those are *.safetensors, PyTorch's *.bin, "
        "or a TensorFlow checkpoint with its *.index"
    )


def _opened(opener: Callable[[Path], Tensors], path: Path) -> Tensors:
    def guarded(read: Callable[[], np.ndarray]) -> np.ndarray:
        with _as_user_error(path):
            return read()

    with _as_user_error(path):
        return {name: partial(guarded, read) for name, read in opener(path).items()}


@contextmanager
def _as_user_error(path: Path) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError, ImportError):
        raise
    except Exception as error:  # on a damaged file, these libraries raise errors of every kind
        cause = str(error).strip().partition("\n")[0][:160] or type(error).__name__
        raise UserError(
            f"{path}: cannot be read, and may be cut short or corrupt ({cause}). "
            "Copy or download it again."
        ) from None


def _refuse_placeholder(path: Path) -> None:
    with _as_user_error(path), open(path, "rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            raise UserError(f"{path}: is a Git LFS pointer, not the weights. Run: git lfs pull")


def _open_checkpoint(prefix: Path) -> Tensors:
    import tensorflow.compat.v1 as tf

    # TensorFlow takes the path for a pattern, which "bert[1]" is not. Links give it a plain one.
    links = TemporaryDirectory()
    for part in parts_of(prefix):
        Path(links.name, "model" + part.name[len(prefix.name) :]).symlink_to(part.resolve())
    reader = tf.train.NewCheckpointReader(f"{links.name}/model")

    def read(name: str, kept_while_needed: object = links) -> np.ndarray:
        return reader.get_tensor(name)

    return {name: partial(read, name) for name in reader.get_variable_to_shape_map()}


def _open_safetensors(path: Path) -> Tensors:
    file = safetensors.safe_open(str(path), framework="np")
    names = file.keys()
    tensors: Tensors = {name: partial(file.get_tensor, name) for name in names}
    if any(file.get_slice(name).get_dtype() == "BF16" for name in names):
        # numpy has no bfloat16, so these come as bytes, which the library gives only all at once.
        for name, raw in safetensors.deserialize(path.read_bytes()):
            if raw["dtype"] == "BF16":
                tensors[name] = partial(_widen_bfloat16, raw["data"], raw["shape"])
    return tensors


def _widen_bfloat16(data: bytes, shape: list[int]) -> np.ndarray:
    """Convert bfloat16, which is the upper half of a float32, to float32."""
    return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)


def _open_pytorch(path: Path) -> Tensors:
    torch = _safe_torch(path)
    more_than_tensors = UserError(
        f"{path}: holds more than named tensors, so it is not loaded. "
        "Save only the model's state_dict(), or convert it to safetensors."
    )
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        if "GLOBAL" in str(error):  # the pickle names a class or function; else it is damaged
            raise more_than_tensors from None
        # PyTorch's own message advises loading it unsafely.
        raise ValueError("not a PyTorch file") from None
    if not isinstance(stored, dict) or not all(map(torch.is_tensor, stored.values())):
        raise more_than_tensors
    return {str(name): partial(_torch_to_numpy, tensor) for name, tensor in stored.items()}


def _safe_torch(path: Path) -> ModuleType:
    torch = require("torch", f"{path}: reading a PyTorch file", _WITHOUT_TORCH)
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _SAFE_TORCH:
        advice = how_to_install("torch") + _WITHOUT_TORCH
        raise UserError(f"{path}: PyTorch {torch.__version__} cannot read it safely. {advice}")
    return torch


def _torch_to_numpy(tensor: Any) -> np.ndarray:
    return (tensor.float() if tensor.is_floating_point() else tensor).detach().numpy()
