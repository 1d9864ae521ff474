"""The contracts of the tasks that answer a question: with one span, several, or an option."""

from __future__ import annotations

from typing import (
    ClassVar,
    List,
    Union,
    cast,
)

from pydantic import BaseModel, Field

from mrc.inference import replies
from mrc.inference.documents.index import LOCATION, Hits
from mrc.serving.contracts.base import (
    Contract,
    Fields,
    Length,
    NoParameters,
    Overlap,
    Run,
    Texts,
    TopK,
)
from mrc.settings import Settings, SettingValues
from mrc.tasks.choice.task import ChoiceTask
from mrc.tasks.reading.requests import checked_request, questions_of
from mrc.tasks.reading.task import ReadingTask
from mrc.tasks.spans.task import SpansTask
from mrc_base.errors import UserError
from preprocess.files.limits import MAX_OPTIONS

_LONGEST_QUESTION = 10_000  # characters; it is tokenised whole, and again for each passage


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
    overlap: bool | None = Field(None, description="False skips answers that overlap better ones")


class FoundAnswer(BaseModel):
    answer: str = Field(description='"" at 0 and 0 for no answer')
    score: float
    start: int
    end: int
    passage: int | None = Field(None, description="Which, if the context was a list")
    file: str | None = Field(None, description="Of the documents; start and end count in it")
    record: str | None = Field(None, description="In a data file, the passage that they count in")
    context: str | None = Field(None, description="The chunk of the document that was read")
    context_start: int | None = Field(None, description="Where context begins in the document")
    page: int | None = Field(None, description="The page of a PDF, counted from 1")
    heading: str | None = Field(None, description="The nearest heading above the answer")


class ReadingContract(Contract[Question, ReadingParameters]):
    name, task_class = "question-answering", ReadingTask
    Inputs, Parameters, Reply = Question, ReadingParameters, Union[FoundAnswer, List[FoundAnswer]]
    example: ClassVar = {"question": "Who wrote it?", "context": "Ada Lovelace wrote it in 1843."}
    settings: ClassVar = replies.READING_SETTINGS

    def overrides(self, parameters: ReadingParameters, own: Settings) -> SettingValues:
        length = parameters.max_seq_len or 0
        if length > own.max_seq_length:
            raise UserError(f"max_seq_len {length} is over the server's {own.max_seq_length}")
        return replies.with_room_for_passage(super().overrides(parameters, own), own)

    def fewest_windows(self, inputs: Question) -> int:
        return len(inputs.context) if isinstance(inputs.context, list) else 1

    def answer(self, inputs: Question, parameters: ReadingParameters, run: Run) -> object:
        may_abstain = parameters.handle_impossible_answer
        hits = self._search(inputs.question, may_abstain) if inputs.context is None else None
        request = hits.request if hits else checked_request((inputs.question, inputs.context))
        options = replies.AnswerOptions(
            top_k=parameters.top_k or 1,
            may_abstain=parameters.handle_impossible_answer,
            whole_words=bool(parameters.align_to_words),
            overlap=parameters.overlap is not False,
        )
        [answers] = replies.answers([request], run(questions_of([request])), options)
        if hits:
            more = list(LOCATION)
            answers = list(map(hits.locate, answers))
        else:
            more = ["passage"] if isinstance(inputs.context, list) else []
        return replies.describe_answers(answers, options.top_k, more)

    def _search(self, question: str, may_abstain: bool | None) -> Hits:
        if self.documents is None:
            raise UserError("inputs.context is needed, since the server has no documents")
        return self.documents.search(question, may_abstain)


# Several spans


class QuestionOnPassage(Fields):
    question: str = Field(max_length=_LONGEST_QUESTION)
    context: str


class FoundSpan(BaseModel):
    answer: str
    start: int
    end: int
    score: float


class SpansContract(Contract[QuestionOnPassage, NoParameters]):
    name, task_class = "multi-span-question-answering", SpansTask
    Inputs, Parameters, Reply = QuestionOnPassage, NoParameters, List[FoundSpan]
    example: ClassVar = {"question": "Who signed it?", "context": "Ada and Charles signed it."}

    @property
    def description(self) -> str:
        return "The reply lists the spans that answer, in the passage's order. It may be empty."

    def answer(self, inputs: QuestionOnPassage, parameters: NoParameters, run: Run) -> object:
        task = cast(SpansTask, self.model.task)
        examples = task.parse_input({"question": [inputs.question], "context": [inputs.context]})
        return [
            {"answer": x["text"], "start": x["start"], "end": x["end"], "score": x["probability"]}
            for x in task.reply(examples, run(examples))["spans"]
        ]


# Multiple choice


class QuestionWithOptions(Fields):
    question: str = Field(max_length=_LONGEST_QUESTION)
    options: Texts = Field(min_length=2, max_length=MAX_OPTIONS)
    context: str | None = Field(None, description="The passage, if there is one")


class ChoiceParameters(Fields):
    top_k: TopK | None = Field(None, description="List only this many options")


class RankedOption(BaseModel):
    option: str
    index: int = Field(description="Its place among the request's options, from 0")
    score: float


class ChoiceContract(Contract[QuestionWithOptions, ChoiceParameters]):
    name, task_class = "multiple-choice", ChoiceTask
    Inputs, Parameters, Reply = QuestionWithOptions, ChoiceParameters, List[RankedOption]
    example: ClassVar = {
        "question": "Who wrote it?",
        "options": ["Charles Babbage", "Ada Lovelace"],
        "context": "Ada Lovelace wrote it in 1843.",
    }

    @property
    def description(self) -> str:
        return "The reply lists the options, best first, each with its probability."

    def overrides(self, parameters: ChoiceParameters, own: Settings) -> SettingValues:
        return {"n_best": parameters.top_k or MAX_OPTIONS}

    def fewest_windows(self, inputs: QuestionWithOptions) -> int:
        return len(inputs.options)

    def answer(self, inputs: QuestionWithOptions, parameters: ChoiceParameters, run: Run) -> object:
        task = cast(ChoiceTask, self.model.task)
        texts = {"question": [inputs.question], "context": [inputs.context or ""]}
        examples = task.parse_input({**texts, "options": inputs.options})
        return [
            {"option": each["text"], "index": each["index"], "score": each["probability"]}
            for each in task.reply(examples, run(examples))["nbest"]
        ]
