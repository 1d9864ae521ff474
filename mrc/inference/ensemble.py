"""Which models the user means: those named, with each run folder standing for its seeds."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Mapping, Sequence

from mrc.inference.trained import TrainedModel, open_trained
from mrc_base.errors import UserError
from mrc_base.files import PathLike, read_versioned

_RESULTS, _RESULTS_FORMAT = "results.json", 1


def open_models(names: Sequence[PathLike], overrides: Mapping[str, Any]) -> list[TrainedModel]:
    models = [open_trained(model, overrides) for name in names for model in _models_in(name)]
    first = models[0]
    for other in models[1:]:
        if other.task.unanswerable != first.task.unanswerable:
            raise UserError(
                f"{first.files.name} is for --task {first.task.name} and {other.files.name} for "
                f"--task {other.task.name}, and only one of those may decline to answer. "
                "Give --task to read them alike."
            )
    return models


def _models_in(name: PathLike) -> list[PathLike]:
    folder = Path(os.path.expanduser(name))
    if (folder / "result.json").is_file() and (folder / "best").is_dir():  # a finished seed
        return [folder / "best"]
    if not ((folder / _RESULTS).is_file() and any(folder.glob("seed_*"))):
        return [name]
    finished = read_versioned(folder / _RESULTS, _RESULTS_FORMAT)["seeds"]
    bests = [folder / f"seed_{seed}" / "best" for seed in sorted(s["seed"] for s in finished)]
    for best in bests:
        if not best.is_dir():
            raise UserError(
                f"{best}: is missing, as it is after --save_best false. Name the models to use."
            )
    return list(bests)
