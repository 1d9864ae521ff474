"""The contracts of the tasks that take a text: to classify it, tag it, or fill in its masks."""

from __future__ import annotations

from functools import cached_property
from typing import (
    ClassVar,
    List,
    Literal,
    Union,
    cast,
)

from pydantic import BaseModel, Field

from mrc.inference import replies
from mrc.serving.contracts.base import (
    MOST_LISTED,
    Contract,
    Fields,
    Length,
    Overlap,
    Run,
    Texts,
    TopK,
)
from mrc.serving.limits import Refusal
from mrc.settings import Settings, SettingValues
from mrc.tasks.classify.task import ClassifyTask
from mrc.tasks.ner.task import NerTask
from mrc.tasks.pretrain import filling
from mrc.tasks.pretrain.task import PretrainTask
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from preprocess.classify.examples import Text
from preprocess.pretraining.blanks import MASK, MaskedText
from preprocess.pretraining.store import mask_id

MOST_MASKS = 20  # each has a logit for every token there is, and its own copies of the text
_LONGEST_REPLY = 5_000_000


# Classification


class Pair(Fields):
    text: str
    text_pair: str | None = None


class ClassifyParameters(Fields):
    top_k: Length | None = None
    function_to_apply: Literal["softmax", "sigmoid", "none"] | None = None


class Label(BaseModel):
    label: str
    score: float


class ClassifyContract(Contract[Union[str, Pair], ClassifyParameters]):
    name, task_class = "text-classification", ClassifyTask
    Inputs, Parameters, Reply = Union[str, Pair], ClassifyParameters, List[List[Label]]
    example = "My card has not come yet."
    settings: ClassVar = replies.CLASSIFY_SETTINGS

    def answer(self, inputs: str | Pair, parameters: ClassifyParameters, run: Run) -> object:
        given = [inputs] if isinstance(inputs, str) else [inputs.text, inputs.text_pair]
        text = Text("", tuple(part for part in given if part is not None))
        if not all(part.strip() for part in text.parts):
            raise UserError("inputs: a text to classify must not be empty")
        return replies.labels(run([text]), parameters.function_to_apply)


# Named entities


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


class NerContract(Contract[str, NerParameters]):
    name, task_class = "token-classification", NerTask
    Inputs, Parameters, Reply = str, NerParameters, List[Entity]
    example = "Ada Lovelace was born in London."
    settings: ClassVar = replies.NER_SETTINGS

    def overrides(self, parameters: NerParameters, own: Settings) -> SettingValues:
        replies.validate_stride(parameters.stride, own)
        return super().overrides(parameters, own)

    def answer(self, inputs: str, parameters: NerParameters, run: Run) -> object:
        examples = cast(NerTask, self.model.task).parse_input({"text": [inputs]})
        return replies.entities(run(examples), parameters.ignore_labels or ())[0]


# Filling masks


class FillParameters(Fields):
    top_k: TopK | None = None
    targets: Texts | None = Field(
        None, max_length=MOST_LISTED, description="Rank only the first token of each of these"
    )


class Filled(BaseModel):
    sequence: str
    score: float
    token: int | None = Field(description="Its id in the first model, if that has it")
    token_str: str


class FillContract(Contract[str, FillParameters]):
    name, task_class = "fill-mask", PretrainTask
    Inputs, Parameters, Reply = str, FillParameters, Union[List[Filled], List[List[Filled]]]
    example = f"Paris is in {MASK}."
    settings: ClassVar = {"top_k": "n_best"}

    def answer(self, inputs: str, parameters: FillParameters, run: Run) -> object:
        tokenizer = self.model.tokenizer
        text = inputs.replace(tokenizer.vocabulary[mask_id(tokenizer)], MASK)
        masks = text.count(MASK)
        if not masks:
            raise UserError(f"inputs: the text has no {MASK} to fill in")
        if masks > MOST_MASKS:
            raise Refusal(413, f"the text has {masks:,} masks, and the limit is {MOST_MASKS}")
        n_best = parameters.top_k or self.model.settings.n_best
        if len(text) * masks * n_best > _LONGEST_REPLY:
            raise Refusal(
                413,
                f"each guess repeats the text, so the reply would pass {_LONGEST_REPLY:,} "
                "characters. Send less text, or lower top_k.",
            )
        decoded = [filling.decode(x, parameters.targets) for x in run([MaskedText("", text)])]
        lists = [
            [self._described(each, text, place, masks) for each in listed]
            for place, listed in enumerate(filling.average(decoded, n_best).candidates(""))
        ]
        return lists if masks > 1 else lists[0]

    def _described(self, guess: JsonObject, text: str, place: int, masks: int) -> JsonObject:
        tokens = [guess["token"] if each == place else MASK for each in range(masks)]
        return {
            "sequence": filling.filled(text, tokens),
            "score": guess["probability"],
            "token": self._ids.get(guess["token"]),
            "token_str": guess["token"],
        }

    @cached_property
    def _ids(self) -> dict[str, int]:
        tokenizer = self.model.tokenizer
        return {filling.spelled(tokenizer, n): n for n in range(len(tokenizer.vocabulary))}
