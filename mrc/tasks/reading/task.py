"""Extractive question answering: point at the answer in its passage, or abstain."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    ClassVar,
    Mapping,
    Sequence,
    cast,
)

from evaluate.predictions import read_predictions
from evaluate.reading.label_probability import label_probability
from evaluate.reading.scorers import SCORERS, Scorer, labelled, tally_answers
from evaluate.reading.spans import Decoded
from evaluate.tally import Tally
from models.config import SPAN_HEAD, Head
from mrc.settings import Settings
from mrc.tasks.base import (
    BY_POSITION,
    BY_WINDOW,
    Axes,
    Calibration,
    Evaluation,
    Outputs,
    Predictions,
    Result,
    Scores,
    Signature,
    Task,
)
from mrc.tasks.inspection import Inspector, plain
from mrc.tasks.protocols import (
    Checks,
    Distillable,
    Duplicates,
    FileFormats,
    HasSample,
    Inspectable,
    Reviewable,
    Servable,
    Tallied,
)
from mrc.tasks.reading import decoding, validation
from mrc.tasks.reading.distillation import SpanTargets
from mrc.tasks.reading.requests import best_answers, checked_request, questions_of
from mrc.tasks.reading.review import read_cases, review
from mrc.tasks.reading.sample import write_sample
from mrc.tasks.reading.validation import all_answered, without_negatives
from mrc.tasks.review import Comparison, Review
from mrc.tasks.scoring import score_examples
from mrc.tasks.splits import files_of, warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from mrc_base.log import log
from preprocess.reading import negatives
from preprocess.reading.answers import with_blanks_resolved
from preprocess.reading.dumps import write_npy
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.fields import named_columns
from preprocess.reading.files import read_questions
from preprocess.reading.store import WindowStore, build_store, load_store
from preprocess.windows.cache import DataSource
from preprocess.windows.dumps import write_dump
from preprocess.windows.features import Features
from preprocess.windows.parts import normalize_text
from tokenizations.tokenizer import Tokenizer

if TYPE_CHECKING:
    from models.heads.network import Network

_VERDICTS = {1: "yes", 2: "no"}


@dataclass(frozen=True)
class ReadingTask(
    Tallied[Question, str],
    Servable[Question],
    Reviewable[Question, str],
    Distillable[Question],
    Inspectable,
    HasSample,
    Checks[Question, str],
    Duplicates[Question],
    FileFormats[str],
    Task[Question, str],
):
    scorer: str = "squad"
    unanswerable: bool = False
    yes_no: bool = False
    overlap: bool = True  # whether the answers in an n-best list may share text

    architecture = SPAN_HEAD.architecture
    metrics = ("em", "f1")
    noun = "question"
    input_flags = ("question", "context")
    pipeline_tag = "question-answering"
    tokenizer_options: ClassVar = {"join_lines": True}
    needs_passages: ClassVar[bool] = True

    @property
    def rules(self) -> Scorer:
        return SCORERS[self.scorer]

    @property
    def _kinds(self) -> dict[str, bool]:
        return {"unanswerable": self.unanswerable, "yes_no": self.yes_no}

    # Data

    def read(self, files: Sequence[str], settings: Settings) -> Sequence[Question]:
        columns = named_columns(settings.text_columns, settings.label_column)
        questions = read_questions(
            files, settings.encoding, columns=columns, needs_passages=self.needs_passages
        )
        return with_blanks_resolved(questions, self.unanswerable)

    def labelled(self, examples: Sequence[Question]) -> list[Question]:
        """Select those with gold answers, or none if all are empty, as in many test sets."""
        return labelled(examples) if any(question.answers for question in examples) else []

    def featurize(
        self, examples: Sequence[Question], tokenizer: Tokenizer, settings: Settings
    ) -> WindowStore:
        questions = [question._replace(answers=None) for question in examples]
        store = build_store(
            questions,
            tokenizer,
            window_shape(settings),
            training=False,
            unanswerable=self.unanswerable,
        )
        cut = len(store.report["truncated_questions_ids"])  # once, however many its passages
        if cut:
            log.warning(
                f"{cut:,} question(s) are cut to "
                f"--max_query_length {settings.max_query_length} tokens"
            )
        warn_of_unknown_tokens("input", store.report["unknown_token_share"])
        return store

    def load(
        self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str
    ) -> WindowStore:
        columns = named_columns(settings.text_columns, settings.label_column)
        store = load_store(
            source, tokenizer, window_shape(settings), self.unanswerable, self.yes_no, columns
        )
        if settings.release.fits_data:
            self.validate(split, store.examples, settings)
        if source.training and not len(store):
            advice = "".join(
                f". {each}" for each in validation.disallowed_kinds(store.examples, self._kinds)
            )
            if not any(each.blank or each.answers is not None for each in store.examples):
                advice += ". If the answers are under another name, give it with --label_column."
            raise UserError(f"{source}: no question has an answer to train on{advice}")
        if settings.strict:
            store.faults.refuse("question")
        if source.training:
            store.negative_windows = settings.negative_windows
        if settings.negatives and source.training:
            return negatives.for_training(store, settings.negatives)
        if settings.negatives and split == "dev" and all_answered(store.examples):
            return negatives.for_calibration(store, settings.negatives, tokenizer)
        return store

    def summarize(self, split: str, features: Features, settings: Settings) -> dict[str, object]:
        store = cast(WindowStore, features)
        self.warn_of_mismatch(split, without_negatives(store).examples, {})
        if split == "dev" and self.unanswerable and all_answered(store.examples):
            kept = " that --max_dev_examples has kept" if settings.max_dev_examples else ""
            log.warning(
                f"dev: every question{kept} has an answer, so no threshold can be fitted there, "
                "and it stays 0. Use some that have none, or add --negatives 0.5."
            )
        longest = settings.max_ans_length
        return validation.report_on(split, store, self.rules, longest, self.unanswerable)

    def dump(self, features: Features, path: Path) -> Path:
        return write_dump(without_negatives(features), path, write_npy)

    def write_sample(self, folder: Path) -> tuple[Path, Path]:
        return write_sample(folder, self.language, self.unanswerable, self.yes_no)

    def inspector(self, split: str, features: Features, vocabulary: Sequence[str]) -> Inspector:
        return QuestionInspector(split, without_negatives(features), vocabulary)

    # Model

    @property
    def signature(self) -> Signature:
        outputs: dict[str, Axes] = {"start_logits": BY_POSITION, "end_logits": BY_POSITION}
        labels: dict[str, Axes] = {"start_positions": BY_WINDOW, "end_positions": BY_WINDOW}
        if self.yes_no:
            outputs["yes_no_logits"], labels["verdicts"] = ("batch", "verdicts"), BY_WINDOW
        return Signature(outputs, labels)

    @property
    def network(self) -> Network:
        from models.heads.span import SpanNetwork

        return SpanNetwork(self.yes_no)

    def accepts(self, head: Head) -> bool:
        """Accept any head without labels, since span heads are saved under many class names."""
        return super().accepts(head) or not head.labels

    def for_model(self, head: Head, settings: Settings) -> ReadingTask:
        return self

    def teacher_targets(self, features: Features) -> SpanTargets:
        return SpanTargets(cast(WindowStore, features), self.unanswerable, self.yes_no)

    # Results

    def decode(self, results: Sequence[Result]) -> Predictions[str]:
        decoded = list(map(decoding.find_spans, results))
        return self.average(decoded, [x.calibration for x in results], results[0].settings.n_best)

    def average(
        self, decoded: Sequence[Decoded], calibrations: Sequence[Calibration], n_best: int
    ) -> Predictions[str]:
        """Rank the spans that each model found by their mean probability."""
        return decoding.average(decoded, calibrations, n_best, self.unanswerable)

    def tally(self, labelled: Sequence[Question], predictions: Mapping[str, str]) -> Tally:
        return tally_answers(labelled, predictions, self.rules)

    @property
    def calibrated(self) -> tuple[str, ...]:
        return ("no_answer_threshold", "temperature") if self.unanswerable else ("temperature",)

    def evaluate(
        self,
        features: Features,
        outputs: Outputs,
        settings: Settings,
        calibration: Calibration | None = None,
    ) -> Evaluation[str]:
        if calibration is not None or not self.labelled(features.examples):
            return super().evaluate(features, outputs, settings, calibration)
        return decoding.calibrate_and_score(Result(self, features, outputs, settings), self.rules)

    def read_predictions(self, path: Path) -> Mapping[str, str]:
        return read_predictions(path)

    def parse_input(self, inputs: Mapping[str, Sequence[str]]) -> list[Question]:
        return questions_of([checked_request((inputs["question"][0], inputs["context"]))])

    def reply(self, examples: Sequence[Question], results: Sequence[Result]) -> JsonObject:
        request = checked_request((examples[0].text, [each.context for each in examples]))
        return asdict(best_answers([request], results, top_k=1)[0][0])

    # Errors in the data and in the predictions

    def duplicate_key(self, example: Question) -> str:
        return example.text

    def is_comparable(self, example: Question) -> bool:
        return self.unanswerable or bool(example.answers)

    def disagree(self, one: Question, other: Question) -> bool:
        """Whether the answers differ. Two spans agree if one contains the other."""
        if one.kind != other.kind:
            return True
        ours, theirs = ([normalize_text(g.text) for g in x.answers or ()] for x in (one, other))
        return one.kind == "span" and not any(a in b or b in a for a in ours for b in theirs)

    def examples_of(self, split: str, features: Features, settings: Settings) -> Sequence[Question]:
        return without_negatives(features).examples

    def validate(self, split: str, examples: Sequence[Question], settings: Settings) -> None:
        untyped = {name for name in ("scorer", *self._kinds) if getattr(settings, name) is None}
        if self.labelled(examples):  # or it is not scored, or is refused for that
            where = ", ".join(files_of(settings, split))
            # Earlier releases have --labels_as_written, so their runs resume.
            if split == "train" and not settings.labels_as_written:
                validation.refuse_choices(examples, where)
                if settings.task == "qa":
                    validation.refuse_parts(examples, where)
            validation.refuse_mismatches(
                examples, where, settings.task, self.scorer, self._kinds, untyped
            )

    def scorable(self, examples: Sequence[Question]) -> Sequence[Question]:
        """Allow scoring a file in which every question is unanswerable."""
        return labelled(examples)

    def require_labels(self, dev: Features) -> None:
        raise UserError(
            f"{labelled(dev.examples)[0].source}: no question has an answer, so a score would say "
            "nothing of how a model reads. Give a labelled file."
        )

    def warn_of_mismatch(
        self, where: str, examples: Sequence[Question], predictions: Mapping[str, str]
    ) -> None:
        for mismatch in validation.mismatches(examples, self.scorer, self._kinds):
            log.warning(f"{where}: {mismatch}")

    def warn_of_collapse(self, who: str, dev: Features, predictions: Mapping[str, str]) -> None:
        if self.unanswerable:
            validation.warn_of_collapse(who, labelled(without_negatives(dev).examples), predictions)

    def baselines(self, dev: Features) -> dict[str, Scores]:
        own = without_negatives(dev).examples
        answers = {"the whole passage": {each.id: each.context for each in own}}
        if self.unanswerable:
            answers["always abstaining"] = {each.id: "" for each in own}
        return {name: score_examples(self, own, given) for name, given in answers.items()}

    def review(self, labelled: Sequence[Question], folder: Path) -> Review:
        return review(read_cases(folder, labelled, self.rules), len(labelled), self.language)

    def label_probabilities(self, examples: Sequence[Question], result: Result) -> dict[str, float]:
        own = examples[: len(without_negatives(result.features).examples)]
        calibration = result.calibration
        threshold = calibration.get("no_answer_threshold", 0.0) if self.unanswerable else None
        temperature = calibration.get("temperature", 1.0)
        return {
            question.id: label_probability(question, reading.windows, threshold, temperature)
            for question, reading in zip(own, decoding.readings(result))
            if question.answers is not None
        }

    def compare(self, example: Question, prediction: str) -> Comparison:
        golds = dict.fromkeys(gold.text for gold in example.answers or ())
        return Comparison(example.text, " ‖ ".join(golds), prediction)


class QuestionInspector(Inspector[Question]):
    """Marks the answer in the windows that hold it."""

    def describe(self, example: Question) -> list[tuple[str, str]]:
        golds = ", ".join(map(_spelt, dict.fromkeys(example.answers or ())))
        return [
            ("from", plain(example.source)),
            ("question", repr(example.text)),
            ("answers", "not labelled" if example.answers is None else golds or "none"),
        ]

    def mark(self, example: Question, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        store = cast(WindowStore, self.features)
        start, end = int(store.start_positions[window]), int(store.end_positions[window])
        verdict = "verdicts" in store.arrays and _VERDICTS.get(
            int(store.arrays["verdicts"][window])
        )
        if example.answers is None:
            return "no label", tokens
        if verdict or not start:
            return f"label: {verdict or 'no answer here'}", tokens
        (begin, _), (_, stop) = store.char_ranges([window, window], [start, end]).tolist()
        label = f"label: positions {start} to {end}, {example.context[begin:stop]!r}"
        return label, [*tokens[:start], ">>>", *tokens[start : end + 1], "<<<", *tokens[end + 1 :]]


def _spelt(gold: GoldAnswer) -> str:
    return repr(gold.text) if gold.start in (None, -1) else f"{gold.text!r} at {gold.start}"
