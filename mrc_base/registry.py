"""Things by name: those that were registered, and those of installed packages' entry points."""

from __future__ import annotations

import sys
from functools import partial, reduce
from importlib import import_module
from typing import Callable, Iterator, Mapping, TypeVar

from mrc_base.errors import UserError

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Looks at entry points only for a name that is not registered, so no package can replace one.

    `convert` checks what is offered under a name, and raises TypeError if it is of another kind.
    """

    def __init__(self, group: str, convert: Callable[[object], T]) -> None:
        self.group, self._convert = group, convert
        self.registered: dict[str, T] = {}
        self.unavailable: dict[str, str] = {}  # known names, with the error that using one raises
        self.copied: set[str] = set()  # the names whose items were pickled by another process

    def register(self, name: str, item: object) -> None:
        """Add a name. A new definition of its item may replace it, as when a cell is run again."""
        converted = self._convert(item)
        old = self.registered.get(name, converted)
        if old != converted and _definition_of(old) != _definition_of(converted):
            raise UserError(f"{name!r} is taken in {self.group}. Register it under another name.")
        self.registered[name] = converted

    def __getitem__(self, name: str) -> T:
        if name not in self.registered:
            self._load(name)
        return self.registered[name]

    def __contains__(self, name: object) -> bool:
        return name in self.registered or name in self.unavailable or name in self._entry_points()

    def __iter__(self) -> Iterator[str]:
        return iter({**self.registered, **self._entry_points()})

    def __len__(self) -> int:
        return len(list(iter(self)))

    def _load(self, name: str) -> None:
        if name in self.unavailable:
            raise UserError(self.unavailable[name])
        reference, *others = self._entry_points()[name]
        if others:
            raise UserError(
                f"two installed packages offer {name!r} in {self.group}: {reference} and "
                f"{others[0]}. Uninstall one."
            )
        try:
            self.register(name, load_reference(reference))
        except (ImportError, AttributeError, TypeError) as error:
            raise UserError(
                f"{name!r} of {self.group} cannot be loaded from {reference}: {error}"
            ) from error

    def _entry_points(self) -> dict[str, list[str]]:
        # Imported here, since it would slow every start.
        if sys.version_info >= (3, 10):
            from importlib.metadata import entry_points
        else:
            from importlib_metadata import entry_points

        found: dict[str, list[str]] = {}
        for name, reference in sorted({(x.name, x.value) for x in entry_points(group=self.group)}):
            found.setdefault(name, []).append(reference)
        return found


def _definition_of(item: object) -> object:
    """Name the class or function that an item is, or holds as a `partial` or a preset does."""
    inner = item.func if isinstance(item, partial) else getattr(item, "task", item)
    name = getattr(inner, "__qualname__", None)
    return (inner.__module__, name) if name else id(item)


def load_reference(reference: str) -> object:
    """Import what "package.module:name" stands for."""
    module, _, path = reference.partition(":")
    return reduce(getattr, filter(None, path.strip().split(".")), import_module(module.strip()))
