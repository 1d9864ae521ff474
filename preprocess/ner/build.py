"""From sentences to tagged windows, with a count of all that could not be kept as it was."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any, Mapping, Sequence

import numpy as np

from preprocess.ner.examples import Sentence
from preprocess.ner.tags import UNTAGGED, labels_for, scheme_of, tags_of, types_among
from preprocess.ner.words import TokenisedSentence, align, tokenise
from preprocess.windows.cutting import cut_windows
from preprocess.windows.findings import Findings, unknown_share
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import Built, ragged_arrays
from preprocess.windows.template import FIRST_TEXT_ROW, Segments, token_table
from tokenizations.runs import run_bounds
from tokenizations.tokenizer import Tokenizer


def build_windows(
    sentences: Sequence[Sentence],
    tokenizer: Tokenizer,
    shape: WindowShape,
    labels: Sequence[str],
    training: bool,
) -> Built:
    """Without `labels`, they come from the sentences. `training` leaves out unlabelled ones."""
    labels = labels or _labels_of(sentences)
    findings = Findings(sentences, ("repaired", "unaligned", "overlapping", "dropped"))
    tokenised = tokenise(sentences, tokenizer)
    label_ids = _label_ids(sentences, tokenised, labels, findings)
    kept = np.array([each.entities is not None or not training for each in sentences])
    findings.note_where("dropped", ~kept, "has no labels")
    arrays = _arrays(tokenised, label_ids, kept, shape, tokenizer)
    report = {**summary(sentences, arrays, tokenizer), **findings.counts(), **findings.ids()}
    plain = [Sentence(each.id, each.text, each.entities, each.source) for each in sentences]
    return Built(arrays, report, lambda: plain, findings.faults(), labels)


def summary(
    sentences: Sequence[Sentence], arrays: Mapping[str, np.ndarray], tokenizer: Tokenizer
) -> dict[str, Any]:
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
    findings: Findings,
) -> list[int]:
    """A number for every word. An entity of a type that `labels` lacks is left outside."""
    scheme, known = scheme_of(labels), types_among(labels)
    numbers = {label: number for number, label in enumerate(labels)}
    label_ids: list[int] = []
    for index, (sentence, words) in enumerate(zip(sentences, tokenised)):
        chunks, unaligned, overlapping = align(sentence.entities or (), words.ranges)
        tags = tags_of((each for each in chunks if each.type in known), len(words.firsts), scheme)
        label_ids += [numbers.get(tag, 0) for tag in tags]
        if sentence.repair:
            findings.note("repaired", index, sentence.repair)
        for kind, entities, cause in [
            ("unaligned", unaligned, "begins or ends inside a word"),
            ("overlapping", overlapping, "overlaps another entity"),
        ]:
            for start, end, _ in entities:
                findings.note(kind, index, f"{sentence.text[start:end]!r} {cause}")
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
    sentence_rows = FIRST_TEXT_ROW + run_bounds(sizes)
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
