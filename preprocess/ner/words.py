"""Tokenise sentences word by word, and give each word its tag."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from functools import lru_cache
from typing import NamedTuple, Sequence

import numpy as np

from preprocess.ner.examples import Entity, Sentence
from preprocess.ner.tags import Chunk
from tokenizations.runs import run_bounds
from tokenizations.tokenizer import Tokenizer
from tokenizations.words import word_ranges


class TokenisedSentence(NamedTuple):
    """A sentence's tokens, and where each of its words stands among them and in the text."""

    ids: np.ndarray  # [tokens]
    firsts: np.ndarray  # [words]: each word's first token
    ranges: np.ndarray  # [words, 2]


class Aligned(NamedTuple):
    chunks: list[Chunk]
    unaligned: list[Entity]  # an edge is inside a word
    overlapping: list[Entity]  # left out for a longer one


@lru_cache(maxsize=8)  # a server asks with every request
def continuation_ids(tokenizer: Tokenizer) -> np.ndarray:
    """[vocabulary]: whether a token goes on with a word."""
    return np.array(list(map(tokenizer.template.continues_word, tokenizer.vocabulary)))


def tokenise(sentences: Sequence[Sentence], tokenizer: Tokenizer) -> list[TokenisedSentence]:
    """The file's own words where it gives them, and BERT's elsewhere."""
    # Only WordPiece tells which tokens continue a word. The others' tokens may span several, and
    # differ with what stands before them, so running text is cut first, as a file's words are.
    continues = continuation_ids(tokenizer) if tokenizer.template.continuation_mark else None
    if continues is None:
        sentences = [_with_words(each) for each in sentences]
    texts = [
        [each.text] if each.words is None else [each.text[start:end] for start, end in each.words]
        for each in sentences
    ]
    tokens = tokenizer.encode(text for parts in texts for text in parts)
    edges, found = run_bounds([len(parts) for parts in texts]), []
    for sentence, first, last in zip(sentences, edges, edges[1:]):
        bounds = tokens.bounds[first : last + 1]
        own = slice(bounds[0], bounds[-1])
        ids = tokens.ids[own]
        if sentence.words is None and continues is not None:
            firsts, ranges = _words(tokens.ranges[own], continues[ids])
        else:
            sizes = np.diff(bounds)
            if not sizes.all():  # some characters are ignored, but every word needs a position
                stand_in = max(tokenizer.template.unknown, 0)
                ids = np.insert(ids, bounds[:-1][sizes == 0] - bounds[0], stand_in)
            firsts = run_bounds(np.maximum(sizes, 1))[:-1]
            ranges = np.array(sentence.words, np.int32).reshape(-1, 2)
        found.append(TokenisedSentence(ids, firsts, ranges))
    return found


def _with_words(sentence: Sentence) -> Sentence:
    if sentence.words is not None:
        return sentence
    return sentence._replace(words=word_ranges(sentence.text))


def _words(ranges: np.ndarray, continues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each word's first token and its range, given those of the tokens."""
    starts, ends = ranges.T
    has_text = starts < ends
    reached = np.maximum.accumulate(np.where(has_text, ends, 0))
    firsts = np.flatnonzero(has_text & ~continues)
    lasts = np.r_[firsts, len(starts)][1:] - 1
    return firsts, np.stack([starts[firsts], reached[lasts]], 1)


def align(entities: Sequence[Entity], ranges: np.ndarray) -> Aligned:
    """Each entity takes every word that it touches. A word has one tag, so the longest wins."""
    aligned = Aligned([], [], [])
    starts, ends = ranges.T.tolist()
    taken = [False] * len(starts)
    for entity in sorted(entities, key=lambda each: (each.start - each.end, each)):
        first, end = bisect_right(ends, entity.start), bisect_left(starts, entity.end)
        if first >= end or (starts[first], ends[end - 1]) != entity[:2]:
            aligned.unaligned.append(entity)
        if any(taken[first:end]):
            aligned.overlapping.append(entity)
        elif first < end:
            taken[first:end] = [True] * (end - first)
            aligned.chunks.append(Chunk(first, end, entity.type))
    return aligned
