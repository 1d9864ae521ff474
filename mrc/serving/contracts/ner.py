"""token-classification"""

from __future__ import annotations

from typing import Any, ClassVar, List, Literal, Sequence

from pydantic import BaseModel, Field

from mrc.serving.contracts.contract import Contract, Fields, Overlap, Texts
from mrc.settings import Settings
from mrc.tasks.task import Voter
from mrc_base.errors import UserError


class NerParameters(Fields):
    aggregation_strategy: Literal["simple", "first", "average", "max"] | None = Field(
        None, description="All give whole entities, with each word tagged by its first token"
    )
    ignore_labels: Texts | None = Field(None, description="The types of entity to leave out")
    stride: Overlap | None = Field(None, description="The tokens that two windows share")


class Entity(BaseModel):
    entity_group: str
    score: float
    word: str
    start: int
    end: int


class NerContract(Contract):
    name = "token-classification"
    Inputs, Parameters, Reply = str, NerParameters, List[Entity]
    example = "Ada Lovelace was born in London."
    settings: ClassVar = {"stride": "window_overlap"}

    def changes(self, parameters: NerParameters, own: Settings) -> dict[str, Any]:
        # These windows are copies of their tokens, so tiny steps would fill the memory.
        if (parameters.stride or 0) > own.max_seq_length // 2:
            raise UserError(f"stride may be half a window at most: {own.max_seq_length // 2}")
        return super().changes(parameters, own)

    def answer(self, inputs: str, parameters: NerParameters, voters: Sequence[Voter]) -> Any:
        ignored = set(parameters.ignore_labels or ())
        return [
            {
                "entity_group": each["type"],
                "score": each["probability"],
                "word": each["text"],
                "start": each["start"],
                "end": each["end"],
            }
            for each in self.model.task.answer_typed({"text": [inputs]}, voters)["entities"]
            if each["type"] not in ignored
        ]


CONTRACT = NerContract
