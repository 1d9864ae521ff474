"""Merge the answers of several models. They vote on texts, so their vocabularies may differ."""

from __future__ import annotations

from typing import Mapping, Sequence

from evaluate.reading.spans import Span


def vote(voters: Sequence[Mapping[str, list[Span]]]) -> dict[str, list[Span]]:
    """Each question's texts by their mean probability, which is 0 where a model omits one."""
    if len(voters) == 1:
        return dict(voters[0])
    return {key: _merged([nbest[key] for nbest in voters]) for key in voters[0]}


def _merged(lists: list[list[Span]]) -> list[Span]:
    by_text: dict[str, list[Span]] = {}
    for spans in lists:
        for span in spans:
            by_text.setdefault(span.text, []).append(span)
    merged = [
        max(votes, key=lambda span: span.probability)._replace(
            score=sum(span.score for span in votes) / len(votes),
            probability=sum(span.probability for span in votes) / len(lists),
        )
        for votes in by_text.values()
    ]
    return sorted(merged, key=lambda span: -span.probability)[: max(map(len, lists))]
