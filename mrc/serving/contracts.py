"""The requests and replies of each task over HTTP: Hugging Face's, and a default for the rest."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import (
    Annotated,
    Any,
    Callable,
    ClassVar,
    Dict,
    Generic,
    List,
    Literal,
    Mapping,
    Sequence,
    TypeVar,
    Union,
    cast,
)

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from evaluate.labels import softmax
from evaluate.reading.spans import CANDIDATES
from mrc.inference.documents.index import Documents, Hits
from mrc.inference.model import Model
from mrc.serving.limits import Refusal
from mrc.settings import Settings, SettingValues
from mrc.tasks.base import Example, Result
from mrc.tasks.classify.task import ClassifyTask
from mrc.tasks.ner.task import NerTask
from mrc.tasks.pretrain import filling
from mrc.tasks.pretrain.task import PretrainTask
from mrc.tasks.protocols import Servable
from mrc.tasks.reading.requests import Answer, best_answers, checked_request, questions_of
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from preprocess.classify.examples import Text
from preprocess.pretraining.blanks import MASK, MaskedText
from preprocess.pretraining.store import mask_id
from tokenizations.words import word_ranges

MOST_LISTED = 100
FAULTS_LISTED = 4  # in a refusal
MOST_MASKS = 20  # each has a logit for every token there is, and its own copies of the text
_LONGEST_REPLY = 5_000_000
_LONGEST_QUESTION = 10_000  # characters; it is tokenised whole, and again for each passage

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

    name: ClassVar[str]  # the `pipeline_tag` that it is for
    task_class: ClassVar[type]  # the tasks that it can answer with
    Inputs: ClassVar[object]  # the types of a request's two parts, and of its reply
    Parameters: ClassVar[type[Fields]]
    Reply: ClassVar[object]
    example: ClassVar[str | dict[str, str]]  # of inputs
    settings: ClassVar[Mapping[str, str]] = {}  # the parameters that replace a setting, and which

    @property
    def description(self) -> str:
        return f"Hugging Face's contract for {self.name}."

    def overrides(self, parameters: ParametersT, own: Settings) -> SettingValues:
        """Return what this request sets in place of a model's `own` settings."""
        given = {setting: getattr(parameters, name) for name, setting in self.settings.items()}
        return {setting: value for setting, value in given.items() if value is not None}

    def fewest_windows(self, inputs: InputsT) -> int:
        """Give a lower bound without tokenising, so that too many texts are refused at once."""
        return 1

    @abstractmethod
    def answer(self, inputs: InputsT, parameters: ParametersT, run: Run) -> object:
        """Make the JSON of a `Reply`. `run` uses the models with the `overrides` applied."""


def contract_for(model: Model, documents: Documents | None) -> Contract:
    """Pick the contract of a `Servable` task by its `pipeline_tag`.

    Ours call their own tasks' methods, so another class with the same tag gets the default.
    """
    contract = CONTRACTS.get(cast(Servable, model.task).pipeline_tag)
    if contract is None or not isinstance(model.task, contract.task_class):
        contract = DefaultContract
    return contract(model, documents)


# Any task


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


# Reading


class Question(Fields):
    question: str = Field(max_length=_LONGEST_QUESTION)
    context: str | Texts | None = Field(
        None, description="A passage, or several. Leave it out to ask the server's documents."
    )


class ReadingParameters(Fields):
    top_k: TopK | None = Field(None, description="Above 1, the reply is a list")
    doc_stride: Overlap | None = Field(None, description="The tokens that two windows share")
    max_answer_len: Length | None = None
    max_question_len: Length | None = None
    max_seq_len: Length | None = Field(None, description="At most the server's --max_seq_length")
    handle_impossible_answer: bool | None = None
    align_to_words: bool | None = None


class FoundAnswer(BaseModel):
    answer: str = Field(description='"" at 0 and 0 for no answer')
    score: float
    start: int
    end: int
    passage: int | None = Field(None, description="Which, if the context was a list")
    file: str | None = Field(None, description="Of the documents; start and end count in it")
    record: str | None = Field(None, description="In a data file, the passage that they count in")
    context: str | None = Field(None, description="The piece of the document that was read")
    context_start: int | None = Field(None, description="Where that piece begins")


class ReadingContract(Contract[Question, ReadingParameters]):
    name, task_class = "question-answering", ReadingTask
    Inputs, Parameters, Reply = Question, ReadingParameters, Union[FoundAnswer, List[FoundAnswer]]
    example: ClassVar = {"question": "Who wrote it?", "context": "Ada Lovelace wrote it in 1843."}
    settings: ClassVar = {
        "doc_stride": "window_overlap",
        "max_answer_len": "max_ans_length",
        "max_question_len": "max_query_length",
        "max_seq_len": "max_seq_length",
    }

    def overrides(self, parameters: ReadingParameters, own: Settings) -> SettingValues:
        changes, length = super().overrides(parameters, own), parameters.max_seq_len
        if length is None:
            return changes
        if length > own.max_seq_length:
            raise UserError(f"max_seq_len {length} is over the server's {own.max_seq_length}")
        return {"max_query_length": min(own.max_query_length, max(1, length // 2)), **changes}

    def fewest_windows(self, inputs: Question) -> int:
        return len(inputs.context) if isinstance(inputs.context, list) else 1

    def answer(self, inputs: Question, parameters: ReadingParameters, run: Run) -> object:
        top_k, may_abstain = parameters.top_k or 1, parameters.handle_impossible_answer
        hits = self._search(inputs.question) if inputs.context is None else None
        request = hits.request if hits else checked_request((inputs.question, inputs.context))
        results = run(questions_of([request]))
        if may_abstain is not None:
            results = [
                x._replace(task=replace(cast(ReadingTask, x.task), unanswerable=may_abstain))
                for x in results
            ]
        # Answers that widen to one text add up, so all that have a probability are needed.
        [answers] = best_answers([request], results, max(top_k, CANDIDATES * len(results)))
        if parameters.align_to_words:
            answers = _in_whole_words(answers, request.passages)
        answers = answers[:top_k]
        if hits:
            more = ["file", "record", "context", "context_start"]
            answers = list(map(hits.locate, answers))
        else:
            more = ["passage"] if isinstance(inputs.context, list) else []
        listed = [_described(answer, more) for answer in answers]
        return listed if top_k > 1 else listed[0]

    def _search(self, question: str) -> Hits:
        if self.documents is None:
            raise UserError("inputs.context is needed, since the server has no documents")
        return self.documents.search(question)


def _described(answer: Answer, more: Sequence[str]) -> JsonObject:
    fields = {name: getattr(answer, name) for name in ("start", "end", *more)}
    return {"answer": answer.text, "score": answer.probability, **fields}


def _in_whole_words(answers: Sequence[Answer], passages: Sequence[str]) -> list[Answer]:
    """Widen answers to whole words. Those with the same text add up, at the likeliest's place."""
    words = {n: word_ranges(passages[n]) for n in {a.passage for a in answers} if n is not None}
    by_text: dict[str, Answer] = {}
    for answer in answers:
        if answer.passage is not None:
            touched = [
                w for w in words[answer.passage] if w[0] < answer.end and answer.start < w[1]
            ]
            start, end = touched[0][0], touched[-1][1]
            answer = replace(answer, text=passages[answer.passage][start:end], start=start, end=end)
        first = by_text.get(answer.text, replace(answer, probability=0.0))
        by_text[answer.text] = replace(first, probability=first.probability + answer.probability)
    return sorted(by_text.values(), key=lambda answer: -answer.probability)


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
    settings: ClassVar = {"top_k": "n_best"}

    def answer(self, inputs: str | Pair, parameters: ClassifyParameters, run: Run) -> object:
        given = [inputs] if isinstance(inputs, str) else [inputs.text, inputs.text_pair]
        text = Text("", tuple(part for part in given if part is not None))
        if not all(part.strip() for part in text.parts):
            raise UserError("inputs: a text to classify must not be empty")
        function = _SCORE_FUNCTIONS[parameters.function_to_apply or "softmax"]
        listed = cast(ClassifyTask, self.model.task).ranked(run([text]), function).candidates("")
        return [[{"label": each["label"], "score": each["probability"]} for each in listed]]


_SCORE_FUNCTIONS: Mapping[str, Callable[[Sequence[np.ndarray]], np.ndarray]] = {
    "softmax": softmax,
    "sigmoid": lambda logits: (1 + np.tanh(np.array(logits, np.float64) / 2)) / 2,
    "none": lambda logits: np.array(logits, np.float64),
}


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
    settings: ClassVar = {"stride": "window_overlap"}

    def overrides(self, parameters: NerParameters, own: Settings) -> SettingValues:
        # These windows are copies of their tokens, so tiny steps would fill the memory.
        if (parameters.stride or 0) > own.max_seq_length // 2:
            raise UserError(f"stride may be half a window at most: {own.max_seq_length // 2}")
        return super().overrides(parameters, own)

    def answer(self, inputs: str, parameters: NerParameters, run: Run) -> object:
        task, ignored = cast(NerTask, self.model.task), set(parameters.ignore_labels or ())
        examples = task.parse_input({"text": [inputs]})
        return [
            {
                "entity_group": each["type"],
                "score": each["probability"],
                "word": each["text"],
                "start": each["start"],
                "end": each["end"],
            }
            for each in task.reply(examples, run(examples))["entities"]
            if each["type"] not in ignored
        ]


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


CONTRACTS: Mapping[str | None, type[Contract]] = {
    each.name: each for each in (ReadingContract, ClassifyContract, NerContract, FillContract)
}
