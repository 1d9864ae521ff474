"""Fine-tune BERT for machine reading comprehension, and answer questions with the result."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from mrc_base import __version__ as __version__
from mrc_base.errors import UserError

if TYPE_CHECKING:
    from models.families.family import Family
    from models.heads.network import Network
    from mrc.commands.from_python import TrainingResult, train
    from mrc.inference.dump_decoding import decode_answers
    from mrc.inference.pipeline import pipeline
    from mrc.inference.reader import Reader
    from mrc.registry import Preset, register
    from mrc.settings import Settings
    from mrc.tasks.base import Predictions, Result, Signature, Task
    from mrc.tasks.reading.requests import Answer
    from mrc.tasks.toolkit import read_records, text_features
    from mrc.training.callbacks.base import Callback, TrainerState
    from preprocess.windows.dump_reader import Dump
    from preprocess.windows.features import Features
    from tokenizations.tokenizer import Tokenizer

__all__ = [
    "Answer",
    "Callback",
    "Dump",
    "Family",
    "Features",
    "Network",
    "Predictions",
    "Preset",
    "Reader",
    "Result",
    "Settings",
    "Signature",
    "Task",
    "Tokenizer",
    "TrainerState",
    "TrainingResult",
    "UserError",
    "decode_answers",
    "pipeline",
    "read_records",
    "register",
    "text_features",
    "train",
]

_MODULES = {
    "models.families.family": ["Family"],
    "models.heads.network": ["Network"],
    "mrc.commands.from_python": ["TrainingResult", "train"],
    "mrc.inference.dump_decoding": ["decode_answers"],
    "mrc.inference.pipeline": ["pipeline"],
    "mrc.inference.reader": ["Reader"],
    "mrc.registry": ["Preset", "register"],
    "mrc.settings": ["Settings"],
    "mrc.tasks.base": ["Predictions", "Result", "Signature", "Task"],
    "mrc.tasks.reading.requests": ["Answer"],
    "mrc.tasks.toolkit": ["read_records", "text_features"],
    "mrc.training.callbacks.base": ["Callback", "TrainerState"],
    "preprocess.windows.dump_reader": ["Dump"],
    "preprocess.windows.features": ["Features"],
    "tokenizations.tokenizer": ["Tokenizer"],
}


def __getattr__(name: str) -> object:
    """Import each public name on first use, so that the command line starts at once."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
