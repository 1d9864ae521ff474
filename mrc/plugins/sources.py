"""Hash the code that a task, a loss or a callback consists of."""

from __future__ import annotations

import ast
import dis
import hashlib
import re
import sys
import sysconfig
from collections import deque
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache, partial
from pathlib import Path, PurePath
from types import (
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, Iterable, Iterator, Mapping

from mrc_base.files import sha256_of

OUR_PACKAGES = (
    *("evaluate", "models", "mrc", "mrc_base"),
    *("optimizations", "preprocess", "tokenizations"),
)
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_PLAIN = (
    *(str, bytes, int, float, complex, range, type(None), type(...)),
    *(Decimal, Enum, Fraction, PurePath, timedelta),
)
# Python and pickle add these to a class. They say nothing of what it does.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__"),
    *("__annotations__", "__orig_bases__", "__parameters__", "_abc_impl"),
}


def hash_of_module(module: ModuleType) -> str:
    """Hash a module's file and the user's files that it imports. Their place does not count."""
    return _hash_of_files(_files_of(module))


def hash_of(item: object, is_copy: bool = False) -> str:
    """Hash a class or a function by the source of its module.

    One that `is_copy` of a script's or a notebook's has no module. Its bytecode and the values
    that it uses are hashed instead, so the rest of the script may change.
    """
    return _digest(_Description(item, is_copy).of(item))


def _hash_of_files(files: Iterable[Path]) -> str:
    return _digest(sorted(map(sha256_of, files)))


def _digest(description: object) -> str:
    return hashlib.sha256(ascii(description).encode()).hexdigest()


# Modules and their files


def file_of(module: ModuleType | None) -> Path | None:
    name = vars(module).get("__file__") if module else None
    return Path(name).resolve() if isinstance(name, str) and Path(name).is_file() else None


def is_ours(module_name: str) -> bool:
    return module_name.partition(".")[0] in OUR_PACKAGES


def is_users(module_name: str) -> bool:
    """Whether this is a script, a notebook or a loose file, and not something installed."""
    module = sys.modules.get(module_name)
    file = file_of(module)
    if not (module and file) or module_name == "__main__" or is_ours(module_name):
        return module_name == "__main__"
    return not _is_library_folder(_root_of(module, file))


def imported_by(file: Path, package: str = "") -> Iterator[str]:
    """Yield the full name of each module that a file may import, also inside its functions."""
    if file.suffix != ".py":
        return
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package.rsplit(".", node.level - 1)[0] if node.level else ""
            for each in node.names:
                yield ".".join(filter(None, [start, node.module, each.name]))


def _files_of(module: ModuleType) -> set[Path]:
    """Follow a module's imports in its own folder or, if it is installed, in its own package."""
    file = file_of(module)
    if not file:
        return set()
    root = _root_of(module, file)
    own_package = module.__name__.partition(".")[0] if _is_library_folder(root) else None
    return {file} | _files_named(_imports_under(root, file), root, own_package)


def _files_imported_in(code: CodeType) -> set[Path]:
    """Find the user's files that a function imports only when it runs."""
    names = list(_imports_in(code))
    roots = (Path(each).resolve() for each in (sys.path if names else ()))
    return {x for root in roots if not _is_library_folder(root) for x in _files_named(names, root)}


def _files_named(names: Iterable[str], root: Path, only_package: str | None = None) -> set[Path]:
    """Find the files of these modules under `root`, and of those that they import."""
    found: set[Path] = set()
    waiting = list(names)
    while waiting:
        parts = waiting.pop().split(".")
        if is_ours(parts[0]) or only_package not in (None, parts[0]):
            continue
        for depth in range(1, len(parts) + 1):
            path = root.joinpath(*parts[:depth])
            new = set(filter(Path.is_file, [Path(f"{path}.py"), path / "__init__.py"])) - found
            found |= new
            waiting += [name for file in new for name in _imports_under(root, file)]
    return found


def _imports_under(root: Path, file: Path) -> Iterator[str]:
    return imported_by(file, ".".join(file.parent.relative_to(root).parts))


def _imports_in(code: CodeType) -> Iterator[str]:
    module = ""  # as in `from . import x`
    for each in dis.get_instructions(code):
        if each.opname == "IMPORT_NAME":
            module = each.argval
        if module and each.opname in ("IMPORT_NAME", "IMPORT_FROM"):
            yield module if each.opname == "IMPORT_NAME" else f"{module}.{each.argval}"
        elif isinstance(each.argval, CodeType):
            yield from _imports_in(each.argval)


def _root_of(module: ModuleType, file: Path) -> Path:
    """Find the folder of the import path that holds the module."""
    depth = module.__name__.count(".") + (file.stem == "__init__")
    return file.parents[min(depth, len(file.parents) - 1)]


@lru_cache(maxsize=None)
def _is_library_folder(folder: Path) -> bool:
    is_standard = _STANDARD_LIBRARY in (folder, *folder.parents)
    return is_standard or folder.name.endswith("-packages") or any(folder.glob("*.dist-info"))


# Objects


class _Description:
    """Describes an object in plain values, which are the same in every process."""

    def __init__(self, item: object, is_copy: bool) -> None:
        inner = item.func if isinstance(item, partial) else item
        self._main = inner if isinstance(inner, (type, FunctionType)) else type(inner)
        self._is_copy = is_copy
        self._open: list[int] = []  # the objects being described, since they may hold themselves
        self._hash_of_module = lru_cache(maxsize=None)(hash_of_module)

    def of(self, item: object) -> object:
        if isinstance(item, _PLAIN):
            return repr(item)
        if id(item) in self._open:
            return self._open.index(id(item))
        self._open.append(id(item))
        try:
            return self._of_compound(item)
        finally:
            self._open.pop()

    def _of_compound(self, item: Any) -> object:
        if isinstance(item, ModuleType):
            return self._hash_of_module(item) if is_users(item.__name__) else None
        if isinstance(item, (type, FunctionType)):
            return self._of_definition(item)
        if isinstance(item, CodeType):
            return [item.co_code, item.co_names, self.of(item.co_consts)]
        if isinstance(item, Mapping):
            return [(self.of(key), self.of(value)) for key, value in item.items()]
        if isinstance(item, (set, frozenset)):
            return sorted(ascii(self.of(each)) for each in item)
        if isinstance(item, (list, tuple, deque)):
            return list(map(self.of, item))
        return [type(item).__qualname__, self.of(_contents_of(item, type(item) is self._main))]

    def _of_definition(self, item: Any) -> object:
        name = str(item.__module__)
        module = sys.modules.get(name)
        is_importable = name != "__main__" and getattr(module, item.__name__, None) is item
        if module and file_of(module) and (is_importable or not self._is_copy):
            # A library counts only where it supplies the item itself, and not a part of it.
            counts = is_users(name) or (item is self._main and not is_ours(name))
            return [item.__qualname__, self._hash_of_module(module) if counts else None]
        if name == "builtins":
            return item.__qualname__
        if isinstance(item, type):
            members = sorted((k, v) for k, v in vars(item).items() if k not in _BOOKKEEPING)
            return self.of([item.__bases__, members])
        names = sorted(set(names_in(item.__code__)) & item.__globals__.keys())
        cells = list(_values_in(item.__closure__ or ()))
        used = [item.__globals__[each] for each in names]
        values = [item.__defaults__, item.__kwdefaults__, vars(item), cells, used]
        return self.of([item.__code__, values, _hash_of_files(_files_imported_in(item.__code__))])


def _contents_of(item: Any, is_main: bool) -> object:
    """Return the values in an object. A library's objects, such as a logger, count by class."""
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, MethodType):
        return [item.__func__, item.__self__]
    if isinstance(item, (staticmethod, classmethod)):
        return item.__func__
    if isinstance(item, property):
        return item.fget
    if isinstance(item, re.Pattern):
        return [item.pattern, item.flags]
    kind = type(item)
    if kind.__module__ == "functools" and kind.__name__ == "cached_property":  # not in Python 3.7
        return item.func
    if "__wrapped__" in getattr(item, "__dict__", ()):  # as by lru_cache or tf.function
        return item.__wrapped__
    if is_users(kind.__module__) or is_main:
        return [kind, getattr(item, "__dict__", None), _slots_of(item)]
    if isinstance(item, SimpleNamespace) or kind.__module__ == "argparse":
        return vars(item)
    return item.__array__().tolist() if hasattr(kind, "__array__") else None


def _slots_of(item: object) -> dict[str, object]:
    slotted = (each for each in type(item).__mro__ if "__slots__" in vars(each))
    members = {name: member for each in slotted for name, member in vars(each).items()}
    names = sorted(x for x in members if isinstance(members[x], MemberDescriptorType))
    return {name: getattr(item, name, None) for name in names}


def _values_in(cells: Iterable[Any]) -> Iterator[object]:
    for cell in cells:
        with suppress(ValueError):  # its variable has no value yet
            yield cell.cell_contents


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_in(inner)
