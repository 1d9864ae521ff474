"""`Contract`, and the default one for a task that has none of its own."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import islice
from typing import (
    Annotated,
    Any,
    Callable,
    ClassVar,
    Dict,
    Generic,
    List,
    Mapping,
    Sequence,
    TypeVar,
    Union,
    cast,
)

from pydantic import BaseModel, ConfigDict, Field, model_validator

from mrc.inference import replies
from mrc.inference.documents.index import Documents
from mrc.inference.model import Model
from mrc.settings import Settings, SettingValues
from mrc.tasks.base import Example, Result
from mrc.tasks.protocols import Servable
from mrc_base.errors import UserError

MOST_LISTED = 100
FAULTS_LISTED = 4  # in a refusal

TopK = Annotated[int, Field(ge=1, le=MOST_LISTED)]
Length = Annotated[int, Field(ge=1, lt=2**31)]
Overlap = Annotated[int, Field(ge=0, lt=2**31)]
Texts = Annotated[List[str], Field(fail_fast=True)]  # an error for each wrong item would cost 1 kB

Run = Callable[[Sequence[Example]], Sequence[Result]]  # gives each model's result


class Fields(BaseModel):
    """A part of a request. An unknown field is refused, since it would be silently ignored."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _with_few_unknown_fields(cls, given: object) -> object:
        """Drop all but a few unknown fields: each costs an error, and a refusal lists few."""
        if not isinstance(given, dict):
            return given
        known = cls.model_fields
        unknown = islice((name for name in given if name not in known), FAULTS_LISTED)
        return {name: given[name] for name in (*known, *unknown) if name in given}


InputsT = TypeVar("InputsT")
ParametersT = TypeVar("ParametersT", bound=Fields)


@dataclass(frozen=True)
class Contract(ABC, Generic[InputsT, ParametersT]):
    """The types of a task's request and reply, and how to answer one."""

    model: Model  # the first of the ensemble
    documents: Documents | None

    name: ClassVar[str]  # the task's `pipeline_tag`, if it has one
    task_class: ClassVar[type[Servable]]  # the tasks that it can answer with
    Inputs: ClassVar[object]  # the types of a request's two parts, and of its reply
    Parameters: ClassVar[type[Fields]]
    Reply: ClassVar[object]
    example: ClassVar[str | Mapping[str, str | list[str]]]  # of inputs
    settings: ClassVar[Mapping[str, str]] = {}  # the parameters that replace a setting, and which

    @property
    def description(self) -> str:
        return f"Hugging Face's contract for {self.name}."

    def overrides(self, parameters: ParametersT, own: Settings) -> SettingValues:
        """Return what this request sets in place of a model's `own` settings."""
        return replies.overrides(vars(parameters), self.settings)

    def fewest_windows(self, inputs: InputsT) -> int:
        """Give a lower bound without tokenising, so that too many texts are refused at once."""
        return 1

    @abstractmethod
    def answer(self, inputs: InputsT, parameters: ParametersT, run: Run) -> object:
        """Make the JSON of a `Reply`. `run` uses the models with the `overrides` applied."""


class NoParameters(Fields):
    pass


class DefaultContract(Contract[Union[str, List[str]], NoParameters]):
    """Takes the text or texts of one input, and replies with what `predict` prints for them."""

    name, task_class = "prediction", Servable
    Inputs, Parameters, Reply = Union[str, Texts], NoParameters, Dict[str, Any]
    example = "Ada Lovelace was born in London."

    @property
    def description(self) -> str:
        return "Send a text, or a list of the texts of one input, such as a pair."

    def answer(self, inputs: str | list[str], parameters: NoParameters, run: Run) -> object:
        task = cast(Servable, self.model.task)
        texts, flags = [inputs] if isinstance(inputs, str) else inputs, task.input_flags
        if len(texts) < len(flags):
            raise UserError(f"inputs: give a text for each of: {', '.join(flags)}")
        by_flag = {flag: [text] for flag, text in zip(flags, texts)}
        by_flag[flags[-1]] += texts[len(flags) :]
        examples = task.parse_input(by_flag)
        return dict(task.reply(examples, run(examples)))
