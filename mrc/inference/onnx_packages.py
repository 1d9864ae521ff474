"""The packages of the `onnx` extra, imported when they are first needed."""

from __future__ import annotations

import os
from importlib import import_module
from types import ModuleType

from mrc_base.errors import UserError


def require(package: str) -> ModuleType:
    # Otherwise onnxruntime reports on its use to its makers, from the moment that it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return import_module(package)
    except ImportError as error:
        raise UserError(
            f"ONNX needs {package} ({error}). In run-mrc's folder, on Python 3.10 or later, "
            'run: pip install ".[onnx]"'
        ) from None
