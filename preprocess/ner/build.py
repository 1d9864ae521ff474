"""Tokenise sentences word by word, tag each word, and cut the result into windows."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from mrc_base.files import JsonObject
from preprocess.ner.examples import Entity, Sentence
from preprocess.ner.tags import UNTAGGED, Chunk, labels_for, scheme_of, tags_of, types_among
from preprocess.windows.shape import WindowShape, cut_windows
from preprocess.windows.store import (
    FIRST_TEXT_ROW,
    FeatureData,
    IssueCollector,
    Segments,
    ragged_arrays,
    token_table,
    unknown_share,
)
from tokenizations.ragged import row_splits
from tokenizations.tokenizer import Tokenizer
from tokenizations.words import word_ranges


def build_windows(
    sentences: Sequence[Sentence],
    tokenizer: Tokenizer,
    shape: WindowShape,
    labels: Sequence[str],
    training: bool,
) -> FeatureData:
    """Tokenise, cut and tag. `labels` default to the data's. `training` drops unlabelled."""
    labels = labels or _labels_of(sentences)
    issues = IssueCollector(sentences, ("repaired", "unaligned", "overlapping", "dropped"))
    tokenised = tokenise(sentences, tokenizer)
    label_ids = _label_ids(sentences, tokenised, labels, issues)
    kept = np.array([each.entities is not None or not training for each in sentences])
    issues.note_where("dropped", ~kept, "has no labels")
    arrays = _arrays(tokenised, label_ids, kept, shape, tokenizer)
    report = {**summary(sentences, arrays, tokenizer), **issues.counts(), **issues.ids()}
    plain = [Sentence(each.id, each.text, each.entities, each.source) for each in sentences]
    return FeatureData(arrays, report, lambda: plain, issues.faults(), labels)


def summary(
    sentences: Sequence[Sentence], arrays: Mapping[str, np.ndarray], tokenizer: Tokenizer
) -> JsonObject:
    types = Counter(entity.type for each in sentences for entity in each.entities or ())
    windows = len(arrays["lengths"])
    special_tokens = windows * tokenizer.template.special_positions(1)
    return {
        "sentences": len(sentences),
        "windows": windows,
        "entities": sum(types.values()),
        "unlabelled": sum(each.entities is None for each in sentences),
        "unknown_token_share": unknown_share(arrays["input_ids"], tokenizer, special_tokens),
        "types": dict(sorted(types.items())),
    }


def _labels_of(sentences: Sequence[Sentence]) -> tuple[str, ...]:
    scheme = scheme_of({tag for sentence in sentences for tag in sentence.tags})
    return labels_for((entity.type for each in sentences for entity in each.entities or ()), scheme)


def _label_ids(
    sentences: Sequence[Sentence],
    tokenised: Sequence[TokenisedSentence],
    labels: Sequence[str],
    issues: IssueCollector,
) -> list[int]:
    """Give every word a label id. An entity of a type that `labels` lacks is tagged O."""
    scheme, known = scheme_of(labels), types_among(labels)
    numbers = {label: number for number, label in enumerate(labels)}
    label_ids: list[int] = []
    for index, (sentence, words) in enumerate(zip(sentences, tokenised)):
        chunks, unaligned, overlapping = align(sentence.entities or (), words.ranges)
        tags = tags_of((each for each in chunks if each.type in known), len(words.firsts), scheme)
        label_ids += [numbers.get(tag, 0) for tag in tags]
        if sentence.repair:
            issues.note("repaired", index, sentence.repair)
        for kind, entities, cause in [
            ("unaligned", unaligned, "begins or ends inside a word"),
            ("overlapping", overlapping, "overlaps another entity"),
        ]:
            for start, end, _ in entities:
                issues.note(kind, index, f"{sentence.text[start:end]!r} {cause}")
    return label_ids


def _arrays(
    tokenised: Sequence[TokenisedSentence],
    label_ids: Sequence[int],
    kept: np.ndarray,
    shape: WindowShape,
    tokenizer: Tokenizer,
) -> dict[str, np.ndarray]:
    table = token_table(np.concatenate([each.ids for each in tokenised]), tokenizer.template)
    sizes = np.array([len(each.ids) for each in tokenised])
    sentence_rows = FIRST_TEXT_ROW + row_splits(sizes)
    word_rows = np.concatenate([each.firsts + row for each, row in zip(tokenised, sentence_rows)])
    tags, ranges = np.full(len(table), UNTAGGED, np.int32), np.zeros((len(table), 2), np.int32)
    tags[word_rows] = label_ids
    ranges[word_rows] = np.concatenate([each.ranges for each in tokenised])

    room = shape.room(tokenizer.template, segments=1)
    # Windows must overlap, or the words at their edges would have context on one side only.
    stride = shape.doc_stride if shape.doc_stride < room else max(1, room // 2)
    cuts = cut_windows(sizes, np.full(len(sizes), room), replace(shape, doc_stride=stride), kept)
    top = sentence_rows[cuts.example_index]
    segments = Segments(tokenizer.template, [top + cuts.first], [cuts.size])
    arrays, rows = ragged_arrays(segments, table, cuts.example_index)
    begin, end = np.repeat([top + cuts.owned_begin, top + cuts.owned_end], segments.lengths, axis=1)
    owned = (begin <= rows) & (rows < end) & (tags[rows] != UNTAGGED)
    return {**arrays, "label_ids": tags[rows], "offsets": ranges[rows], "owned": owned}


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
    """Return [vocabulary]: whether each token continues a word."""
    return np.array(list(map(tokenizer.template.continues_word, tokenizer.vocabulary)))


def tokenise(sentences: Sequence[Sentence], tokenizer: Tokenizer) -> list[TokenisedSentence]:
    """Tokenise by the file's own words where it gives them, and by BERT's elsewhere."""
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
    edges, found = row_splits([len(parts) for parts in texts]), []
    for sentence, first, last in zip(sentences, edges, edges[1:]):
        bounds = tokens.bounds[first : last + 1]
        own = slice(bounds[0], bounds[-1])
        ids = tokens.ids[own]
        if sentence.words is None and continues is not None:
            firsts, ranges = words_of(tokens.ranges[own], continues[ids])
        else:
            sizes = np.diff(bounds)
            if not sizes.all():  # some characters are ignored, but every word needs a position
                stand_in = max(tokenizer.template.unknown, 0)
                ids = np.insert(ids, bounds[:-1][sizes == 0] - bounds[0], stand_in)
            firsts = row_splits(np.maximum(sizes, 1))[:-1]
            ranges = np.array(sentence.words, np.int32).reshape(-1, 2)
        found.append(TokenisedSentence(ids, firsts, ranges))
    return found


def _with_words(sentence: Sentence) -> Sentence:
    if sentence.words is not None:
        return sentence
    return sentence._replace(words=word_ranges(sentence.text))


def words_of(ranges: np.ndarray, continues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each word's first token and its character range, given those of the tokens."""
    starts, ends = ranges.T
    has_text = starts < ends
    reached = np.maximum.accumulate(np.where(has_text, ends, 0))
    firsts = np.flatnonzero(has_text & ~continues)
    lasts = np.r_[firsts, len(starts)][1:] - 1
    return firsts, np.stack([starts[firsts], reached[lasts]], 1)


def align(entities: Sequence[Entity], ranges: np.ndarray) -> Aligned:
    """Give each entity the words that it touches. Of overlapping entities, the longest wins."""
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
