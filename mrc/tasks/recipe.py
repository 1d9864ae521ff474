"""The recipe for a user's own data: one seed, a dev set, and enough updates for a small file."""

from __future__ import annotations

import math
from typing import Sequence

from mrc.settings import Settings, SettingValues
from mrc.tasks.base import Example
from mrc_base.log import log
from preprocess.windows.parts import Part, TooFewGroups

_FEWEST_TO_SPLIT = 30  # a score on fewer than ten examples says nothing
_DEV_SIZES = (200, 2000)  # between these, dev is a tenth
_LARGEST_DEV_SHARE = 1 / 3
_BATCHES = (32, 16, 8)
_MOST_EVALUATIONS = 6


def dev_share(examples: Sequence[Example], labelled: int, given: SettingValues) -> SettingValues:
    """Propose a share of the training data as dev, unless the user has said where dev is from."""
    if given.keys() & {"dev_file", "dev_share", "folds"}:
        return {}
    wanted = min(max(labelled / 10, _DEV_SIZES[0]), _DEV_SIZES[1])
    share = float(f"{min(wanted / labelled, _LARGEST_DEV_SHARE):.2g}")
    if labelled < _FEWEST_TO_SPLIT:
        cause = f"a score takes {_FEWEST_TO_SPLIT}"
    elif _takes_most(share, [each.group for each in examples]):
        cause = "most share one passage or text"
    else:
        return {"dev_share": share}
    log.warning(
        f"nothing is held out of these {labelled:,} examples, since {cause}. So the model gets no "
        "score, unless you give a --dev_file."
    )
    return {}


def _takes_most(share: float, groups: Sequence[str]) -> bool:
    """Whether dev would get over half of the examples, since a group is never cut."""
    try:
        return 2 * sum(Part(2, share, 0, held_out=True).holds(groups)) > len(groups)
    except TooFewGroups:
        return True


def schedule(windows: float, has_head: bool, given: SettingValues) -> SettingValues:
    """Propose smaller batches, and then more epochs, until a small file gives enough updates.

    A new head needs about 200 updates. A trained one needs few, and more make it forget.
    """
    fewest_updates, most_epochs = (100, 3) if has_head else (200, 40)
    epochs = given.get("train_epochs", Settings.train_epochs)
    enough = (size for size in _BATCHES if epochs * windows / size >= fewest_updates)
    batch = given.get("n_batch") or max(next(enough, _BATCHES[-1]), given.get("n_batch_start", 1))
    # Uncorrected, Adam's first hundred steps are 3 to 6 times too large. That is all of a short
    # run, and it undoes what a reader knows.
    is_small = Settings.train_epochs * windows / Settings.n_batch < fewest_updates
    chosen = {"n_batch": batch, "bias_correction": has_head or is_small}
    needed = min(math.ceil(fewest_updates / math.ceil(windows / batch)), most_epochs)
    if needed <= epochs or given.keys() & {"train_epochs", "max_steps"}:
        return chosen
    period = math.ceil(needed / _MOST_EVALUATIONS)
    return {**chosen, "train_epochs": float(needed), "eval_epochs": float(period)}
