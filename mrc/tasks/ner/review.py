"""What a report shows of the entities that a seed found."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Iterator, Sequence

from evaluate.ner.entities import EntitiesById, from_json, scores_by_type
from mrc.tasks.review import Comparison, Review, ShownTable, read_nbest
from mrc_base.files import JsonObject
from preprocess.ner.examples import Entity, Sentence

_KINDS = ("wrong type", "wrong edges", "wrong type and edges", "spurious", "missed")
_CONTEXT_CHARACTERS = 60


def review(answered: Sequence[Sentence], found: EntitiesById, seed_folder: Path) -> Review:
    probabilities = read_nbest(seed_folder, _probabilities, "each entity needs a probability")
    confidences = [
        (probabilities[each.id, entity], float(entity in (each.entities or ())))
        for each in answered
        for entity in found[each.id]
        if (each.id, entity) in probabilities
    ]
    mistakes = [(each, *pair) for each in answered for pair in _mistakes(each, found[each.id])]
    mistakes.sort(key=lambda mistake: -probabilities.get((mistake[0].id, mistake[1]), 0))
    rows = [
        (
            each.id,
            _kind(ours, gold),
            _shown(each, ours),
            _shown(each, gold),
            _near(each, ours, gold),
        )
        for each, ours, gold in mistakes
    ]
    kinds = Counter(row[1] for row in rows)
    by_type = [
        (type_, *(scores[name] for name in ("entities", "precision", "recall", "f1")))
        for type_, scores in scores_by_type(answered, found).items()
    ]
    tables = [
        ShownTable("By type", ("type", "entities", "precision", "recall", "F1"), by_type),
        ShownTable("By kind of error", ("the entity", "mistakes"), [(k, kinds[k]) for k in _KINDS]),
    ]
    listed = ShownTable("Mistakes", ("id", "kind", "predicted", "gold", "sentence"), rows)
    return Review(len(answered), tables, listed, confidences or None)


def compare(sentence: Sentence, found: Sequence[Entity]) -> Comparison:
    """Show only the entities on which the two differ, or a long sentence would hide them."""
    golds = sentence.entities or ()
    missed = [_shown(sentence, gold) for gold in golds if gold not in found]
    spurious = [_shown(sentence, entity) for entity in found if entity not in golds]
    return Comparison(sentence.text, " ‖ ".join(missed), " ‖ ".join(spurious))


def _probabilities(nbest: JsonObject) -> dict[tuple[str, Entity | None], float]:
    return {
        (id_, entity): float(entry["probability"])
        for id_, entities in from_json(nbest).items()
        for entity, entry in zip(entities, nbest[id_])
    }


def _mistakes(
    sentence: Sentence, found: Sequence[Entity]
) -> Iterator[tuple[Entity | None, Entity | None]]:
    """Pair each wrong entity with the missed one that it overlaps, then list the rest."""
    golds = sentence.entities or ()
    missed = [gold for gold in golds if gold not in found]
    paired = set()
    for entity in found:
        if entity not in golds:
            near = (gold for gold in missed if gold.start < entity.end and entity.start < gold.end)
            closest = next(near, None)
            paired.add(closest)
            yield entity, closest
    yield from ((None, gold) for gold in missed if gold not in paired)


def _kind(predicted: Entity | None, gold: Entity | None) -> str:
    if not (predicted and gold):
        return "spurious" if predicted else "missed"
    if predicted[:2] == gold[:2]:
        return "wrong type"
    return "wrong edges" if predicted.type == gold.type else "wrong type and edges"


def _shown(sentence: Sentence, entity: Entity | None) -> str:
    if entity is None:
        return ""
    start, end, type_ = entity
    return f"{sentence.text[start:end] or f'positions {start} to {end - 1}'} ({type_})"


def _near(sentence: Sentence, *entities: Entity | None) -> str:
    edges = [edge for entity in entities if entity for edge in (entity.start, entity.end)]
    start, end = max(min(edges) - _CONTEXT_CHARACTERS, 0), max(edges) + _CONTEXT_CHARACTERS
    text = sentence.text
    return "…" * (0 < start < len(text)) + text[start:end] + "…" * (end < len(text))
