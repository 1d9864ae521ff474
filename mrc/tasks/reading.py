"""What the reading tasks share: windows, the span head, decoding and scoring."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from evaluate.scoring import CMRC, SQUAD, Scorer, is_chinese, labelled, score
from models.config import SPAN_HEAD, BertConfig, Head
from mrc.tasks.task import Evaluation, Tally, Task
from mrc_base.errors import UserError
from mrc_base.log import log

if TYPE_CHECKING:
    import numpy as np
    import tensorflow.compat.v1 as tf

    from evaluate.spans import Decoded, Span
    from models.layers import Mode
    from mrc.settings import Settings
    from preprocess.examples import Question
    from preprocess.store import WindowStore
    from tokenizations.wordpiece import Tokenizer


@dataclass(frozen=True)
class ReadingTask(Task["WindowStore"]):
    name: str
    language: str  # "english", "simplified" or "traditional"
    unanswerable: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)

    metrics = ("em", "f1")

    @property
    def chinese(self) -> bool:
        return self.language != "english"

    @property
    def default_model(self) -> str:
        return "google-bert/bert-base-chinese" if self.chinese else super().default_model

    @property
    def head(self) -> Head:
        return SPAN_HEAD

    @property
    def scorer(self) -> Scorer:
        return CMRC if self.chinese else SQUAD

    def load(
        self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, split: str
    ) -> WindowStore:
        from preprocess.store import refuse_repairs
        from preprocess.store_files import load_store
        from preprocess.windows import WindowShape

        store = load_store(
            files,
            tokenizer,
            WindowShape(settings.max_seq_length, settings.doc_stride, settings.max_query_length),
            training=split == "train",
            limit=settings.most_examples(split),
            unanswerable=self.unanswerable,
            encoding=settings.encoding,
            cache_dir=settings.cache_dir,
        )
        if split == "train" and not len(store):
            raise UserError(f"{', '.join(files)}: no question has an answer to train on")
        if settings.strict:
            refuse_repairs(store)
        return store

    def report(self, split: str, store: WindowStore, settings: Settings) -> dict[str, Any]:
        from mrc.tasks.reading_report import data_report

        self.warn_of_other_task(split, store.questions)
        return data_report(split, store, self.scorer, settings.max_ans_length, self.unanswerable)

    def require_labels(self, store: WindowStore) -> None:
        labelled(store.questions)

    def dump(self, store: WindowStore, folder: Path, split: str, dump_format: str) -> Path:
        from preprocess.dumps import write_dump

        return write_dump(store, folder, split, dump_format)

    def outputs(self, inputs: Mapping[str, tf.Tensor], config: BertConfig, mode: Mode) -> tf.Tensor:
        from models.span_head import span_logits

        return span_logits(inputs, config, mode)

    def losses(self, outputs: tf.Tensor, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        from models.span_head import span_losses

        return span_losses(outputs, inputs)

    def evaluate(
        self,
        store: WindowStore,
        outputs: Sequence[np.ndarray],
        settings: Settings,
        tuned: Mapping[str, float] | None = None,
    ) -> Evaluation:
        from evaluate.spans import decode

        questions = store.questions
        decoded = decode(
            store,
            outputs,
            n_best=settings.n_best,
            max_ans_length=settings.max_ans_length,
            unanswerable=self.unanswerable,
        )
        has_labels = any(question.answers is not None for question in questions)
        scores: dict[str, float] = {}
        if tuned is None and has_labels:
            tuned, scores = self._tune(questions, decoded)
        tuned = dict(tuned or {})
        files = self.prediction_files(tuned_nbest(decoded, tuned), decoded.no_answer_scores)
        if has_labels:
            scores = {**score(questions, files["predictions.json"], self.scorer), **scores}
        return Evaluation(scores, tuned, files)

    def prediction_files(
        self, nbest: Mapping[str, Sequence[Span]], no_answer_scores: Mapping[str, float]
    ) -> dict[str, Any]:
        from evaluate.spans import nbest_json

        return {
            "predictions.json": {key: spans[0].text for key, spans in nbest.items()},
            "nbest.json": nbest_json(nbest),
            **({"null_odds.json": no_answer_scores} if self.unanswerable else {}),
        }

    def score_files(self, settings: Settings, predictions: Path) -> dict[str, Any]:
        from evaluate.predictions import read_predictions
        from preprocess.layouts import read_questions

        questions = read_questions(settings.dev_file, settings.encoding)
        self.warn_of_other_task("dev", questions)
        answers = read_predictions(predictions)
        strangers = sorted(answers.keys() - {question.id for question in questions})
        if strangers:
            log.warning(
                f"{predictions}: {len(strangers)} of its {len(answers)} ids, such as "
                f"{strangers[0]!r}, are not in {', '.join(settings.dev_file)}"
            )
        return score(questions, answers, self.scorer)

    def tally(self, gold_files: Sequence[str], predictions: Path, settings: Settings) -> Tally:
        import numpy as np

        from evaluate.predictions import read_predictions
        from preprocess.layouts import read_questions

        answers = read_predictions(predictions)
        questions = labelled(read_questions(gold_files, settings.encoding))
        rows = [(*self.scorer.grade(q, answers[q.id]), 1) for q in questions if q.id in answers]
        return Tally(
            np.array(rows, float).reshape(-1, 3),
            lambda sums: {m: 100 * sums[..., k] / sums[..., 2] for k, m in enumerate(self.metrics)},
        )

    def write_sample(self, folder: Path) -> None:
        from mrc.tasks.reading_sample import write_sample

        write_sample(folder, self.language, self.unanswerable)

    def _tune(
        self, questions: Sequence[Question], decoded: Decoded
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The threshold and temperature that suit these questions, and what they achieve."""
        from evaluate.calibration import calibrate
        from evaluate.threshold import best_threshold, with_margin

        tuned, scores, threshold = {}, {}, 0.0
        if self.unanswerable:
            best = best_threshold(questions, decoded, self.scorer)
            threshold = with_margin(best["best_f1_threshold"], decoded)
            tuned["no_answer_threshold"] = threshold
            at_zero = score(questions, decoded.answers(0.0), self.scorer)
            scores = {**best, "em_at_zero": at_zero["em"], "f1_at_zero": at_zero["f1"]}
        tuned["temperature"], errors = calibrate(questions, decoded, self.scorer, threshold)
        return tuned, {**scores, **errors}

    def warn_of_other_task(self, split: str, questions: Sequence[Question]) -> None:
        found = is_chinese(questions)
        if found is not None and found != self.chinese:
            seen, mend = (
                ("is Chinese", "--task cmrc2018 (simplified) or --task drcd (traditional)")
                if found
                else ("is not Chinese", "--task squad or --task squad2")
            )
            log.warning(
                f"{split}: the text {seen}, so the scorer of --task {self.name} does not suit it. "
                f"Use {mend}."
            )
        without_answer = sum(question.answers == () for question in questions)
        if not self.unanswerable and without_answer > len(questions) / 100:
            log.warning(
                f"{split}: {without_answer} questions have no answer, and --task {self.name} "
                "always gives one. Only --task squad2 learns to decline."
            )


def tuned_nbest(decoded: Decoded, tuned: Mapping[str, float]) -> dict[str, list[Span]]:
    return decoded.nbest(tuned.get("no_answer_threshold", 0.0), tuned.get("temperature", 1.0))
