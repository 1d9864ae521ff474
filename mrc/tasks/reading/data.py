"""Questions as windows, and what the user should know about them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from evaluate.reading.ceiling import ceiling
from evaluate.reading.scorers import CMRC, Scorer, is_chinese, labelled
from mrc.settings import Settings
from mrc.tasks.data import Data, source_of, warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.reading.dumps import write_npy
from preprocess.reading.examples import Question
from preprocess.reading.files import read_questions
from preprocess.reading.store import WindowStore, build_store, load_store
from preprocess.windows.dumps import write_dump
from tokenizations.tokenizer import Tokenizer

_COUNTS = {
    "repaired": "labels repaired",
    "ambiguous": "ambiguous",
    "answer_not_found": "answers not in their passage",
    "dropped": "dropped from training",
    "truncated_questions": "questions truncated",
    "longer_than_window": "answers that no window holds",
}


@dataclass(frozen=True)
class ReadingData(Data[WindowStore]):
    task_name: str
    scorer: Scorer
    unanswerable: bool

    def examples_in(self, files: Sequence[str], settings: Settings) -> Sequence[Question]:
        return read_questions(files, settings.encoding)

    def windows_of(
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
        self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, split: str
    ) -> WindowStore:
        source = source_of(files, settings, split)
        store = load_store(source, tokenizer, window_shape(settings), self.unanswerable)
        if source.training and not len(store):
            raise UserError(f"{source}: no question has an answer to train on")
        if settings.strict:
            store.faults.refuse("question")
        return store

    def report(self, split: str, store: WindowStore, settings: Settings) -> dict[str, Any]:
        self.warn_of_other_task(split, store.examples)
        return _report(split, store, self.scorer, settings.max_ans_length, self.unanswerable)

    def dump(self, store: WindowStore, folder: Path, split: str, dump_format: str) -> Path:
        return write_dump(store, folder / f"{split}.{dump_format}", write_npy)

    def has_labels(self, examples: Sequence[Question]) -> bool:
        """Test sets often hide their answers as empty ones, which only squad2 could get right."""
        if self.unanswerable:
            return any(question.answers is not None for question in examples)
        return any(question.answers for question in examples)

    def labelled(self, examples: Sequence[Question]) -> Sequence[Question]:
        return labelled(examples)

    def require_labels(self, store: WindowStore) -> None:
        first, *_ = labelled(store.examples)
        if not self.has_labels(store.examples):
            raise UserError(
                f"{first.source}: no question has an answer, and --task {self.task_name} always "
                "gives one, so every step would score 0. Give a labelled file."
            )

    def warn_of_other_task(self, split: str, questions: Sequence[Question]) -> None:
        found = is_chinese(questions)
        if found is not None and found != (self.scorer is CMRC):
            seen, mend = (
                ("is Chinese", "--task cmrc2018 (simplified) or --task drcd (traditional)")
                if found
                else ("is not Chinese", "--task squad or --task squad2")
            )
            log.warning(
                f"{split}: the text {seen}, so the scorer of --task {self.task_name} does not "
                f"suit it. Use {mend}."
            )
        without_answer = sum(question.answers == () for question in questions)
        if not self.unanswerable and without_answer > len(questions) / 100:
            log.warning(
                f"{split}: {without_answer} questions have no answer, and --task {self.task_name} "
                "always gives one. Only --task squad2 learns to decline."
            )


def _report(
    split: str, store: WindowStore, scorer: Scorer, max_ans_length: int, unanswerable: bool
) -> dict[str, Any]:
    questions = store.examples
    too_long = [
        questions[index].id for index in np.flatnonzero(store.answer_lengths > max_ans_length)
    ]
    report = {
        **store.report,
        "longer_than_max_ans_length": len(too_long),
        "longer_than_max_ans_length_ids": too_long,
    }
    facts = [f"{len(questions):,} questions in {len(store):,} windows"]
    facts += [f"{report[kind]:,} {words}" for kind, words in _COUNTS.items() if report[kind]]
    if any(each.answers or (unanswerable and each.answers is not None) for each in questions):
        best = ceiling(store, scorer, max_ans_length=max_ans_length, unanswerable=unanswerable)
        report["ceiling"] = best
        facts.append(f"ceiling EM {best['em']:.2f}, F1 {best['f1']:.2f}")
    log.info(f"{split}: {'; '.join(facts)}")

    answers = np.count_nonzero(store.answer_lengths)
    if len(too_long) > answers / 100:
        log.warning(
            f"{split}: {len(too_long):,} answers ({len(too_long) / answers:.1%}) are longer than "
            f"--max_ans_length {max_ans_length}. They stay labels, but cannot be predicted whole."
        )
    warn_of_unknown_tokens(split, report["unknown_token_share"])
    # The counts go first, where a reader sees them before the long lists of ids.
    return dict(sorted(report.items(), key=lambda item: item[0].endswith("_ids")))
