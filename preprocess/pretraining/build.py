"""Tokenise documents once, and pack their sentences into windows of two segments."""

from __future__ import annotations

from collections import Counter
from itertools import islice
from typing import Any, Iterable, Iterator, NamedTuple

import numpy as np

from tokenizations.tokenizer import Tokenizer

_DOCUMENTS_AT_ONCE = 2000


class Corpus(NamedTuple):
    """A window's segments are the tokens from `starts` to `cuts`, and from `cuts` to `ends`."""

    token_ids: np.ndarray
    # One entry a window, in the order of the text.
    starts: np.ndarray
    cuts: np.ndarray
    ends: np.ndarray
    documents: np.ndarray


def build_corpus(
    documents: Iterable[list[str]], tokenizer: Tokenizer, room: int
) -> tuple[Corpus, dict[str, Any]]:
    """The corpus and its report. A window holds at most `room` tokens, all of one document."""
    chance = np.random.RandomState(0)
    kinds = ("documents", "sentences", "tokens", "sentences_cut", "tokens_dropped")
    counts = Counter(dict.fromkeys(kinds, 0))
    id_type = np.min_scalar_type(len(tokenizer.vocabulary))
    token_ids, windows = [np.empty(0, id_type)], [np.empty((0, 4), np.int64)]
    waiting, unknown = iter(documents), 0
    for group in iter(lambda: list(islice(waiting, _DOCUMENTS_AT_ONCE)), []):
        tokens = tokenizer.encode(sentence for document in group for sentence in document)
        bounds, first = (tokens.bounds + counts["tokens"]).tolist(), 0
        found = []
        for document in group:
            own = sorted(set(bounds[first : first + len(document) + 1]))
            found += [(*each, counts["documents"]) for each in _windows(own, room, chance, counts)]
            first += len(document)
            counts.update(documents=1, sentences=len(own) - 1)
        windows.append(np.array(found, np.int64).reshape(-1, 4))
        token_ids.append(tokens.ids.astype(id_type))
        counts["tokens"] += len(tokens.ids)
        unknown += int((tokens.ids == tokenizer.template.unknown).sum())
    corpus = Corpus(np.concatenate(token_ids), *np.concatenate(windows).T.copy())
    return corpus, {**counts, "unknown_token_share": unknown / (counts["tokens"] or 1)}


def _windows(
    bounds: list[int], room: int, chance: np.random.RandomState, counts: Counter[str]
) -> Iterator[tuple[int, int, int]]:
    """The start, cut and end of each window of a document whose sentences have these bounds."""
    for start, *inner, end in _runs(bounds, room):
        if inner:
            yield start, inner[chance.randint(len(inner))], end
            continue
        # A sentence on its own is cut between two tokens, and a long one into even windows too.
        counts["sentences_cut"] += end - start > 1
        parts = -((start - end) // room)
        edges = [start + (end - start) * part // parts for part in range(parts + 1)]
        for left, right in zip(edges, edges[1:]):
            if right - left > 1:
                yield left, chance.randint(left + 1, right), right
            else:
                counts["tokens_dropped"] += 1


def _runs(bounds: list[int], room: int) -> Iterator[list[int]]:
    """The bounds of each run of as many whole sentences as fit, and at least one."""
    run = bounds[:1]
    for end in bounds[1:]:
        if len(run) > 1 and end - run[0] > room:
            yield run
            run = run[-1:]
        run.append(end)
    if len(run) > 1:
        yield run
