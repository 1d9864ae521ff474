"""The requests and replies of each task over HTTP. They are Hugging Face's, where it has any."""

from __future__ import annotations

from typing import Mapping, cast

from mrc.inference.documents.index import Documents
from mrc.inference.model import Model
from mrc.serving.contracts.base import FAULTS_LISTED, Contract, DefaultContract, Fields
from mrc.serving.contracts.questions import ChoiceContract, ReadingContract, SpansContract
from mrc.serving.contracts.texts import ClassifyContract, FillContract, NerContract
from mrc.tasks.protocols import Servable

__all__ = [
    "CONTRACTS",
    "FAULTS_LISTED",
    "ClassifyContract",
    "Contract",
    "DefaultContract",
    "Fields",
    "ReadingContract",
    "contract_for",
]

CONTRACTS: Mapping[str, type[Contract]] = {
    each.name: each
    for each in (
        ReadingContract,
        SpansContract,
        ChoiceContract,
        ClassifyContract,
        NerContract,
        FillContract,
    )
}


def contract_for(model: Model, documents: Documents | None) -> Contract:
    """Pick the contract of a `Servable` task.

    Ours call their own tasks' methods, so they suit a subclass that keeps the `pipeline_tag`.
    Any other task gets the default.
    """
    task = cast(Servable, model.task)
    for contract in CONTRACTS.values():
        ours = contract.task_class
        if isinstance(task, ours) and task.pipeline_tag == ours.pipeline_tag:
            return contract(model, documents)
    return DefaultContract(model, documents)
