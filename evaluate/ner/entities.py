"""Precision, recall and F1 of entities, as seqeval counts them."""

from __future__ import annotations

import reprlib
from typing import Any, Dict, Iterable, Mapping, Sequence

import numpy as np

from evaluate.predictions import refuse_repeated_ids
from mrc_base.errors import UserError
from mrc_base.files import PathLike, read_json
from preprocess.ner.examples import Entity, Sentence

Found = Dict[str, Sequence[Entity]]  # by the sentence's id

_EXPECTED = 'Give {"id": [{"type": "PER", "start": 0, "end": 4}]}, as in predictions.json.'


def labelled(sentences: Sequence[Sentence]) -> list[Sentence]:
    kept = [sentence for sentence in sentences if sentence.entities is not None]
    if not kept:
        raise UserError(
            f"{sentences[0].source}: has no labels, nor has any later sentence. Give a word and a "
            "tag such as B-PER on each line, or CLUENER's JSON Lines."
        )
    return kept


def counts(sentences: Sequence[Sentence], found: Found, type_: str | None = None) -> np.ndarray:
    """[sentences, 3]: right, predicted and gold entities, of one type or of all."""

    def kept(entities: Iterable[Entity] | None) -> set[Entity]:
        return {entity for entity in entities or () if type_ in (None, entity.type)}

    pairs = ((kept(found.get(each.id)), kept(each.entities)) for each in sentences)
    rows = [(len(predicted & gold), len(predicted), len(gold)) for predicted, gold in pairs]
    return np.array(rows, float).reshape(-1, 3)


def rates(sums: np.ndarray) -> dict[str, np.ndarray]:
    """From sums of `counts`, [..., 3]. A share of nothing is 0."""
    right, predicted, gold = np.moveaxis(sums, -1, 0)
    return {
        "f1": 200 * right / np.maximum(predicted + gold, 1),
        "precision": 100 * right / np.maximum(predicted, 1),
        "recall": 100 * right / np.maximum(gold, 1),
    }


def score(sentences: Sequence[Sentence], found: Found, type_: str | None = None) -> dict[str, Any]:
    """An entity is right if its type and both edges are. A sentence not in `found` has none."""
    sums = counts(sentences, found, type_).sum(axis=0)
    scores = {name: float(value) for name, value in rates(sums).items()}
    return {**scores, "entities": int(sums[2]), "predicted": int(sums[1])}


def scores_by_type(sentences: Sequence[Sentence], found: Found) -> dict[str, dict[str, Any]]:
    lists = ((*(each.entities or ()), *found.get(each.id, ())) for each in sentences)
    types = sorted({entity.type for entities in lists for entity in entities})
    return {type_: score(sentences, found, type_) for type_ in types}


def read_entities(path: PathLike) -> Found:
    found = from_json(read_json(path), path)
    refuse_repeated_ids(path)
    return found


def from_json(predictions: Any, path: PathLike = "predictions.json") -> Found:
    if not isinstance(predictions, dict):
        raise UserError(f"{path}: holds {reprlib.repr(predictions)}. {_EXPECTED}")
    for id_, entries in predictions.items():
        if not (isinstance(entries, list) and all(map(_is_entity, entries))):
            raise UserError(
                f"{path}: the prediction for {id_!r} is {reprlib.repr(entries)}. {_EXPECTED}"
            )
    return {
        id_: [Entity(each["start"], each["end"], each["type"]) for each in entries]
        for id_, entries in predictions.items()
    }


def _is_entity(entry: Any) -> bool:
    fields = entry if isinstance(entry, Mapping) else {}
    return [type(fields.get(name)) for name in Entity._fields] == [int, int, str]
