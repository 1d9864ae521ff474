"""Pair questions with similar passages that lack the answer, so that a model learns to abstain."""

from __future__ import annotations

from typing import Iterator, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.reading.examples import Question
from preprocess.reading.store import WindowStore, build_store
from preprocess.windows.parts import normalize_text
from preprocess.windows.store import FeatureData
from tokenizations.tokenizer import Tokenizer

_CHOICES = 8  # wrong passages for each question
_TRIED = 32  # the most alike, among which they are looked for
_BLOCK = 2048  # a passage is compared with this many neighbours, so the work grows with the data
_DIMENSIONS = 1024


class WithNegatives(WindowStore):
    """The windows of `plain`, and after them those of its questions with wrong passages."""

    def __init__(self, built: FeatureData, plain: WindowStore, count: int) -> None:
        super().__init__(built, plain.shape, plain.segments.template)
        self._plain, self.count = plain, count

    @property
    def plain(self) -> WindowStore:
        return self._plain

    def example_ids(self) -> list[str]:
        """Give each window's question id, without the NUL that marks a negative's."""
        own = len(self.plain)
        return [key if window < own else key[1:] for window, key in enumerate(self.ids())]


class SampledNegatives(WithNegatives):
    """A window for every wrong passage of every question. Each epoch samples `count`."""

    def sample_epoch(self, rng: np.random.RandomState) -> np.ndarray:
        first = len(self.plain)
        wrong = first + _sample(self.example_index[first:], self.count, rng)
        return np.concatenate([self.plain.sample_epoch(rng), wrong])


def for_training(store: WindowStore, share: float) -> SampledNegatives:
    """Add negative windows, which point at tokens that are already stored."""
    arrays, (questions, others) = store.arrays, _negative_pairs(store)
    if not len(questions):
        raise UserError(
            "--negatives needs questions that a span answers, and other passages that lack it. "
            "The training data has none."
        )
    begins, ends = (edges[others] for edges in store.passage_rows())
    rooms = store.shape.room(store.segments.template, 2) - arrays["question_sizes"][questions]
    sizes = np.minimum(ends - begins, rooms)
    slack = ends - begins - sizes
    added = {
        "example_index": questions,
        "passage_rows": begins + np.random.RandomState(0).randint(slack + 1),
        "passage_sizes": sizes,
    }
    for name in ("owned_begin", "owned_end", "start_positions", "end_positions", "verdicts"):
        added[name] = np.zeros_like(questions)
    longer = {
        name: np.concatenate([array, added[name].astype(array.dtype)]) if name in added else array
        for name, array in arrays.items()
    }
    built = FeatureData(longer, store.report, lambda: store.examples, store.faults)
    return SampledNegatives(built, store, _count(questions, share))


def for_calibration(store: WindowStore, share: float, tokenizer: Tokenizer) -> WindowStore:
    """Add a fixed sample of negatives to dev data, or its threshold would never abstain."""
    own, (questions, others) = store.examples, _negative_pairs(store)
    if not len(questions):
        return store
    drawn = _sample(questions, _count(questions, share), np.random.RandomState(0))
    wrong = [
        Question(f"\0{own[index].id}", own[index].text, own[other].context, ())
        for index, other in zip(questions[drawn].tolist(), others[drawn].tolist())
    ]
    kinds = {"unanswerable": True, "yes_no": "verdicts" in store.arrays}
    both = build_store([*own, *wrong], tokenizer, store.shape, training=False, **kinds)
    built = FeatureData(both.arrays, store.report, lambda: both.examples, store.faults)
    return WithNegatives(built, store, len(wrong))


def _count(questions: np.ndarray, share: float) -> int:
    return max(1, round(share * len(np.unique(questions))))


def _sample(questions: np.ndarray, count: int, rng: np.random.RandomState) -> np.ndarray:
    """Sample `count` indices into the sorted `questions`, at most one for each question."""
    _, firsts, choices = np.unique(questions, return_index=True, return_counts=True)
    return rng.permutation(firsts + rng.randint(choices))[:count]


def _negative_pairs(store: WindowStore) -> tuple[np.ndarray, np.ndarray]:
    """Pair each answered question, in order, with others whose passages lack its answer."""
    begins, ends = store.passage_rows()
    asked = np.flatnonzero(begins < ends)
    _, firsts, passage_of = np.unique(begins[asked], return_index=True, return_inverse=True)
    holders = asked[firsts].tolist()  # a question for each passage
    token_ids, examples = store.arrays["token_ids"], store.examples
    alike = list(_nearest_passages([token_ids[begins[each] : ends[each]] for each in holders]))
    # Labels are placed across case, spacing and Unicode forms, so answers are sought likewise.
    texts = [normalize_text(examples[each].context) for each in holders]

    pairs: list[tuple[int, int]] = []
    for index, own in zip(asked.tolist(), passage_of.tolist()):
        if store.answer_lengths[index]:
            golds = {normalize_text(gold.text) for gold in examples[index].answers or ()} - {""}
            lacking = [n for n in alike[own] if not any(gold in texts[n] for gold in golds)]
            pairs += [(index, holders[n]) for n in lacking[:_CHOICES]]
    questions, others = np.array(pairs, np.int32).reshape(-1, 2).T
    return questions, others


def _nearest_passages(passages: Sequence[np.ndarray]) -> Iterator[list[int]]:
    """Yield each passage's neighbours by shared rare tokens, the most similar first.

    The vectors hold whole numbers, whose products are exact, so every machine ranks alike.
    """
    if not passages:
        return
    tokens = [np.unique(passage) for passage in passages]
    in_how_many = np.bincount(np.concatenate(tokens))
    rarity = np.frexp(len(tokens) // np.maximum(in_how_many, 1))[1] - 1  # log2, rounded down
    rng = np.random.RandomState(0)
    places = rng.randint(_DIMENSIONS, size=len(rarity))
    weights = rarity * (in_how_many > 1) * rng.choice([-1, 1], len(rarity))
    for block in np.array_split(np.arange(len(tokens)), len(tokens) // _BLOCK + 1):
        vectors = np.array(
            [np.bincount(places[tokens[n]], weights[tokens[n]], _DIMENSIONS) for n in block]
        )
        products = vectors @ vectors.T
        similarity = products / np.sqrt(np.maximum(products.diagonal(), 1))
        np.fill_diagonal(similarity, -np.inf)
        ranked = np.argsort(-similarity, axis=1, kind="stable")[:, : min(_TRIED, len(block) - 1)]
        yield from block[ranked].tolist()
