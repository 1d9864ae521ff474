"""From sentences to tagged windows, with a count of all that could not be kept as it was."""

from __future__ import annotations

from collections import Counter
from typing import Any, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.ner.examples import Sentence
from preprocess.ner.store import UNTAGGED, Tables, TaggedStore
from preprocess.ner.tags import labels_for, scheme_of, tags_of, types_among
from preprocess.ner.words import Words, align, words_of
from preprocess.reading.windows import cut_windows
from tokenizations.runs import places_in_runs, run_bounds
from tokenizations.wordpiece import Tokenizer

FAULTS = ("repaired", "unaligned", "overlapping", "dropped")
_SPECIAL_POSITIONS = 2


def build_store(
    sentences: Sequence[Sentence],
    tokenizer: Tokenizer,
    max_seq_length: int,
    doc_stride: int,
    labels: Sequence[str] = (),
    training: bool = False,
) -> TaggedStore:
    """Without `labels`, they come from the sentences. `training` leaves out unlabelled ones."""
    room = max_seq_length - _SPECIAL_POSITIONS
    if room < 1:
        raise UserError(f"--max_seq_length {max_seq_length} leaves no room beside [CLS] and [SEP]")
    labels = labels or labels_of(sentences)
    words = words_of(sentences, tokenizer)
    label_ids, faults = _label_ids(sentences, words, labels)
    kept = np.array([each.entities is not None or not training for each in sentences])
    faults["dropped"] = [(sentences[index], "has no labels") for index in np.flatnonzero(~kept)]
    # Windows must overlap, or the words at their edges would have context on one side only.
    stride = doc_stride if doc_stride < room else max(1, room // 2)
    tables = _tables(words, label_ids, kept, room, stride, tokenizer)
    report = summary(sentences, tables, tokenizer)
    for kind, cases in faults.items():
        report[kind] = len(cases)
        report[f"{kind}_ids"] = list(dict.fromkeys(sentence.id for sentence, _ in cases))
    report["first_faults"] = {
        kind: f"{cases[0][0].source}: {cases[0][1]}" for kind, cases in faults.items() if cases
    }
    return TaggedStore(tables, labels, report, lambda: sentences)


def labels_of(sentences: Sequence[Sentence]) -> tuple[str, ...]:
    scheme = scheme_of({tag for sentence in sentences for tag in sentence.tags})
    return labels_for((entity.type for each in sentences for entity in each.entities or ()), scheme)


def summary(sentences: Sequence[Sentence], tables: Tables, tokenizer: Tokenizer) -> dict[str, Any]:
    types = Counter(entity.type for each in sentences for entity in each.entities or ())
    unknown = np.count_nonzero(tables.input_ids == tokenizer.token_ids["[UNK]"])
    tokens = len(tables.input_ids) - _SPECIAL_POSITIONS * len(tables.lengths)
    return {
        "sentences": len(sentences),
        "windows": len(tables.lengths),
        "entities": sum(types.values()),
        "unlabelled": sum(each.entities is None for each in sentences),
        "unknown_token_share": float(unknown / max(tokens, 1)),
        "types": dict(sorted(types.items())),
    }


def _label_ids(
    sentences: Sequence[Sentence], words: Sequence[Words], labels: Sequence[str]
) -> tuple[list[int], dict[str, list[tuple[Sentence, str]]]]:
    """A number for every word. An entity of a type that `labels` lacks is left outside."""
    scheme, known = scheme_of(labels), types_among(labels)
    numbers = {label: number for number, label in enumerate(labels)}
    label_ids: list[int] = []
    faults: dict[str, list[tuple[Sentence, str]]] = {kind: [] for kind in FAULTS}
    for sentence, own in zip(sentences, words):
        chunks, unaligned, overlapping = align(sentence.entities or (), own.ranges)
        tags = tags_of((each for each in chunks if each.type in known), len(own.firsts), scheme)
        label_ids += [numbers.get(tag, 0) for tag in tags]
        if sentence.repair:
            faults["repaired"].append((sentence, sentence.repair))
        for kind, entities, cause in [
            ("unaligned", unaligned, "begins or ends inside a word"),
            ("overlapping", overlapping, "overlaps another entity"),
        ]:
            faults[kind] += [(sentence, f"{sentence.text[a:b]!r} {cause}") for a, b, _ in entities]
    return label_ids, faults


def _tables(
    words: Sequence[Words],
    label_ids: Sequence[int],
    kept: np.ndarray,
    room: int,
    stride: int,
    tokenizer: Tokenizer,
) -> Tables:
    sizes = np.array([len(each.ids) for each in words])
    bounds = run_bounds(sizes)
    # A row for each token of the sentences, then one for [CLS] and one for [SEP].
    special = [tokenizer.token_ids[token] for token in ("[CLS]", "[SEP]")]
    ids = np.concatenate([*(each.ids for each in words), special]).astype(np.int32)
    firsts = np.concatenate([each.firsts + start for each, start in zip(words, bounds)])
    tags, ranges = np.full(len(ids), UNTAGGED, np.int32), np.zeros((len(ids), 2), np.int32)
    tags[firsts], ranges[firsts] = label_ids, np.concatenate([each.ranges for each in words])

    windows = cut_windows(sizes, np.full(len(sizes), room), stride, kept)
    lengths = windows.size + _SPECIAL_POSITIONS
    window, position = np.repeat(np.arange(len(lengths)), lengths), places_in_runs(lengths)
    token = windows.first[window] + position - 1
    rows = bounds[windows.question_index[window]] + token
    rows[position == 0], rows[position == lengths[window] - 1] = len(ids) - 2, len(ids) - 1
    owned = (windows.owned_begin[window] <= token) & (token < windows.owned_end[window])
    return Tables(
        sentence_index=windows.question_index,
        lengths=lengths,
        input_ids=ids[rows],
        segment_ids=np.zeros(len(rows), np.int8),
        label_ids=tags[rows],
        offsets=ranges[rows],
        owned=owned & (tags[rows] != UNTAGGED),
    )
