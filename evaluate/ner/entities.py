"""Precision, recall and F1 of entities, as seqeval counts them."""

from __future__ import annotations

import reprlib
from typing import Dict, Iterable, Mapping, Sequence

import numpy as np

from evaluate.predictions import refuse_repeated_ids
from evaluate.tally import Tally, ratio
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, PathLike, read_json
from preprocess.ner.examples import Entity, Sentence

EntitiesById = Dict[str, Sequence[Entity]]

_EXPECTED = 'Give {"id": [{"type": "PER", "start": 0, "end": 4}]}, as in predictions.json.'


def labelled(sentences: Sequence[Sentence]) -> list[Sentence]:
    kept = [sentence for sentence in sentences if sentence.entities is not None]
    if not kept:
        raise UserError(
            f"{sentences[0].source}: found no labels here or in any later sentence. Give a word "
            "and a tag such as B-PER on each line, or texts with spans. If the file has labels, "
            "name their column with --label_column."
        )
    return kept


def tally_entities(
    sentences: Sequence[Sentence], found: EntitiesById, type_: str | None = None
) -> Tally:
    """Count right, predicted and gold entities, of one type or of all.

    An entity is right if its type and both edges are. A sentence not in `found` has none.
    """

    def kept(entities: Iterable[Entity] | None) -> set[Entity]:
        return {entity for entity in entities or () if type_ in (None, entity.type)}

    pairs = ((kept(found.get(each.id)), kept(each.entities)) for each in sentences)
    rows = [(len(predicted & gold), len(predicted), len(gold)) for predicted, gold in pairs]
    facts = {"entities": sum(row[2] for row in rows), "predicted": sum(row[1] for row in rows)}
    return Tally(np.array(rows, float).reshape(-1, 3), _rates, facts)


def scores_by_type(
    sentences: Sequence[Sentence], found: EntitiesById
) -> dict[str, dict[str, float]]:
    lists = ((*(each.entities or ()), *found.get(each.id, ())) for each in sentences)
    types = sorted({entity.type for entities in lists for entity in entities})
    return {type_: tally_entities(sentences, found, type_).scores() for type_ in types}


def read_entities(path: PathLike) -> JsonObject:
    """Read and validate a file of predicted entities, and return its JSON."""
    predictions = read_json(path)
    from_json(predictions, path)
    refuse_repeated_ids(path)
    return dict(predictions)


def from_json(predictions: object, path: PathLike = "predictions.json") -> EntitiesById:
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


def _rates(sums: np.ndarray) -> dict[str, np.ndarray]:
    right, predicted, gold = np.moveaxis(sums, -1, 0)
    return {
        "f1": ratio(200 * right, predicted + gold),
        "precision": ratio(100 * right, predicted),
        "recall": ratio(100 * right, gold),
    }


def _is_entity(entry: object) -> bool:
    fields = entry if isinstance(entry, Mapping) else {}
    return [type(fields.get(name)) for name in Entity._fields] == [int, int, str]
