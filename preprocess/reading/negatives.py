"""Questions put to passages that are like their own but lack the answer, to learn to decline on."""

from __future__ import annotations

import unicodedata
from typing import Iterator, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.reading.examples import Question
from preprocess.reading.store import WindowStore, build_store
from preprocess.windows.store import Built
from tokenizations.tokenizer import Tokenizer

_CHOICES = 8  # wrong passages for each question
_TRIED = 32  # the most alike, among which they are looked for
_BLOCK = 2048  # a passage is compared with so many neighbours, so the work grows with the data
_DIMENSIONS = 1024


class WithNegatives(WindowStore):
    """The windows of `plain`, and after them those of its questions with wrong passages."""

    def __init__(self, built: Built, plain: WindowStore, count: int) -> None:
        super().__init__(built, plain.shape, plain.segments.template)
        self._plain, self.count = plain, count

    @property
    def plain(self) -> WindowStore:
        return self._plain

    def example_ids(self) -> list[str]:
        """A question that is put to a wrong passage has a null before its id."""
        own = len(self.plain)
        return [key if window < own else key[1:] for window, key in enumerate(self.ids())]


class DrawingNegatives(WithNegatives):
    """It has a window for every wrong passage of every question. An epoch takes `count` of them."""

    def drawn(self, chance: np.random.RandomState) -> np.ndarray:
        first = len(self.plain)
        wrong = first + _draw(self.example_index[first:], self.count, chance)
        return np.concatenate([self.plain.drawn(chance), wrong])


def for_training(store: WindowStore, share: float) -> DrawingNegatives:
    """No token is stored again: a new window points at a question and into another passage."""
    arrays, (questions, others) = store.arrays, _wrong_pairs(store)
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
    built = Built(longer, store.report, lambda: store.examples, store.faults)
    return DrawingNegatives(built, store, _count(questions, share))


def for_tuning(store: WindowStore, share: float, tokenizer: Tokenizer) -> WindowStore:
    """Dev data with one fixed draw, since a threshold that is fitted on answers never declines."""
    own, (questions, others) = store.examples, _wrong_pairs(store)
    if not len(questions):
        return store
    drawn = _draw(questions, _count(questions, share), np.random.RandomState(0))
    wrong = [
        Question(f"\0{own[index].id}", own[index].text, own[other].context, ())
        for index, other in zip(questions[drawn].tolist(), others[drawn].tolist())
    ]
    kinds = {"unanswerable": True, "yes_no": "verdicts" in store.arrays}
    both = build_store([*own, *wrong], tokenizer, store.shape, training=False, **kinds)
    built = Built(both.arrays, store.report, lambda: both.examples, store.faults)
    return WithNegatives(built, store, len(wrong))


def _count(questions: np.ndarray, share: float) -> int:
    return max(1, round(share * len(np.unique(questions))))


def _draw(questions: np.ndarray, count: int, chance: np.random.RandomState) -> np.ndarray:
    """`count` places in the sorted `questions`, no two of which have the same one."""
    _, firsts, choices = np.unique(questions, return_index=True, return_counts=True)
    return chance.permutation(firsts + chance.randint(choices))[:count]


def _wrong_pairs(store: WindowStore) -> tuple[np.ndarray, np.ndarray]:
    """Questions that a span answers, in order, each beside those whose passage it may take."""
    begins, ends = store.passage_rows()
    asked = np.flatnonzero(begins < ends)
    _, firsts, passage_of = np.unique(begins[asked], return_index=True, return_inverse=True)
    holders = asked[firsts].tolist()  # a question for each passage
    token_ids, examples = store.arrays["token_ids"], store.examples
    alike = list(_most_alike([token_ids[begins[each] : ends[each]] for each in holders]))
    texts = [_folded(examples[each].context) for each in holders]

    pairs: list[tuple[int, int]] = []
    for index, own in zip(asked.tolist(), passage_of.tolist()):
        if store.answer_lengths[index]:
            golds = {_folded(gold.text) for gold in examples[index].answers or ()} - {""}
            lacking = [n for n in alike[own] if not any(gold in texts[n] for gold in golds)]
            pairs += [(index, holders[n]) for n in lacking[:_CHOICES]]
    questions, others = np.array(pairs, np.int32).reshape(-1, 2).T
    return questions, others


def _folded(text: str) -> str:
    """Labels are placed across case, spacing and Unicode forms, so answers are sought alike."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _most_alike(passages: Sequence[np.ndarray]) -> Iterator[list[int]]:
    """For each passage the others that share most of its rarer tokens, the likest first.

    The vectors hold whole numbers, whose products are exact, so every machine ranks alike.
    """
    if not passages:
        return
    tokens = [np.unique(passage) for passage in passages]
    in_how_many = np.bincount(np.concatenate(tokens))
    rarity = np.frexp(len(tokens) // np.maximum(in_how_many, 1))[1] - 1  # log2, rounded down
    chance = np.random.RandomState(0)
    places = chance.randint(_DIMENSIONS, size=len(rarity))
    weights = rarity * (in_how_many > 1) * chance.choice([-1, 1], len(rarity))
    for block in np.array_split(np.arange(len(tokens)), len(tokens) // _BLOCK + 1):
        vectors = np.array(
            [np.bincount(places[tokens[n]], weights[tokens[n]], _DIMENSIONS) for n in block]
        )
        products = vectors @ vectors.T
        likeness = products / np.sqrt(np.maximum(products.diagonal(), 1))
        np.fill_diagonal(likeness, -np.inf)
        ranked = np.argsort(-likeness, axis=1, kind="stable")[:, : min(_TRIED, len(block) - 1)]
        yield from block[ranked].tolist()
