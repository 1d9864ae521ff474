"""The search space, which says what settings vary, and the samplers that draw from it."""

from __future__ import annotations

import re
import warnings
import zlib
from typing import TYPE_CHECKING, Any, Dict, NamedTuple, Sequence

from mrc.settings import OF_MACHINE
from mrc.settings.parsing import parse_item, setting_named
from mrc_base.errors import UserError
from mrc_base.files import read_object
from mrc_base.optional import require

if TYPE_CHECKING:
    import optuna

_FORMS = "loguniform(LOW,HIGH), uniform(LOW,HIGH), int(LOW,HIGH[,STEP]) or choice(A,B,...)"
_NOT_SEARCHED = ("task", "checkpoint_dir", "overwrite", "resume_step", *OF_MACHINE)

DEFAULT_TRIALS = 20
RANDOM_TRIALS_BEFORE_TPE = 5


class Dimension(NamedTuple):
    """One searched setting. `values` are its choices, or its low and high end, inclusive."""

    kind: str  # "loguniform", "uniform", "int" or "choice"
    values: Sequence[Any]
    step: int = 1

    def __str__(self) -> str:
        shown = [*self.values, self.step] if self.step > 1 else self.values
        return f"{self.kind}({', '.join(map(str, shown))})"

    def suggest(self, trial: optuna.Trial, name: str) -> object:
        if self.kind == "choice":
            return trial.suggest_categorical(name, self.values)
        if self.kind == "int":
            return trial.suggest_int(name, *self.values, step=self.step)
        return trial.suggest_float(name, *self.values, log=self.kind == "loguniform")


Space = Dict[str, Dimension]


def read_space(entries: Sequence[str], file: str | None = None) -> Space:
    """Parse `entries` of NAME=FORM, which override those of the file."""
    space: Space = {}
    for entry in entries:
        name, equals, form = entry.partition("=")
        if not equals:
            raise UserError(f"--space: expected NAME=FORM, where FORM is {_FORMS}")
        _add(space, name, form, "--space")
    space = {**(_read_file(file) if file else {}), **space}
    if not space:
        raise UserError(
            'nothing to search: give --space "lr=loguniform(1e-5,1e-3)" or --space_file'
        )
    return dict(sorted(space.items()))  # the order of the flags must not change the draws


def grid_of(space: Space) -> dict[str, Sequence[object]]:
    grid: dict[str, Sequence[object]] = {}
    for name, (kind, values, step) in space.items():
        if kind not in ("choice", "int"):
            raise UserError(f"a grid cannot cover {name}={space[name]}: list values with choice()")
        grid[name] = values if kind == "choice" else range(values[0], values[1] + 1, step)
    return grid


def _read_file(file: str) -> Space:
    space: Space = {}
    for name, form in read_object(file, example='{"n_batch": [16, 32]}').items():
        _add(space, name, form, file)
    return space


def _add(space: Space, name: str, form: object, source: str) -> None:
    name = name.strip().replace("-", "_")
    try:
        if name in _NOT_SEARCHED:
            raise UserError(f"{name} cannot be searched: the sweep sets it for each trial")
        if name in ("dev_share", "folds"):
            raise UserError(f"{name} cannot be searched: trials must be scored alike")
        if name == "plugins":
            raise UserError(
                "plugins cannot be searched: give them all, and search loss or callbacks"
            )
        if name in space:
            raise UserError(f"{name} is there twice")
        setting_named(name)
        space[name] = _choice(name, form) if isinstance(form, list) else _parse(name, str(form))
    except UserError as error:
        raise UserError(f"{source}: {error}") from None


def _parse(name: str, form: str) -> Dimension:
    match = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", form)
    kind, inside = match.groups() if match else ("", "")
    words = [word.strip().strip("'\"") for word in inside.split(",")] if inside.strip() else []
    if kind == "choice":
        return _choice(name, words)
    if (kind, len(words)) not in (("loguniform", 2), ("uniform", 2), ("int", 2), ("int", 3)):
        raise UserError(f"{name}: expected {_FORMS}, not {form!r}")

    low, high = (parse_item(name, word) for word in words[:2])
    if type(low) not in (int, float):
        raise UserError(f"{name} is not a number: list its values with choice()")
    if not low < high:
        raise UserError(f"{name}: the low end of {form} must be below the high end")
    if kind == "int":
        return _whole_numbers(name, form, words)
    if isinstance(low, int):
        raise UserError(f"{name} is a whole number: use int() or choice()")
    if kind == "loguniform" and low <= 0:
        raise UserError(f"{name}: loguniform() needs a low end above 0")
    return Dimension(kind, (low, high))


def _whole_numbers(name: str, form: str, words: Sequence[str]) -> Dimension:
    try:
        low, high, step = map(int, [*words, "1"][:3])
    except ValueError:
        raise UserError(f"{name}: {form} needs whole numbers") from None
    if step < 1 or (high - low) % step:
        raise UserError(f"{name}: the steps of {form} must lead from its low end to its high end")
    return Dimension("int", (low, high), step)


def _choice(name: str, items: Sequence[object]) -> Dimension:
    choices = tuple(parse_item(name, item) for item in items)
    if not choices or len(set(choices)) < len(choices):
        raise UserError(f"{name}: a choice needs at least one value, and none twice")
    return Dimension("choice", choices)


class Search(NamedTuple):
    sampler: str  # "tpe", "random" or "grid"
    seed: int

    def trials(self, space: Space, asked: int | None) -> int:
        if self.sampler != "grid":
            return asked or DEFAULT_TRIALS
        points = 1
        for axis in grid_of(space).values():
            points *= len(axis)
        return min(asked or points, points)

    def sampler_for(self, space: Space, number: int) -> optuna.samplers.BaseSampler:
        """Seed a sampler for one trial. One stream would repeat in a resumed or shared study."""
        samplers = require("optuna", "this sweep").samplers
        seed = zlib.crc32(f"{self.seed} {number}".encode())
        if self.sampler == "random":
            return samplers.RandomSampler(seed)
        if self.sampler == "grid":
            grid = samplers.GridSampler(grid_of(space), self.seed)
            grid.after_trial = lambda *_: None  # it would stop an `optimize` loop, and we have none
            return grid
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that constant_liar is experimental
            # constant_liar keeps a trial away from the points that others are training now.
            return samplers.TPESampler(
                seed=seed, n_startup_trials=RANDOM_TRIALS_BEFORE_TPE, constant_liar=True
            )
