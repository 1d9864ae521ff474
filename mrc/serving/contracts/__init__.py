"""Hugging Face's HTTP contract, in a module for each family of tasks."""

from __future__ import annotations

from importlib import import_module

from mrc.inference.documents import Documents
from mrc.inference.trained import TrainedModel
from mrc.serving.contracts.contract import Contract
from mrc.registry import TASKS


def contract_for(model: TrainedModel, documents: Documents | None) -> Contract:
    family = TASKS[model.task.name].family
    return import_module(f"{__name__}.{family}").CONTRACT(model, documents)
