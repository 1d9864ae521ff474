"""Answer a question with any number of spans, by tagging each word of its passage."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Mapping, Sequence, cast

import numpy as np

from evaluate.labels import softmax
from evaluate.reading.scorers import labelled
from evaluate.spans.scoring import first_words, gold_texts, normalized, read_spans, tally_spans
from evaluate.tally import Tally
from models.config import Head
from mrc.settings import Settings
from mrc.tasks.base import (
    BY_POSITION,
    Calibration,
    Evaluation,
    Outputs,
    Predictions,
    Result,
    Scores,
    Signature,
    Task,
)
from mrc.tasks.inspection import Inspector
from mrc.tasks.protocols import (
    Checks,
    Duplicates,
    FileFormats,
    HasSample,
    Inspectable,
    Reviewable,
    Servable,
    Tallied,
)
from mrc.tasks.reading.requests import checked_request, questions_of
from mrc.tasks.reading.task import QuestionInspector
from mrc.tasks.review import Comparison, Review
from mrc.tasks.spans import decoding
from mrc.tasks.spans.decoding import Texts
from mrc.tasks.spans.review import compare, review
from mrc.tasks.spans.sample import write_sample
from mrc.tasks.splits import counts_first, warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from mrc_base.log import log
from preprocess.reading.answers import located, refuse_ambiguous_blanks
from preprocess.reading.examples import Question
from preprocess.reading.fields import named_columns
from preprocess.spans.files import read_with_parts
from preprocess.spans.store import ISSUES, OUTSIDE, TAGS, SpansStore, build_spans, load_spans
from preprocess.windows.cache import DataSource
from preprocess.windows.features import Features
from tokenizations.tokenizer import Tokenizer

if TYPE_CHECKING:
    from models.heads.network import Network


@dataclass(frozen=True)
class SpansTask(
    Tallied[Question, Texts],
    Servable[Question],
    Reviewable[Question, Texts],
    Inspectable,
    HasSample,
    Checks[Question, Texts],
    Duplicates[Question],
    FileFormats[Texts],
    Task[Question, Texts],
):
    labels: tuple[str, ...] = TAGS

    architecture = "ForTokenClassification"
    metrics = ("exact_f1", "overlap_f1")
    also_logged = ("exact_precision", "exact_recall", "overlap_precision", "overlap_recall")
    noun = "question"
    input_flags = ("question", "context")
    tokenizer_options: ClassVar = {"join_lines": True}
    signature = Signature({"logits": (*BY_POSITION, "labels")}, {"label_ids": BY_POSITION})

    # Data

    def read(self, files: Sequence[str], settings: Settings) -> Sequence[Question]:
        columns = named_columns(settings.text_columns, settings.label_column)
        return read_with_parts(files, settings.encoding, columns, bool(settings.unanswerable))

    def labelled(self, examples: Sequence[Question]) -> list[Question]:
        """Select those with gold answers, or none if all are empty, as in many test sets."""
        return labelled(examples) if any(question.answers for question in examples) else []

    def featurize(
        self, examples: Sequence[Question], tokenizer: Tokenizer, settings: Settings
    ) -> SpansStore:
        store = build_spans(examples, tokenizer, window_shape(settings))
        _warn_of_losses("input", store, settings)
        return store

    def load(
        self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str
    ) -> SpansStore:
        columns = named_columns(settings.text_columns, settings.label_column)
        shape, blanks = window_shape(settings), bool(settings.unanswerable)
        store = load_spans(source, tokenizer, shape, columns, blanks)
        self.validate(split, store.examples, settings)
        if source.training and not store.start_positions.any():
            raise UserError(
                f"{source}: no question has answers in its passage to train on. If they are under "
                "another name, give it with --label_column."
            )
        if settings.strict:
            store.faults.refuse("question")
        if source.training:
            store.negative_windows = settings.negative_windows
        return store

    def summarize(self, split: str, features: Features, settings: Settings) -> dict[str, object]:
        store = cast(SpansStore, features)
        report = store.report
        log.info(
            f"{split}: {report['questions']:,} questions in {len(store):,} windows; "
            f"{report['spans']:,} spans; {report['without_an_answer']:,} questions have none"
        )
        for kind in filter(report.get, ISSUES):
            first = store.faults.first_of_kind.get(kind) or f"id {report[f'{kind}_ids'][0]}"
            log.warning(f"{split}: {ISSUES[kind]}: {report[kind]:,} ({first})")
        _warn_of_losses(split, store, settings)
        return counts_first(report)

    def write_sample(self, folder: Path) -> tuple[Path, Path]:
        return write_sample(folder)

    def inspector(self, split: str, features: Features, vocabulary: Sequence[str]) -> Inspector:
        return _SpansInspector(split, features, vocabulary)

    # Model

    @property
    def network(self) -> Network:
        from models.heads.tagging import TaggingNetwork

        return TaggingNetwork(len(TAGS))

    def accepts(self, head: Head) -> bool:
        return super().accepts(head) and sorted(head.labels) == sorted(TAGS)

    def for_model(self, head: Head, settings: Settings) -> SpansTask:
        if not self.accepts(head):
            raise UserError(f"--task {self.name} needs a model whose labels are O, B and I")
        return replace(self, labels=head.labels)

    # Results

    def decode(self, results: Sequence[Result]) -> Predictions[Texts]:
        return decoding.as_predictions(decoding.find_spans(results))

    @property
    def calibrated(self) -> tuple[str, ...]:
        return (decoding.THRESHOLD,)

    def evaluate(
        self,
        features: Features,
        outputs: Outputs,
        settings: Settings,
        calibration: Calibration | None = None,
    ) -> Evaluation[Texts]:
        if calibration is None and self.labelled(features.examples):
            return decoding.calibrate_and_score(Result(self, features, outputs, settings))
        return super().evaluate(features, outputs, settings, calibration)

    def tally(self, labelled: Sequence[Question], predictions: Mapping[str, Texts]) -> Tally:
        return tally_spans(labelled, predictions)

    def read_predictions(self, path: Path) -> Mapping[str, Texts]:
        return read_spans(path)

    def parse_input(self, inputs: Mapping[str, Sequence[str]]) -> list[Question]:
        if len(inputs["context"]) > 1:
            raise UserError(f"--task {self.name} takes one --context. Put it in quotes.")
        return questions_of([checked_request((inputs["question"][0], inputs["context"]))])

    def reply(self, examples: Sequence[Question], results: Sequence[Result]) -> JsonObject:
        [found] = decoding.find_spans(results)
        return {"spans": list(map(found.described, found.kept))}

    # Errors in the data and in the predictions

    def duplicate_key(self, example: Question) -> str:
        return example.text

    def disagree(self, one: Question, other: Question) -> bool:
        return set(map(normalized, gold_texts(one))) != set(map(normalized, gold_texts(other)))

    def validate(self, split: str, examples: Sequence[Question], settings: Settings) -> None:
        for name in ("negatives", "yes_no"):
            if getattr(settings, name):
                raise UserError(f"--{name} is for a reader of one span, not --task {self.name}")
        if settings.unanswerable is None and self.labelled(examples):
            refuse_ambiguous_blanks(examples)

    def baselines(self, dev: Features) -> dict[str, Scores]:
        scored = self.labelled(dev.examples)
        return {
            "the passage's first ten words": self.score(scored, first_words(scored)),
            "no span": self.score(scored, {x.id: [] for x in scored}),
        }

    def review(self, labelled: Sequence[Question], folder: Path) -> Review:
        found = self.read_predictions(folder / "predictions.json")
        return review([each for each in labelled if each.id in found], found, folder)

    def label_probabilities(self, examples: Sequence[Question], result: Result) -> dict[str, float]:
        """Give each question the probability of its least likely gold tag."""
        store, least = cast(SpansStore, result.features), {}
        for index, (question, words) in enumerate(zip(examples, decoding.words_of(result))):
            if question.answers is not None:
                golds = store.tags_at(words.rows, index)
                shares = softmax(words.logits)[np.arange(len(golds)), golds]
                is_there = all(located(each, question.context) for each in question.answers)
                least[question.id] = float(shares.min(initial=is_there))
        return least

    def compare(self, example: Question, prediction: Texts) -> Comparison:
        return compare(example, prediction)


class _SpansInspector(QuestionInspector):
    """Puts a tag on the first token of each word of an answer."""

    def mark(self, example: Question, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        if example.answers is None:
            return "no label", tokens
        tags = self.field("label_ids", window)
        marked = [f"{x}/{TAGS[tag]}" if tag > OUTSIDE else x for x, tag in zip(tokens, tags)]
        return "label: a tag on each word of the passage, O where none is shown", marked


def _warn_of_losses(split: str, store: SpansStore, settings: Settings) -> None:
    if store.report["truncated_questions"]:
        log.warning(
            f"{split}: {store.report['truncated_questions']:,} question(s) are cut to "
            f"--max_query_length {settings.max_query_length} tokens"
        )
    warn_of_unknown_tokens(split, store.report["unknown_token_share"])
