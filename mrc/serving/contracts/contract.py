"""What the server asks of a family of tasks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, ClassVar, List, Mapping, Sequence

from pydantic import BaseModel, ConfigDict, Field, model_validator

from mrc.inference.documents import Documents
from mrc.inference.trained import TrainedModel
from mrc.settings import Settings
from mrc.tasks.task import Voter

MOST_LISTED = 100
FAULTS_LISTED = 4  # in a refusal

TopK = Annotated[int, Field(ge=1, le=MOST_LISTED)]
Length = Annotated[int, Field(ge=1, lt=2**31)]
Overlap = Annotated[int, Field(ge=0, lt=2**31)]
Texts = Annotated[List[str], Field(fail_fast=True)]  # an error for each wrong item would cost 1 kB


class Fields(BaseModel):
    """A field that we do not know is refused, since it would be ignored in silence."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _with_few_unknown_fields(cls, given: Any) -> Any:
        """Each would get an error of its own, and a refusal lists only the first few."""
        if not isinstance(given, dict):
            return given
        known = cls.model_fields
        unknown = islice((name for name in given if name not in known), FAULTS_LISTED)
        return {name: given[name] for name in (*known, *unknown) if name in given}


@dataclass(frozen=True)
class Contract(ABC):
    model: TrainedModel  # the first, where several vote
    documents: Documents | None

    name: ClassVar[str]  # Hugging Face's for the task
    Inputs: ClassVar[Any]  # the types of a request's two parts, and of its reply
    Parameters: ClassVar[Any]
    Reply: ClassVar[Any]
    example: ClassVar[Any]  # of inputs
    settings: ClassVar[Mapping[str, str]]  # the parameters that replace a setting, and which

    def changes(self, parameters: Any, own: Settings) -> dict[str, Any]:
        """What this request sets in place of a model's `own` settings."""
        given = {setting: getattr(parameters, name) for name, setting in self.settings.items()}
        return {setting: value for setting, value in given.items() if value is not None}

    def fewest_windows(self, inputs: Any) -> int:
        """A lower bound that takes no work, by which too many texts are refused at once."""
        return 1

    @abstractmethod
    def answer(self, inputs: Any, parameters: Any, voters: Sequence[Voter]) -> Any:
        """The JSON of a `Reply`. The voters' settings have the `changes`."""
