"""Decode windows' tag logits into sentences' entities, for one model or an ensemble."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from evaluate.labels import softmax
from preprocess.ner.examples import Entity, Sentence
from preprocess.ner.store import TaggedStore
from preprocess.ner.tags import chunks_of


class Tagged(NamedTuple):
    sentence: Sentence
    probabilities: dict[Entity, float]  # of the entities found: that of their least certain tag


def decode(store: TaggedStore, outputs: Sequence[np.ndarray]) -> list[Tagged]:
    """Tag each word in the window where it has most context. An output is [L, labels]."""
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
    """Predict every word as an entity of this type, for a trivial baseline."""
    owned = store.arrays["owned"]
    sentence_of_word = np.repeat(store.example_index, store.lengths)[owned]
    words = [Entity(start, end, type_) for start, end in store.arrays["offsets"][owned].tolist()]
    bounds = np.searchsorted(sentence_of_word, np.arange(len(store.examples) + 1)).tolist()
    return {each.id: words[a:b] for each, a, b in zip(store.examples, bounds, bounds[1:])}


def least_likely_tags(store: TaggedStore, outputs: Sequence[np.ndarray]) -> list[float]:
    """Return, for each sentence, the lowest probability that any of its gold tags gets."""
    scores, sentence_of_word = _by_word(store, outputs)
    golds = store.arrays["label_ids"][store.arrays["owned"]]
    least = np.ones(len(store.examples))
    np.minimum.at(least, sentence_of_word, softmax(scores)[np.arange(len(golds)), golds])
    return least.tolist()


def vote(decoded: Sequence[Sequence[Tagged]]) -> dict[str, dict[str, list[dict[str, object]]]]:
    """Keep the entities that at least half of the models found, as prediction files.

    Of two that overlap, the likelier wins.
    """
    predictions, nbest = {}, {}
    for models in zip(*decoded):
        sentence, votes = models[0].sentence, _votes(models)
        ranked = sorted(votes, key=lambda entity: (-sum(votes[entity]), entity))
        kept: list[Entity] = []
        taken: set[int] = set()
        for entity in ranked:
            characters = range(entity.start, entity.end)
            if 2 * len(votes[entity]) >= len(models) and taken.isdisjoint(characters):
                kept.append(entity)
                taken.update(characters)
        predictions[sentence.id] = [_described(entity, sentence) for entity in sorted(kept)]
        nbest[sentence.id] = [
            {**_described(entity, sentence), "probability": sum(votes[entity]) / len(models)}
            for entity in ranked
        ]
    return {"predictions.json": predictions, "nbest.json": nbest}


def _by_word(store: TaggedStore, outputs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return each word's logits, [words, labels], and the number of its sentence."""
    owned = store.arrays["owned"]
    scores = np.concatenate([row[:length] for row, length in zip(outputs, store.lengths)])
    return scores[owned], np.repeat(store.example_index, store.lengths)[owned]


def _votes(models: Sequence[Tagged]) -> dict[Entity, list[float]]:
    votes: dict[Entity, list[float]] = {}
    for model in models:
        for entity, probability in model.probabilities.items():
            votes.setdefault(entity, []).append(probability)
    return votes


def _described(entity: Entity, sentence: Sentence) -> dict[str, object]:
    start, end, type_ = entity
    return {"type": type_, "text": sentence.text[start:end], "start": start, "end": end}
