"""Import the packages of optional extras when they are first needed."""

from __future__ import annotations

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from mrc_base.errors import UserError

_EXTRA_OF = {
    "bm25s": "documents",
    "comet_ml": "comet",
    "docx": "documents",
    "fastapi": "serve",
    "h5py": "hdf5",
    "httptools": "serve",
    "lxml": "documents",
    "markdown_it": "documents",
    "mlflow": "mlflow",
    "onnx": "onnx",
    "onnxruntime": "onnx",
    "optuna": "sweep",
    "prometheus_client": "serve",
    "psycopg": "postgres",
    "pyarrow": "parquet",
    "pypdfium2": "documents",
    "regex": "documents",
    "sqlalchemy": "sweep",
    "Stemmer": "documents",
    "tf2onnx": "onnx",
    "torch": "torch",
    "uvicorn": "serve",
}
_OLDEST_PYTHON = {"documents": "3.8", "onnx": "3.10", "serve": "3.10", "torch": "3.9"}  # by extra


def require(module: str, needed_by: str, advice: str = "") -> Any:
    """Import a module, or raise an error that says what needs it and how to install it."""
    # Otherwise onnxruntime reports on its use to its makers, from the moment that it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    package = module.partition(".")[0]
    try:
        import_module(package)
        return import_module(module)
    except ImportError as error:
        message = f"{needed_by} needs {package} ({error}). {how_to_install(package)}{advice}"
        raise UserError(message) from None


def require_installed(package: str, needed_by: str) -> None:
    """Check that a package is installed, without importing it in this process."""
    if not find_spec(package):
        raise UserError(f"{needed_by} needs {package}. {how_to_install(package)}")


def how_to_install(package: str) -> str:
    if package == "tensorflow":  # which only an install for serving lacks
        return "In run-mrc's folder, run: pip install ."
    extra = _EXTRA_OF[package]
    python = f"on Python {_OLDEST_PYTHON[extra]} or later, " if extra in _OLDEST_PYTHON else ""
    return f'In run-mrc\'s folder, {python}run: pip install ".[{extra}]"'
