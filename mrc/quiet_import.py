"""Load TensorFlow quietly and quickly, wherever it happens to be imported first.

Its C++ logs before it has read its own log level, so no variable can silence it.
"""

from __future__ import annotations

import gc
import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Callable

_STDERR = 2


def quieten_import_of(name: str) -> None:
    waiting = any(isinstance(each, _Finder) and each.name == name for each in sys.meta_path)
    if name not in sys.modules and not waiting:
        sys.meta_path.insert(0, _Finder(name))


class _Finder:
    def __init__(self, name: str) -> None:
        self.name, self._asking_the_others = name, False

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name != self.name or self._asking_the_others:
            return None
        self._asking_the_others = True
        try:
            spec: Any = find_spec(name)
        finally:
            self._asking_the_others = False
        if spec and spec.loader:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: _quietly(execute, module)
        return spec


def _quietly(execute: Callable[[ModuleType], None], module: ModuleType) -> None:
    stderr = os.dup(_STDERR)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        _quickly(execute, module)
    finally:
        sys.stderr.flush()
        os.dup2(stderr, _STDERR)
        os.close(stderr)


def _quickly(execute: Callable[[ModuleType], None], module: ModuleType) -> None:
    """Import without Keras, which loads on demand, or garbage collection: 40% of the time."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault("keras", None)  # its import then fails, which TensorFlow allows for
    gc.disable()
    try:
        execute(module)
    finally:
        gc.freeze()
        gc.enable()
        if modules["keras"] is None:
            del modules["keras"]
