"""question-answering"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar, List, Sequence, Union

from pydantic import BaseModel, Field

from evaluate.reading.spans import CANDIDATES
from mrc.inference.documents.hits import Hits
from mrc.serving.contracts.contract import Contract, Fields, Length, Overlap, Texts, TopK
from mrc.settings import Settings
from mrc.tasks.reading.requests import Answer, answer_requests, checked_request
from mrc.tasks.task import Voter
from mrc_base.errors import UserError
from tokenizations.words import word_ranges

_LONGEST_QUESTION = 10_000  # characters; it is tokenised whole, and again for each passage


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


class ReadingContract(Contract):
    name = "question-answering"
    Inputs, Parameters, Reply = Question, ReadingParameters, Union[FoundAnswer, List[FoundAnswer]]
    example: ClassVar = {"question": "Who wrote it?", "context": "Ada Lovelace wrote it in 1843."}
    settings: ClassVar = {
        "doc_stride": "window_overlap",
        "max_answer_len": "max_ans_length",
        "max_question_len": "max_query_length",
        "max_seq_len": "max_seq_length",
    }

    def changes(self, parameters: ReadingParameters, own: Settings) -> dict[str, Any]:
        changes, length = super().changes(parameters, own), parameters.max_seq_len
        if length is None:
            return changes
        if length > own.max_seq_length:
            raise UserError(f"max_seq_len {length} is over the server's {own.max_seq_length}")
        return {"max_query_length": min(own.max_query_length, max(1, length // 2)), **changes}

    def fewest_windows(self, inputs: Question) -> int:
        return len(inputs.context) if isinstance(inputs.context, list) else 1

    def answer(
        self, inputs: Question, parameters: ReadingParameters, voters: Sequence[Voter]
    ) -> Any:
        top_k, may_decline = parameters.top_k or 1, parameters.handle_impossible_answer
        if may_decline is not None:
            voters = [v._replace(task=replace(v.task, unanswerable=may_decline)) for v in voters]
        hits = self._search(inputs.question) if inputs.context is None else None
        request = hits.request if hits else checked_request((inputs.question, inputs.context))
        # Answers that widen to one text add up, so all that have a probability are needed.
        [answers] = answer_requests([request], voters, max(top_k, CANDIDATES * len(voters)))
        if parameters.align_to_words:
            answers = _in_whole_words(answers, request.passages)
        answers = answers[:top_k]
        if hits:
            more = ["file", "record", "context", "context_start"]
            answers = list(map(hits.located, answers))
        else:
            more = ["passage"] if isinstance(inputs.context, list) else []
        listed = [_described(answer, more) for answer in answers]
        return listed if top_k > 1 else listed[0]

    def _search(self, question: str) -> Hits:
        if self.documents is None:
            raise UserError("inputs.context is needed, since the server has no documents")
        return self.documents.search(question)


def _described(answer: Answer, more: Sequence[str]) -> dict[str, Any]:
    fields = {name: getattr(answer, name) for name in ("start", "end", *more)}
    return {"answer": answer.text, "score": answer.probability, **fields}


def _in_whole_words(answers: Sequence[Answer], passages: Sequence[str]) -> list[Answer]:
    """Answers that widen to one text add up, at the place of the likeliest."""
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


CONTRACT = ReadingContract
