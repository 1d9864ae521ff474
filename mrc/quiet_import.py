"""Load TensorFlow quietly and quickly, wherever it happens to be imported first.

Its C++ logs before it has read its own log level, so no variable can silence it. The command
line owns its process, and hides all of that. A library only filters it, for as long as it loads.
"""

from __future__ import annotations

import gc
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Callable, Iterator

_STDERR = 2
_TURN = threading.RLock()  # a process has one stderr
_ERROR = r"^(E[0-9]{4} |[-0-9]{10} [0-9:.]+: E ).*"
_NOTICES = (
    r"^([IW][0-9]{4} +[0-9]+:|[-0-9]{10} [0-9:.]+: [IW] )",
    r"^WARNING: All log messages before absl::InitializeLog",
    # Errors that say that there is no driver or no GPU, or that come with every import.
    rf"{_ERROR}failed call to cuInit.*(\(303\)|CUDA_ERROR_NO_DEVICE|CUDA_ERROR_STUB_LIBRARY)",
    rf"{_ERROR}Unable to register cu(FFT|DNN|BLAS) factory",
    # The further lines of those messages.
    r"^(To enable the following instructions|Skipping registering GPU devices)",
    r"^=== Source Location Trace: ===|^[a-z_/]+\.cc:[0-9]+$|^$",
)


@contextmanager
def without_tensorflows_notices() -> Iterator[None]:
    """Drop TensorFlow's notices from stderr, and let its errors and all other output through.

    The filter is a process, so that it still delivers the last words of a crash.
    """
    with _TURN, ExitStack() as stack:
        if os.environ.get("TF_CPP_MIN_LOG_LEVEL") not in ("0", "1"):
            with suppress(OSError):  # with no grep or no stderr, the model must still load
                stack.enter_context(_stderr_without(_NOTICES))
        yield


@contextmanager
def _stderr_without(patterns: tuple[str, ...]) -> Iterator[None]:
    with open(os.dup(_STDERR), "wb") as stderr:
        grep = subprocess.Popen(
            ["grep", "--line-buffered", "-avE", "|".join(patterns)],
            stdin=subprocess.PIPE,
            stdout=stderr,
            env={**os.environ, "LC_ALL": "C"},
            start_new_session=True,  # out of reach of Ctrl-C
        )
        assert grep.stdin
        try:
            with grep.stdin:
                os.dup2(grep.stdin.fileno(), _STDERR)
            yield
        finally:
            os.dup2(stderr.fileno(), _STDERR)
            with suppress(subprocess.TimeoutExpired):  # a child of another thread may hold the pipe
                grep.wait(timeout=1)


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
