"""Distil a reader: align a teacher's starts and ends to the student's tokens, by characters."""

from __future__ import annotations

from typing import Sequence, cast

import numpy as np

from mrc.tasks.base import Outputs, Result
from mrc.tasks.protocols import TeacherTargets, teacher_softmax
from mrc.tasks.reading.decoding import may_abstain
from preprocess.reading.examples import Question
from preprocess.reading.store import WindowStore
from tokenizations.ragged import row_splits

# A question's places to start or end at: yes, no, no answer, and then its passage's tokens.
_VERDICTS, _NONE, _TOKENS = slice(0, 2), 2, 3


class SpanTargets(TeacherTargets[Question]):
    """`probabilities` is [places, 2]: start and end, for one question after another."""

    def __init__(self, store: WindowStore, unanswerable: bool, yes_no: bool) -> None:
        self._store, self._unanswerable, self._yes_no = store, unanswerable, yes_no
        self._index_of = {question.id: index for index, question in enumerate(store.examples)}
        self._labelled = any(question.answers is not None for question in store.examples)
        self._tops, self._bottoms = store.passage_rows()
        self._bounds = row_splits(_TOKENS + self._bottoms - self._tops)
        self.probabilities = np.zeros((self._bounds[-1], 2), np.float32)

    def add(self, examples: Sequence[Question], teacher: Result, temperature: float) -> None:
        store, outputs = cast(WindowStore, teacher.features), teacher.outputs
        firsts = np.searchsorted(store.example_index, np.arange(len(examples) + 1))
        temperature *= teacher.calibration.get("temperature", 1.0)
        impossible = {"no_answer"} if not may_abstain(teacher) else set()
        impossible |= (
            {"yes", "no"} if "yes_no_logits" not in teacher.task.signature.outputs else set()
        )
        for question, first, stop in zip(examples, firsts, firsts[1:]):
            index = self._index_of.get(question.id)
            if index is None:
                continue
            if self._labelled and question.kind in impossible:
                continue  # a teacher that can never give the label would only mislead
            logits, ranges = _over_passage(store, outputs, range(first, stop))
            logits[_NONE] -= teacher.calibration.get("no_answer_threshold", 0.0) / 2
            if len(ranges) and not (self._unanswerable and may_abstain(teacher)):
                logits[_NONE] = -np.inf
            if not self._yes_no:
                logits[_VERDICTS] = -np.inf
            own = self._store.arrays["token_ranges"][self._tops[index] : self._bottoms[index]]
            shares = align(teacher_softmax(logits / temperature, question), ranges, own)
            self.probabilities[self._bounds[index] : self._bounds[index + 1]] += shares

    def batch(self, windows: np.ndarray, length: int) -> np.ndarray:
        """Make the targets. A span that is not wholly in a window counts for its first position."""
        store = self._store
        targets = np.zeros((len(windows), 2 + length, 2), np.float32)
        for target, window in zip(targets, windows):
            index = store.example_index[window]
            top, row = self._tops[index], store.arrays["passage_rows"][window]
            shares = self.probabilities[self._bounds[index] : self._bounds[index + 1]]
            if window >= len(store.plain) or not shares.any():
                continue
            begin, end = store.passage_begin[window], store.passage_end[window]
            inside = shares[_TOKENS + row - top :][: end - begin]
            held = inside.sum(axis=0)
            target[_VERDICTS] = shares[_VERDICTS]
            target[2 + begin : 2 + end] = inside * (held.min() / np.maximum(held, 1e-30))
            target[2] = np.maximum(1 - target.sum(axis=0), 0)
        return targets[:, 0 if self._yes_no else 2 :].transpose(0, 2, 1)


def align(shares: np.ndarray, theirs: np.ndarray, ours: np.ndarray) -> np.ndarray:
    """Move probabilities from one tokenizer's tokens to another's, by their character ranges.

    A start goes to the token that a label with that start would begin at, and an end likewise.
    """
    starts = np.searchsorted(ours[:, 1], theirs[:, 0], side="right")
    ends = np.searchsorted(ours[:, 0], theirs[:, 1], side="left") - 1
    moved = np.zeros((_TOKENS + len(ours), 2))
    moved[:_TOKENS] = shares[:_TOKENS]
    for edge, tokens in enumerate([starts, ends]):
        # Without any token that is -1, the place of no answer.
        places = _TOKENS + np.minimum(np.maximum(tokens, 0), len(ours) - 1)
        moved[:, edge] += np.bincount(places, shares[_TOKENS:, edge], len(moved))
    return moved


def _over_passage(
    store: WindowStore, outputs: Outputs, windows: range
) -> tuple[np.ndarray, np.ndarray]:
    """Join a question's windows as decoding does: [places, 2] logits, and the tokens' ranges."""
    rows, sizes = store.arrays["passage_rows"], store.arrays["passage_sizes"]
    top, bottom = rows[windows[0]], rows[windows[-1]] + sizes[windows[-1]]
    logits = np.full((_TOKENS + bottom - top, 2), -np.inf)
    nulls = []
    for window in windows:
        own = np.stack([outputs["start_logits"][window], outputs["end_logits"][window]], axis=1)
        owned = np.arange(store.owned_begin[window], store.owned_end[window])
        places = _TOKENS + rows[window] - top + owned - store.passage_begin[window]
        logits[places] = np.maximum(logits[places], own[owned])
        nulls.append(own[0])
        if "yes_no_logits" in outputs:
            halves = outputs["yes_no_logits"][window][:, None] / 2
            logits[_VERDICTS] = np.maximum(logits[_VERDICTS], halves)
    logits[_NONE] = min(nulls, key=sum)
    return logits, store.arrays["token_ranges"][top:bottom]
