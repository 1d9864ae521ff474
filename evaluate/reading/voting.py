"""Merge the answers of several models. They vote on texts, so their vocabularies may differ."""

from __future__ import annotations

from typing import Mapping, Sequence

from evaluate.reading.spans import CANDIDATES, Span


def vote(voters: Sequence[Mapping[str, list[Span]]], n_best: int) -> dict[str, list[Span]]:
    """Each question's `n_best` texts, by their mean probability among each model's candidates."""
    if len(voters) == 1:
        return {key: spans[:n_best] for key, spans in voters[0].items()}
    return {key: _ranked([each[key] for each in voters])[:n_best] for key in voters[0]}


def _ranked(lists: list[list[Span]]) -> list[Span]:
    """What a model lists after its candidates only lengthens the list, and changes no entry."""
    candidates = _merged([spans[:CANDIDATES] for spans in lists])
    texts = {span.text for span in candidates}
    rest = _merged([[s for s in spans[CANDIDATES:] if s.text not in texts] for spans in lists])
    return [
        *sorted(candidates, key=lambda span: -span.probability),
        *sorted(rest, key=lambda span: -span.score),
    ]


def _merged(lists: list[list[Span]]) -> list[Span]:
    by_text: dict[str, list[Span]] = {}
    for spans in lists:
        for span in spans:
            by_text.setdefault(span.text, []).append(span)
    return [
        max(votes, key=lambda span: span.probability)._replace(
            score=sum(span.score for span in votes) / len(votes),
            probability=sum(span.probability for span in votes) / len(lists),
        )
        for votes in by_text.values()
    ]
