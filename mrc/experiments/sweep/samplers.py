"""Optuna's samplers, set up so that a resumed or shared study repeats no draw."""

from __future__ import annotations

import warnings
import zlib
from typing import Any, NamedTuple

from mrc.experiments.sweep.space import Space, grid_of
from mrc_base.optional import require

DEFAULT_TRIALS = 20
RANDOM_TRIALS_BEFORE_TPE = 5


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

    def sampler_for(self, space: Space, number: int) -> Any:
        """Each trial has a seed of its own: one stream would start over in every process."""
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
            # The liar keeps a trial away from the points that others are training now.
            return samplers.TPESampler(
                seed=seed, n_startup_trials=RANDOM_TRIALS_BEFORE_TPE, constant_liar=True
            )
