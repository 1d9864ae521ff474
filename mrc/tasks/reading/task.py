"""What the reading tasks share: windows, the span head, decoding and scoring."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from evaluate.reading.scorers import CMRC, SQUAD, Scorer, is_chinese, labelled, score
from models.config import SPAN_HEAD, BertConfig, Head
from mrc.tasks.serving import Signature, Voter
from mrc.tasks.task import Evaluation, Tally, Task, warn_of_unknown_tokens
from mrc_base.errors import UserError
from mrc_base.log import log

if TYPE_CHECKING:
    import numpy as np
    import tensorflow.compat.v1 as tf

    from evaluate.reading.spans import Decoded, Span
    from models.layers import Mode
    from mrc.settings import Settings
    from preprocess.reading.examples import Question
    from preprocess.reading.store import WindowStore
    from preprocess.reading.windows import WindowShape
    from tokenizations.wordpiece import Tokenizer


@dataclass(frozen=True)
class ReadingTask(Task["WindowStore"]):
    name: str
    language: str  # "english", "simplified" or "traditional"
    unanswerable: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)

    metrics = ("em", "f1")
    noun = "question"
    typed_flags = ("question", "context")
    signature = Signature(("start_logits", "end_logits"), ("batch", "length"))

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

    @property
    def choices(self) -> object:
        return super().choices, self.unanswerable

    def for_model(self, head: Head, settings: Settings) -> ReadingTask:
        _shape(settings)  # refuses lengths that leave no room for a passage
        return self

    def load(
        self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, split: str
    ) -> WindowStore:
        from preprocess.reading.store import refuse_repairs
        from preprocess.reading.store_files import load_store

        store = load_store(
            files,
            tokenizer,
            _shape(settings),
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
        from mrc.tasks.reading.data import data_report

        self.warn_of_other_task(split, store.questions)
        return data_report(split, store, self.scorer, settings.max_ans_length, self.unanswerable)

    def require_labels(self, store: WindowStore) -> None:
        first, *_ = labelled(store.questions)
        if not self._has_labels(store.questions):
            raise UserError(
                f"{first.source}: no question has an answer, and --task {self.name} always gives "
                "one, so every step would score 0. Give a labelled file."
            )

    def dump(self, store: WindowStore, folder: Path, split: str, dump_format: str) -> Path:
        from preprocess.reading.dumps import write_dump

        return write_dump(store, folder, split, dump_format)

    def outputs(self, inputs: Mapping[str, tf.Tensor], config: BertConfig, mode: Mode) -> tf.Tensor:
        from models.heads.span import span_logits

        return span_logits(inputs, config, mode)

    def losses(self, outputs: tf.Tensor, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        from models.heads.span import span_losses

        return span_losses(outputs, inputs)

    def evaluate(
        self,
        store: WindowStore,
        outputs: Sequence[np.ndarray],
        settings: Settings,
        tuned: Mapping[str, float] | None = None,
    ) -> Evaluation:
        questions, decoded = store.questions, self.decode(store, outputs, settings)
        has_labels = self._has_labels(questions)
        scores: dict[str, float] = {}
        if tuned is None and has_labels:
            tuned, scores = self._tune(questions, decoded)
        tuned = dict(tuned or {})
        files = self.vote([decoded], [tuned], settings)
        if has_labels:
            scores = {**score(questions, files["predictions.json"], self.scorer), **scores}
        return Evaluation(scores, tuned, files)

    def examples_in(self, files: Sequence[str], settings: Settings) -> Sequence[Question]:
        from preprocess.reading.files import read_questions

        return read_questions(files, settings.encoding)

    def windows_of(
        self, examples: Sequence[Question], tokenizer: Tokenizer, settings: Settings
    ) -> WindowStore:
        from preprocess.reading.store import build_store

        questions = [question._replace(answers=None) for question in examples]
        store = build_store(
            questions, tokenizer, _shape(settings), training=False, unanswerable=self.unanswerable
        )
        cut = len(set(store.report["truncated_questions_ids"]))  # once, however many its passages
        if cut:
            log.warning(
                f"{cut:,} question(s) are cut to "
                f"--max_query_length {settings.max_query_length} tokens"
            )
        warn_of_unknown_tokens("input", store.report["unknown_token_share"])
        return store

    def decode(
        self, store: WindowStore, outputs: Sequence[np.ndarray], settings: Settings
    ) -> Decoded:
        from evaluate.reading.spans import decode

        return decode(
            store,
            outputs,
            n_best=settings.n_best,
            max_ans_length=settings.max_ans_length,
            unanswerable=self.unanswerable,
        )

    def vote(
        self, decoded: Sequence[Decoded], tuned: Sequence[Mapping[str, float]], settings: Settings
    ) -> dict[str, Any]:
        from evaluate.reading.spans import nbest_json
        from evaluate.reading.voting import vote

        nbest = vote(list(map(tuned_nbest, decoded, tuned)))
        files: dict[str, Any] = {
            "predictions.json": {key: spans[0].text for key, spans in nbest.items()},
            "nbest.json": nbest_json(nbest),
        }
        if self.unanswerable:
            files["null_odds.json"] = {
                key: sum(each.no_answer_scores[key] for each in decoded) / len(decoded)
                for key in decoded[0].no_answer_scores
            }
        return files

    def grade(self, examples: Sequence[Question], files: Mapping[str, Any]) -> dict[str, float]:
        if not self._has_labels(examples):
            return {}
        self.warn_of_other_task("input", examples)
        return score(examples, files["predictions.json"], self.scorer)

    def answer_typed(self, typed: Mapping[str, Any], voters: Sequence[Voter]) -> dict[str, Any]:
        from mrc.tasks.reading.requests import answer_requests, checked_request

        request = checked_request((typed["question"], typed["context"]))
        return asdict(answer_requests([request], voters, top_k=1)[0][0])

    def score_files(self, settings: Settings, predictions: Path) -> dict[str, Any]:
        from evaluate.predictions import read_predictions, warn_of_unknown_ids

        questions = self.examples_in(settings.dev_file, settings)
        self.warn_of_other_task("dev", questions)
        answers = read_predictions(predictions)
        warn_of_unknown_ids(predictions, answers, (q.id for q in questions), settings.dev_file)
        return score(questions, answers, self.scorer)

    def tally(self, gold_files: Sequence[str], predictions: Path, settings: Settings) -> Tally:
        import numpy as np

        from evaluate.predictions import read_predictions
        from preprocess.reading.files import read_questions

        answers = read_predictions(predictions)
        questions = labelled(read_questions(gold_files, settings.encoding))
        rows = [(*self.scorer.grade(q, answers[q.id]), 1) for q in questions if q.id in answers]
        return Tally(
            np.array(rows, float).reshape(-1, 3),
            lambda sums: {m: 100 * sums[..., k] / sums[..., 2] for k, m in enumerate(self.metrics)},
        )

    def write_sample(self, folder: Path) -> None:
        from mrc.tasks.reading.sample import write_sample

        write_sample(folder, self.language, self.unanswerable)

    def _has_labels(self, questions: Sequence[Question]) -> bool:
        """Test sets often hide their answers as empty ones, which only squad2 could get right."""
        if self.unanswerable:
            return any(question.answers is not None for question in questions)
        return any(question.answers for question in questions)

    def _tune(
        self, questions: Sequence[Question], decoded: Decoded
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The threshold and temperature that suit these questions, and what they achieve."""
        from evaluate.reading.calibration import calibrate
        from evaluate.reading.threshold import best_threshold, with_margin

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


def _shape(settings: Settings) -> WindowShape:
    from preprocess.reading.windows import WindowShape

    return WindowShape(settings.max_seq_length, settings.doc_stride, settings.max_query_length)


def tuned_nbest(decoded: Decoded, tuned: Mapping[str, float]) -> dict[str, list[Span]]:
    return decoded.nbest(tuned.get("no_answer_threshold", 0.0), tuned.get("temperature", 1.0))
