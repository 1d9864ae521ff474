"""text-classification"""

from __future__ import annotations

from typing import Any, ClassVar, List, Literal, Sequence, Union

import numpy as np
from pydantic import BaseModel

from mrc.serving.contracts.contract import Contract, Fields, Length
from mrc.tasks.classify.task import LabelProbabilities
from mrc.tasks.task import Voter
from mrc_base.errors import UserError
from preprocess.classify.examples import Text


class Pair(Fields):
    text: str
    text_pair: str | None = None


class ClassifyParameters(Fields):
    top_k: Length | None = None
    function_to_apply: Literal["softmax", "sigmoid", "none"] | None = None


class Label(BaseModel):
    label: str
    score: float


class ClassifyContract(Contract):
    name = "text-classification"
    Inputs, Parameters, Reply = Union[str, Pair], ClassifyParameters, List[List[Label]]
    example = "My card has not come yet."
    settings: ClassVar = {"top_k": "n_best"}

    def answer(
        self, inputs: str | Pair, parameters: ClassifyParameters, voters: Sequence[Voter]
    ) -> Any:
        given = [inputs] if isinstance(inputs, str) else [inputs.text, inputs.text_pair]
        text = Text("", tuple(part for part in given if part is not None))
        if not all(part.strip() for part in text.parts):
            raise UserError("inputs: a text to classify must not be empty")
        decoded = [_scores(voter, text, parameters.function_to_apply) for voter in voters]
        listed = self.model.task.vote(decoded, (), voters[0].settings.n_best)["nbest.json"][""]
        return [[{"label": each["label"], "score": each["probability"]} for each in listed]]


def _scores(voter: Voter, text: Text, function: str | None) -> LabelProbabilities:
    if function in (None, "softmax"):
        return voter.decode([text])
    logits = np.array(voter.read([text])[1]["logits"], np.float64)
    scores = (1 + np.tanh(logits / 2)) / 2 if function == "sigmoid" else logits
    return LabelProbabilities([text.id], scores, voter.task.labels)


CONTRACT = ClassifyContract
