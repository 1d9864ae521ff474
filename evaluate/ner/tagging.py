"""From the scores of windows to the entities of sentences, by one model or by a vote."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from evaluate.labels import softmax
from preprocess.ner.examples import Entity, Sentence
from preprocess.ner.store import TaggedStore
from preprocess.ner.tags import chunks_of


class Tagged(NamedTuple):
    sentence: Sentence
    probabilities: dict[Entity, float]  # of the entities found: that of their least certain tag


def decode(store: TaggedStore, outputs: Sequence[np.ndarray]) -> list[Tagged]:
    """`outputs` has [L, labels] for each window. A word is tagged where it has most context."""
    owned = store.arrays["owned"]
    scores, sentence_of_word = _by_word(store, outputs)
    tags = [store.labels[number] for number in scores.argmax(axis=1)]
    certainty = (1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)).tolist()
    starts, ends = store.arrays["offsets"][owned].T.tolist()
    bounds = np.searchsorted(sentence_of_word, np.arange(len(store.examples) + 1)).tolist()

    def entities(first: int, end: int) -> dict[Entity, float]:
        runs = ((first + a, first + b, type_) for a, b, type_ in chunks_of(tags[first:end]))
        return {Entity(starts[a], ends[b - 1], type_): min(certainty[a:b]) for a, b, type_ in runs}

    return list(map(Tagged, store.examples, map(entities, bounds, bounds[1:])))


def every_word_as(type_: str, store: TaggedStore) -> dict[str, Sequence[Entity]]:
    """Each sentence's words, each taken for an entity of its own."""
    owned = store.arrays["owned"]
    sentence_of_word = np.repeat(store.example_index, store.lengths)[owned]
    words = [Entity(start, end, type_) for start, end in store.arrays["offsets"][owned].tolist()]
    bounds = np.searchsorted(sentence_of_word, np.arange(len(store.examples) + 1)).tolist()
    return {each.id: words[a:b] for each, a, b in zip(store.examples, bounds, bounds[1:])}


def least_likely_tags(store: TaggedStore, outputs: Sequence[np.ndarray]) -> list[float]:
    """For each sentence, the lowest probability that any of its words' own tags gets."""
    scores, sentence_of_word = _by_word(store, outputs)
    golds = store.arrays["label_ids"][store.arrays["owned"]]
    least = np.ones(len(store.examples))
    np.minimum.at(least, sentence_of_word, softmax(scores)[np.arange(len(golds)), golds])
    return least.tolist()


def vote(decoded: Sequence[Sequence[Tagged]]) -> dict[str, Any]:
    """The prediction files. An entity needs half the models, and the likeliest wins an overlap."""
    predictions, nbest = {}, {}
    for opinions in zip(*decoded):
        sentence, votes = opinions[0].sentence, _votes(opinions)
        ranked = sorted(votes, key=lambda entity: (-sum(votes[entity]), entity))
        kept: list[Entity] = []
        taken: set[int] = set()
        for entity in ranked:
            characters = range(entity.start, entity.end)
            if 2 * len(votes[entity]) >= len(opinions) and taken.isdisjoint(characters):
                kept.append(entity)
                taken.update(characters)
        predictions[sentence.id] = [_described(entity, sentence) for entity in sorted(kept)]
        nbest[sentence.id] = [
            {**_described(entity, sentence), "probability": sum(votes[entity]) / len(opinions)}
            for entity in ranked
        ]
    return {"predictions.json": predictions, "nbest.json": nbest}


def _by_word(store: TaggedStore, outputs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each word's scores, [words, labels], and the number of its sentence."""
    owned = store.arrays["owned"]
    scores = np.concatenate([row[:length] for row, length in zip(outputs, store.lengths)])
    return scores[owned], np.repeat(store.example_index, store.lengths)[owned]


def _votes(opinions: Sequence[Tagged]) -> dict[Entity, list[float]]:
    votes: dict[Entity, list[float]] = {}
    for opinion in opinions:
        for entity, probability in opinion.probabilities.items():
            votes.setdefault(entity, []).append(probability)
    return votes


def _described(entity: Entity, sentence: Sentence) -> dict[str, Any]:
    start, end, type_ = entity
    return {"type": type_, "text": sentence.text[start:end], "start": start, "end": end}
