"""Decode windows' tag logits into sentences' entities, for one model or an ensemble."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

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
    scores, sentence_of_word = by_word(store, outputs)
    ranges = store.arrays["offsets"][store.arrays["owned"]]
    bounds = np.searchsorted(sentence_of_word, np.arange(len(store.examples) + 1)).tolist()
    return [
        Tagged(sentence, entities_in(scores[first:end], ranges[first:end], store.labels))
        for sentence, first, end in zip(store.examples, bounds, bounds[1:])
    ]


def entities_in(
    scores: np.ndarray, ranges: np.ndarray, labels: Sequence[str]
) -> dict[Entity, float]:
    """Find a text's entities from its words' logits and ranges, each with its probability."""
    tags = [labels[number] for number in scores.argmax(axis=1)]
    certainty = (1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)).tolist()
    starts, ends = ranges.T.tolist()
    return {
        Entity(starts[first], ends[end - 1], type_): min(certainty[first:end])
        for first, end, type_ in chunks_of(tags)
    }


def every_word_as(type_: str, store: TaggedStore) -> dict[str, Sequence[Entity]]:
    """Predict every word as an entity of this type, for a trivial baseline."""
    owned = store.arrays["owned"]
    sentence_of_word = np.repeat(store.example_index, store.lengths)[owned]
    words = [Entity(start, end, type_) for start, end in store.arrays["offsets"][owned].tolist()]
    bounds = np.searchsorted(sentence_of_word, np.arange(len(store.examples) + 1)).tolist()
    return {each.id: words[a:b] for each, a, b in zip(store.examples, bounds, bounds[1:])}


def least_likely_tags(store: TaggedStore, outputs: Sequence[np.ndarray]) -> list[float]:
    """Return, for each sentence, the lowest probability that any of its gold tags gets."""
    scores, sentence_of_word = by_word(store, outputs)
    golds = store.arrays["label_ids"][store.arrays["owned"]]
    least = np.ones(len(store.examples))
    np.minimum.at(least, sentence_of_word, softmax(scores)[np.arange(len(golds)), golds])
    return least.tolist()


def ensemble_files(
    decoded: Sequence[Sequence[Tagged]],
) -> dict[str, dict[str, list[dict[str, object]]]]:
    """Make the prediction files from the `majority` of the models."""
    predictions, nbest = {}, {}
    for models in zip(*decoded):
        sentence = models[0].sentence
        kept, ranked = majority([model.probabilities for model in models])
        predictions[sentence.id] = [_described(entity, sentence) for entity in kept]
        nbest[sentence.id] = [
            {**_described(entity, sentence), "probability": ranked[entity]} for entity in ranked
        ]
    return {"predictions.json": predictions, "nbest.json": nbest}


def majority(models: Sequence[Mapping[Entity, float]]) -> tuple[list[Entity], dict[Entity, float]]:
    """Keep the entities that at least half of the models found. Of overlapping ones, the likelier.

    Also return all that any model found, with their mean probabilities, the likeliest first.
    """
    found: dict[Entity, list[float]] = {}
    for model in models:
        for entity, probability in model.items():
            found.setdefault(entity, []).append(probability)
    ranked = sorted(found, key=lambda entity: (-sum(found[entity]), entity))
    kept: list[Entity] = []
    taken: set[int] = set()
    for entity in ranked:
        characters = range(entity.start, entity.end)
        if 2 * len(found[entity]) >= len(models) and taken.isdisjoint(characters):
            kept.append(entity)
            taken.update(characters)
    return sorted(kept), {entity: sum(found[entity]) / len(models) for entity in ranked}


def by_word(store: TaggedStore, outputs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return each word's logits, [words, labels], and the number of its sentence."""
    owned = store.arrays["owned"]
    scores = np.concatenate([row[:length] for row, length in zip(outputs, store.lengths)])
    return scores[owned], np.repeat(store.example_index, store.lengths)[owned]


def _described(entity: Entity, sentence: Sentence) -> dict[str, object]:
    start, end, type_ = entity
    return {"type": type_, "text": sentence.text[start:end], "start": start, "end": end}
