"""Detect changes to imported modules, which a new process would not see."""

from __future__ import annotations

import re
import sys
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Iterable, Iterator

from mrc.plugins.sources import file_of, imported_by, is_ours, is_users, names_in
from mrc_base.errors import UserError

_USED_IN_TRAINING = re.compile(
    r"(evaluate|models|optimizations|preprocess|tokenizations|mrc\.tasks|mrc\.training)(\.|$)"
)
_NUMBER_CONSTANT = re.compile(r"(?m)^([A-Z_][A-Z\d_]*) = (-?\d+\.?\d*(?:e-?\d+)?) *(?:#.*)?$")


def refuse_patches(used: Iterable[object]) -> None:
    """Stop if this process has patched our training code, or a constant beside a `used` item."""
    for name, module in list(sys.modules.items()):
        file = file_of(module) if _USED_IN_TRAINING.match(name) else None
        if file:
            for patched in (*_replaced_code(module, file), *_changed_constants(module, file)):
                raise UserError(
                    f"{name}.{patched} is patched in this process, but mrc.train trains in a new "
                    "one, which would ignore that. Undo the patch. Register your own loss, task "
                    'or callback instead, as in mrc.register("mine", my_loss) and '
                    'mrc.train(loss="mine"). See docs/extending.md.'
                )
    for name in (name for item in used for name in _modules_behind(item)):
        file = file_of(sys.modules.get(name))
        if file and name != "__main__" and not is_ours(name):
            for patched in _changed_constants(sys.modules[name], file):
                raise UserError(
                    f"{name}.{patched} is not what {file} says, and mrc.train trains in a new "
                    "process, which reads that file. Set it there and reload the module, or make "
                    "it an argument and register a functools.partial."
                )


def _modules_behind(item: object) -> Iterator[str]:
    """Name the module of a function or a class, and the user's modules that its code reads."""
    inner = item.func if isinstance(item, partial) else item
    yield str(getattr(inner, "__module__", ""))
    for function in vars(inner).values() if isinstance(inner, type) else [inner]:
        if isinstance(function, FunctionType):
            for value in map(function.__globals__.get, names_in(function.__code__)):
                if isinstance(value, ModuleType) and is_users(value.__name__):
                    yield value.__name__


def _replaced_code(module: ModuleType, file: Path) -> Iterator[str]:
    """Name the functions, classes and methods that the user's code or a mock stands in for."""
    members = dict(vars(module))
    for name, value in list(members.items()):
        if type(value) is not ModuleType and _is_class_of(value, module):
            members.update({f"{name}.{key}": each for key, each in vars(value).items()})
    for name, value in members.items():
        origin = _origin_of(value)
        if origin != "unittest.mock" and (is_ours(origin) or not is_users(origin)):
            continue
        # A library that is installed from its source folder looks like the user's own code.
        if origin.partition(".")[0] not in {each.partition(".")[0] for each in imported_by(file)}:
            yield name


def _is_class_of(value: object, module: ModuleType) -> bool:
    return isinstance(value, type) and value.__module__ == module.__name__


def _origin_of(value: object) -> str:
    """Name the module that defines a function, a class, or an object's class."""
    if isinstance(value, (staticmethod, classmethod, MethodType)):
        return _origin_of(value.__func__)
    if isinstance(value, (partial, property)):
        return _origin_of(value.func if isinstance(value, partial) else value.fget)
    if isinstance(value, FunctionType):  # functools.wraps would disguise its __module__
        return str(value.__globals__.get("__name__"))
    return str((value if issubclass(type(value), type) else type(value)).__module__)


def _changed_constants(module: ModuleType, file: Path) -> Iterator[str]:
    """Name the numbers that the file sets once, and that now have another value."""
    source = file.read_text("utf-8", "replace") if file.suffix == ".py" else ""
    for name, number in _NUMBER_CONSTANT.findall(source):
        value = vars(module).get(name)
        if isinstance(value, (int, float)) and float(value) != float(number):
            assignments = re.findall(rf"(?m)^\s*(?:global .*\b{name}\b|{name} *[-+*/]?=)", source)
            if len(assignments) == 1:
                yield name
