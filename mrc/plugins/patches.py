"""Detect changes to imported modules, which a new process would not see."""

from __future__ import annotations

import ast
import re
import sys
from contextlib import suppress
from functools import partial
from numbers import Real
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Iterable, Iterator, Mapping

from mrc.plugins.sources import file_of, imported_by, is_ours, is_users, names_in
from mrc_base.errors import UserError

_USED_IN_TRAINING = re.compile(
    r"(evaluate|models|optimizations|preprocess|tokenizations|mrc\.tasks|mrc\.training)(\.|$)"
)
_CONSTANTS = (Real, str, type(None))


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
    """Name the constants that the file sets once, also in a class, and that now differ."""
    try:
        tree = ast.parse(file.read_bytes() if file.suffix == ".py" else "")
    except (SyntaxError, ValueError):  # it was edited, and the new process will say so
        return
    for name in _differing(tree.body, vars(module)):
        bound = list(_bound_names(tree))
        if all(bound.count(part) == 1 for part in name.split(".")):
            yield name


def _differing(body: Iterable[ast.stmt], values: Mapping[str, object]) -> Iterator[str]:
    """Name the plain values that are not the literals that these statements assign."""
    for node in body:
        if isinstance(node, ast.ClassDef) and isinstance(values.get(node.name), type):
            inner = _differing(node.body, vars(values[node.name]))
            yield from (f"{node.name}.{name}" for name in inner)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and isinstance(values.get(target.id, ...), _CONSTANTS):
                with suppress(ValueError, TypeError):  # it is computed
                    if values[target.id] != ast.literal_eval(node.value):
                        yield target.id


def _bound_names(tree: ast.AST) -> Iterator[str]:
    """Yield a name or an attribute each time that the file may set it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(node, ast.ClassDef):
            yield node.name
