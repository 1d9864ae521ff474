"""Multiple choice: pick one of a question's options, with or without a passage."""

from __future__ import annotations

import reprlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Mapping, Sequence, cast

import numpy as np

from evaluate.choice import accuracy_by_chance, option_probabilities, tally_choices
from evaluate.predictions import read_predictions
from evaluate.tally import Tally
from mrc.settings import Settings
from mrc.tasks.base import BY_WINDOW, Predictions, Result, Scores, Signature, Task
from mrc.tasks.choice.review import compare, review
from mrc.tasks.choice.sample import write_sample
from mrc.tasks.inspection import Inspector, plain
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
from mrc.tasks.review import Comparison, Review
from mrc.tasks.splits import counts_first, warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from mrc_base.log import log
from preprocess.choice.examples import ChoiceQuestion
from preprocess.choice.files import Columns, named_columns, read_choices
from preprocess.choice.store import ChoiceStore, build_store, load_store
from preprocess.files import limits
from preprocess.windows.cache import DataSource
from preprocess.windows.features import Features
from preprocess.windows.parts import normalize_text
from tokenizations.tokenizer import Tokenizer

if TYPE_CHECKING:
    from models.heads.network import Network

_MANY_WINDOWS = 32  # four times the usual micro-batch
_COUNTS = {
    "in_several_parts": "with a passage that is read in parts",
    "repeated_options": "that repeat an option",
    "unlabelled": "without an answer",
}


@dataclass(frozen=True)
class ChoiceTask(
    Tallied[ChoiceQuestion, str],
    Servable[ChoiceQuestion],
    Reviewable[ChoiceQuestion, str],
    Inspectable,
    HasSample,
    Checks[ChoiceQuestion, str],
    Duplicates[ChoiceQuestion],
    FileFormats[str],
    Task[ChoiceQuestion, str],
):
    architecture = "ForMultipleChoice"
    metrics = ("accuracy",)
    noun = "question"
    input_flags = ("question", "options")
    optional_flags = ("context",)
    pipeline_tag = "multiple-choice"
    tokenizer_options: ClassVar = {"join_lines": True}
    signature = Signature(
        outputs={"logits": BY_WINDOW}, labels={"label_ids": BY_WINDOW, "question_index": BY_WINDOW}
    )

    # Data

    def read(self, files: Sequence[str], settings: Settings) -> list[ChoiceQuestion]:
        return read_choices(files, _columns(settings), settings.encoding)

    def featurize(
        self, examples: Sequence[ChoiceQuestion], tokenizer: Tokenizer, settings: Settings
    ) -> ChoiceStore:
        store = build_store(examples, tokenizer, window_shape(settings))
        _warn_of_losses("input", store, settings)
        return store

    def load(
        self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str
    ) -> ChoiceStore:
        store = load_store(source, tokenizer, window_shape(settings), _columns(settings))
        if settings.strict:
            store.faults.refuse("question")
        return store

    def summarize(self, split: str, features: Features, settings: Settings) -> dict[str, object]:
        store = cast(ChoiceStore, features)
        report = store.report
        facts = [f"{report['questions']:,} questions in {len(store):,} windows"]
        facts += [f"{report[kind]:,} {words}" for kind, words in _COUNTS.items() if report[kind]]
        log.info(f"{split}: {'; '.join(facts)}")
        for first in store.faults.first_of_kind.values():
            log.warning(
                f"{split}: questions dropped from training: {report['dropped']:,} ({first})"
            )
        if split == "train" and report["most_windows"] > _MANY_WINDOWS:
            log.warning(
                f"train: the largest question has {report['most_windows']:,} windows, which must "
                "fit in memory together. --dry_run measures that, and --recompute needs less."
            )
        _warn_of_losses(split, store, settings)
        return counts_first(report)

    def write_sample(self, folder: Path) -> tuple[Path, Path]:
        return write_sample(folder)

    def inspector(self, split: str, features: Features, vocabulary: Sequence[str]) -> Inspector:
        return _ChoiceInspector(split, features, vocabulary)

    # Model

    @property
    def network(self) -> Network:
        from models.heads.choice import ChoiceNetwork

        return ChoiceNetwork()

    # Results

    def decode(self, results: Sequence[Result]) -> Predictions[str]:
        """Rank each question's options by the models' mean probability."""
        nbest = {}
        for question, *by_model in zip(results[0].features.examples, *map(_probabilities, results)):
            mean = np.mean(by_model, axis=0)
            ranks = np.argsort(-mean, kind="stable")[: results[0].settings.n_best].tolist()
            nbest[question.id] = [
                {"text": question.options[n], "index": n, "probability": round(float(mean[n]), 6)}
                for n in ranks
            ]
        return Predictions({key: listed[0]["text"] for key, listed in nbest.items()}, nbest)

    def tally(self, labelled: Sequence[ChoiceQuestion], predictions: Mapping[str, str]) -> Tally:
        return tally_choices(labelled, predictions)

    def read_predictions(self, path: Path) -> Mapping[str, str]:
        return read_predictions(path)

    def parse_input(self, inputs: Mapping[str, Sequence[str]]) -> list[ChoiceQuestion]:
        text, options = inputs["question"][0], inputs["options"]
        context, *more = inputs.get("context") or [""]
        if more:
            raise UserError("a multiple-choice question takes one --context. Put it in quotes.")
        if not all(each.strip() for each in (text, *options)):
            raise UserError("the question and each of its options must have some text")
        if not 2 <= len(options) <= limits.MAX_OPTIONS:
            raise UserError(f"give 2 to {limits.MAX_OPTIONS} options, not {len(options):,}")
        return [ChoiceQuestion("", text, context if context.strip() else "", list(options))]

    def reply(self, examples: Sequence[ChoiceQuestion], results: Sequence[Result]) -> JsonObject:
        listed = self.decode(results).candidates("")
        return {**listed[0], "nbest": listed}

    # Errors in the data and in the predictions

    def duplicate_key(self, example: ChoiceQuestion) -> str:
        return "\0".join([example.text, *sorted(map(normalize_text, example.options))])

    def disagree(self, one: ChoiceQuestion, other: ChoiceQuestion) -> bool:
        return normalize_text(str(one.label)) != normalize_text(str(other.label))

    def warn_of_mismatch(
        self, where: str, examples: Sequence[ChoiceQuestion], predictions: Mapping[str, str]
    ) -> None:
        answered = (each for each in examples if each.id in predictions)
        strays = [each.id for each in answered if predictions[each.id] not in each.options]
        if strays:
            log.warning(
                f"{where}: {len(strays):,} prediction(s) count as wrong, since each must be an "
                f"option's text, unlike {reprlib.repr(predictions[strays[0]])} for id {strays[0]}"
            )

    def baselines(self, dev: Features) -> dict[str, Scores]:
        scored = self.labelled(dev.examples)
        [(place, _)] = Counter(x.options.index(x.label) for x in scored).most_common(1)
        choices = {
            f"always option {place + 1}": {
                x.id: x.options[min(place, len(x.options) - 1)] for x in scored
            },
            "the longest option": {x.id: max(x.options, key=len) for x in scored},
        }
        scores = {name: self.score(scored, chosen) for name, chosen in choices.items()}
        return {"chance": {"accuracy": accuracy_by_chance(scored)}, **scores}

    def review(self, labelled: Sequence[ChoiceQuestion], folder: Path) -> Review:
        chosen = self.read_predictions(folder / "predictions.json")
        return review([each for each in labelled if each.id in chosen], chosen, folder)

    def label_probabilities(
        self, examples: Sequence[ChoiceQuestion], result: Result
    ) -> dict[str, float]:
        return {
            each.id: float(shares[[option == each.label for option in each.options]].sum())
            for each, shares in zip(examples, _probabilities(result))
            if each.label is not None
        }

    def compare(self, example: ChoiceQuestion, prediction: str) -> Comparison:
        return compare(example, prediction)


class _ChoiceInspector(Inspector[ChoiceQuestion]):
    def describe(self, example: ChoiceQuestion) -> list[tuple[str, str]]:
        return [
            ("from", plain(example.source)),
            ("question", repr(example.text)),
            ("options", ", ".join(map(repr, example.options))),
            ("answer", "not labelled" if example.label is None else repr(example.label)),
        ]

    def mark(
        self, example: ChoiceQuestion, window: int, tokens: list[str]
    ) -> tuple[str, list[str]]:
        number = cast(ChoiceStore, self.features).option_index[window] + 1
        label = {1: "label: right", 0: "label: wrong"}.get(int(self.field("label_ids", window)))
        return f"option {number} of {len(example.options)}; {label or 'no label'}", tokens


def _columns(settings: Settings) -> Columns:
    return named_columns(settings.text_columns, settings.label_column)


def _probabilities(result: Result) -> list[np.ndarray]:
    return option_probabilities(cast(ChoiceStore, result.features), result.outputs["logits"])


def _warn_of_losses(split: str, store: ChoiceStore, settings: Settings) -> None:
    if store.report["truncated_questions"]:
        log.warning(
            f"{split}: {store.report['truncated_questions']:,} question(s) are cut, since with an "
            f"option they pass --max_query_length {settings.max_query_length} or half a window"
        )
    warn_of_unknown_tokens(split, store.report["unknown_token_share"])
