"""Questions as windows, and what the user should know about them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Mapping, Sequence

import numpy as np

from evaluate.reading.ceiling import ceiling, spoilt_by_widening
from evaluate.reading.scorers import Scorer, labelled
from mrc.settings import Settings
from mrc.tasks.data import Data, files_of, warn_of_unknown_tokens, window_shape
from mrc.tasks.reading.choosing import misfits, refuse_misfits, unlearnt_kinds
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.reading import negatives
from preprocess.reading.dumps import write_npy
from preprocess.reading.examples import Question
from preprocess.reading.fields import named_columns
from preprocess.reading.files import read_questions
from preprocess.reading.no_answer import with_blanks_resolved
from preprocess.reading.store import WindowStore, build_store, load_store
from preprocess.windows.cache import DataSource
from preprocess.windows.dumps import write_dump
from preprocess.windows.parts import normalize_text
from tokenizations.tokenizer import Tokenizer

_HARDLY_EVER = 0.1  # as often as the labels ask for
_COUNTS = {
    "repaired": "labels repaired",
    "ambiguous": "ambiguous",
    "answer_not_found": "answers not in their passage",
    "dropped": "dropped from training",
    "truncated_questions": "questions truncated",
    "longer_than_window": "answers that no window holds",
    "widened": "labels widened to a token's edge",
    "negatives": "negatives",
}


@dataclass(frozen=True)
class ReadingData(Data[WindowStore]):
    scorer: Scorer
    unanswerable: bool
    yes_no: bool

    needs_passages: ClassVar[bool] = True

    def examples_in(self, files: Sequence[str], settings: Settings) -> Sequence[Question]:
        columns = named_columns(settings.text_columns, settings.label_column)
        questions = read_questions(
            files, settings.encoding, columns=columns, needs_passages=self.needs_passages
        )
        return with_blanks_resolved(questions, self.unanswerable)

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
        self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str
    ) -> WindowStore:
        columns = named_columns(settings.text_columns, settings.label_column)
        store = load_store(
            source, tokenizer, window_shape(settings), self.unanswerable, self.yes_no, columns
        )
        if settings.release.fits_data:
            self.refuse_misfits(split, store.examples, settings)
        if source.training and not len(store):
            mends = "".join(f". {each}" for each in unlearnt_kinds(store.examples, self._kinds))
            if not any(each.blank or each.answers is not None for each in store.examples):
                mends += ". If the answers are under another name, give it with --label_column."
            raise UserError(f"{source}: no question has an answer to train on{mends}")
        if settings.strict:
            store.faults.refuse("question")
        if source.training:
            store.negative_windows = settings.negative_windows
        if settings.negatives and source.training:
            return negatives.for_training(store, settings.negatives)
        if settings.negatives and split == "dev" and all_answered(store.examples):
            return negatives.for_tuning(store, settings.negatives, tokenizer)
        return store

    def examples_behind(
        self, store: WindowStore, split: str, settings: Settings
    ) -> Sequence[Question]:
        return _plain(store).examples

    def example_ids(self, store: WindowStore) -> list[str]:
        """A question that is put to a wrong passage has a null before its id."""
        own = len(_plain(store))
        return [key if window < own else key[1:] for window, key in enumerate(store.ids())]

    def asked_beside_group(self, example: Question) -> str:
        return example.text

    def disagree(self, one: Question, other: Question) -> bool:
        """An answer and a longer one that holds it are a matter of taste."""
        if one.kind != other.kind:
            return True
        ours, theirs = ([normalize_text(gold.text) for gold in x.answers or ()] for x in (one, other))
        return one.kind == "span" and not any(a in b or b in a for a in ours for b in theirs)

    def warn_of_habits(self, who: str, store: WindowStore, predictions: Mapping[str, str]) -> None:
        if not self.unanswerable:
            return
        questions = labelled(_plain(store).examples)
        total, lacking = len(questions), sum(each.kind == "no_answer" for each in questions)
        declined = sum(not predictions[each.id] for each in questions)
        facts = f"{declined:,} of {total:,} dev questions, of which {lacking:,} have no answer"
        if total - declined < _HARDLY_EVER * (total - lacking):
            log.warning(
                f"{who} {'always' if declined == total else 'nearly always'} declines ({facts}), "
                "so its score says little of its reading. Train longer, or a larger model."
            )
        elif declined < _HARDLY_EVER * lacking:
            log.warning(
                f"{who} {'hardly ever' if declined else 'never'} declines ({facts}). "
                "Train on more questions that have none, or add --negatives 0.5."
            )

    def report(self, split: str, store: WindowStore, settings: Settings) -> dict[str, Any]:
        self.warn_of_misfits(split, _plain(store).examples)
        if split == "dev" and self.unanswerable and all_answered(store.examples):
            kept = " that --max_dev_examples has kept" if settings.max_dev_examples else ""
            log.warning(
                f"dev: every question{kept} has an answer, so no threshold can be fitted there, "
                "and it stays 0. Use some that have none, or add --negatives 0.5."
            )
        return _report(split, store, self.scorer, settings.max_ans_length, self.unanswerable)

    def dump(self, store: WindowStore, folder: Path, split: str, dump_format: str) -> Path:
        return write_dump(_plain(store), folder / f"{split}.{dump_format}", write_npy)

    def answer_lengths(self, store: WindowStore) -> list[int]:
        return [length for length in store.answer_lengths.tolist() if length]

    def has_labels(self, examples: Sequence[Question]) -> bool:
        """Test sets often hide their answers as empty ones, so some question must have one."""
        return any(question.answers for question in examples)

    def is_labelled(self, example: Question) -> bool:
        return example.answers is not None if self.unanswerable else bool(example.answers)

    def labelled(self, examples: Sequence[Question]) -> Sequence[Question]:
        return labelled(examples)

    def require_labels(self, store: WindowStore) -> None:
        first, *_ = labelled(store.examples)
        if not self.has_labels(store.examples):
            raise UserError(
                f"{first.source}: no question has an answer, so a score would say nothing of how "
                "a model reads. Give a labelled file."
            )

    def refuse_misfits(self, split: str, examples: Sequence[Question], settings: Settings) -> None:
        untyped = {name for name in ("scorer", *self._kinds) if getattr(settings, name) is None}
        if not self.has_labels(examples):  # it is not scored, or is refused for that
            return
        refuse_misfits(
            examples,
            ", ".join(files_of(settings, split)),
            settings.task,
            self.scorer.name,
            self._kinds,
            untyped,
        )

    def warn_of_misfits(self, split: str, questions: Sequence[Question]) -> None:
        for misfit in misfits(questions, self.scorer.name, self._kinds):
            log.warning(f"{split}: {misfit}")

    @property
    def _kinds(self) -> dict[str, bool]:
        return {"unanswerable": self.unanswerable, "yes_no": self.yes_no}


def all_answered(questions: Sequence[Question]) -> bool:
    return not any(each.kind == "no_answer" for each in questions if each.answers is not None)


def _plain(store: WindowStore) -> WindowStore:
    return store.plain if isinstance(store, negatives.WithNegatives) else store


def _warn_of_widening(split: str, store: WindowStore, scorer: Scorer) -> None:
    spoilt, total = spoilt_by_widening(store, scorer), len(store.examples)
    if len(spoilt) > total / 100:
        question, label = spoilt[0]
        gold = next(gold.text for gold in question.answers or () if gold.start != -1)
        log.warning(
            f"{split}: {len(spoilt):,} answers begin or end inside a token, which lowers the "
            f"ceiling by {100 * len(spoilt) / total:.2f} of EM: {gold[:60]!r} becomes "
            f"{label[:60]!r} (id {question.id}). A --model with finer tokens loses less."
        )


def _report(
    split: str, store: WindowStore, scorer: Scorer, max_ans_length: int, unanswerable: bool
) -> dict[str, Any]:
    added = {"negatives": store.count} if isinstance(store, negatives.WithNegatives) else {}
    store = _plain(store)
    questions = store.examples
    too_long = [
        questions[index].id
        for index in np.flatnonzero(store.answer_lengths > max_ans_length).tolist()
    ]
    report = {
        **store.report,
        **added,
        "longer_than_max_ans_length": len(too_long),
        "longer_than_max_ans_length_ids": too_long,
    }
    facts = [f"{len(questions):,} questions in {len(store):,} windows"]
    if store.negative_windows is not None:
        report["windows_an_epoch"] = store.epoch_size
        facts[0] += f", of which an epoch draws {store.epoch_size:,}"
    facts += [f"{report[kind]:,} {words}" for kind, words in _COUNTS.items() if report.get(kind)]
    if any(each.answers or (unanswerable and each.answers is not None) for each in questions):
        best = ceiling(store, scorer, max_ans_length=max_ans_length, unanswerable=unanswerable)
        report["ceiling"] = best
        facts.append(f"ceiling EM {best['em']:.2f}, F1 {best['f1']:.2f} ({scorer.name} scorer)")
    log.info(f"{split}: {'; '.join(facts)}")

    answers = np.count_nonzero(store.answer_lengths)
    if len(too_long) > answers / 100:
        log.warning(
            f"{split}: {len(too_long):,} answers ({len(too_long) / answers:.1%}) are longer than "
            f"--max_ans_length {max_ans_length}. They stay labels, but cannot be predicted whole."
        )
    _warn_of_widening(split, store, scorer)
    warn_of_unknown_tokens(split, report["unknown_token_share"])
    # The counts go first, where a reader sees them before the long lists of ids.
    return dict(sorted(report.items(), key=lambda item: item[0].endswith("_ids")))
