"""Fine-tune BERT for machine reading comprehension, and answer questions with the result."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from mrc_base import __version__ as __version__
from mrc_base.errors import UserError

if TYPE_CHECKING:
    from mrc.commands.from_python import TrainingResult, train
    from mrc.inference.reader import Answer, Reader

__all__ = ["Answer", "Reader", "TrainingResult", "UserError", "train"]

_HOMES = {
    **dict.fromkeys(["Answer", "Reader"], "mrc.inference.reader"),
    **dict.fromkeys(["TrainingResult", "train"], "mrc.commands.from_python"),
}


def __getattr__(name: str) -> object:
    """Import each on first use, so that the command line starts at once."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
