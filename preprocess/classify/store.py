"""The features of classification: one window for each text or pair, end to end in flat arrays."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.classify.examples import Text
from preprocess.files.tfrecords import check_fit
from preprocess.windows.cache import Built
from preprocess.windows.entries import pack_json, unpack_json
from preprocess.windows.features import Draw, Features
from tokenizations.runs import places_in_runs, run_bounds
from tokenizations.wordpiece import Tokenizer

NO_LABEL = -1  # in label_ids: the example has none, or one that the model lacks


class TextStore(Features):
    """`label_ids` index `labels`, which are the files' own unless a model's are given."""

    def __init__(
        self,
        arrays: Mapping[str, np.ndarray],
        about: Mapping[str, Any],
        labels: Sequence[str] = (),
        files: str = "",
    ) -> None:
        self._arrays, self.report, self.files = arrays, about["report"], files
        self.labels = tuple(labels or about["labels"])
        self.lengths = np.diff(arrays["bounds"]).astype(np.int32)
        self._own_labels = [*about["labels"], None]  # so that NO_LABEL indexes the last
        numbers = {label: number for number, label in enumerate(self.labels)}
        renumbered = np.array([numbers.get(own, NO_LABEL) for own in self._own_labels], np.int32)
        self.label_ids = renumbered[arrays["label_ids"]]

    def ids(self) -> list[str]:
        return list(unpack_json(self._arrays["ids"]))

    def golds(self) -> dict[str, str]:
        """The label of each example that has one, by id."""
        numbered = zip(self.ids(), self._arrays["label_ids"].tolist())
        return {key: self._own_labels[number] for key, number in numbered if number != NO_LABEL}

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        positions = np.arange(length)
        mask = (positions < self.lengths[windows][:, None]).astype(np.int32)
        rows = (self._arrays["bounds"][windows][:, None] + positions) * mask
        return {
            "input_ids": self._arrays["token_ids"].take(rows) * mask,
            "input_mask": mask,
            "segment_ids": self._arrays["segment_ids"].take(rows) * mask,
            "label_ids": self.label_ids[windows],
        }


def label_names(texts: Iterable[Text]) -> list[str]:
    """Sorted, whole numbers by their value, so that label "10" has index 10."""
    labels = {text.label for text in texts if text.label is not None}
    return sorted(labels, key=lambda x: (0, len(x), x) if x.isdecimal() else (1, 0, x))


def build_texts(
    texts: Sequence[Text], labels: Sequence[str], tokenizer: Tokenizer, max_seq_length: int
) -> Built:
    """What a `TextStore` is made from. `labels` has those of all `texts`."""
    ready = [text.ready for text in texts if text.ready]
    if ready:
        check_fit(ready, len(tokenizer.vocabulary), max_seq_length)
        tokens = np.concatenate([record.input_ids for record in ready])
        segments = np.concatenate([record.segment_ids for record in ready])
        bounds = run_bounds([len(record.input_ids) for record in ready])
        cut = empty = np.zeros(len(texts), bool)
    else:
        tokens, segments, bounds, cut, empty = _tokenise(texts, tokenizer, max_seq_length)

    numbers: dict[str | None, int] = {label: number for number, label in enumerate(labels)}
    label_ids = np.array([numbers.get(text.label, NO_LABEL) for text in texts], np.int32)
    arrays = {
        "token_ids": tokens,
        "segment_ids": segments.astype(np.uint8),
        "bounds": bounds,
        "label_ids": label_ids,
        "ids": pack_json([text.id for text in texts]),
    }
    found = {"truncated": cut, "empty": empty}
    report = {
        "examples": len(texts),
        "pairs": int(np.count_nonzero(segments[bounds[1:] - 1])),
        "unlabelled": int(np.count_nonzero(label_ids == NO_LABEL)),
        **{kind: int(which.sum()) for kind, which in found.items()},
        "unknown_token_share": float(np.mean(tokens == tokenizer.token_ids["[UNK]"])),
        **{f"{kind}_ids": [texts[n].id for n in np.flatnonzero(found[kind])] for kind in found},
    }
    return arrays, {"labels": list(labels), "report": report}


def _tokenise(texts: Sequence[Text], tokenizer: Tokenizer, limit: int) -> tuple[np.ndarray, ...]:
    """Tokens, segments and bounds, then which texts were cut and which have an empty part."""
    parts = len(texts[0].parts)
    room = limit - 1 - parts
    if room < parts:
        raise UserError(f"--max_seq_length {limit} leaves no room for the text")
    encoded = tokenizer.encode(part for text in texts for part in text.parts)
    whole = np.diff(encoded.bounds).reshape(-1, parts)
    kept = _longest_first(whole, room)

    bounds = run_bounds(kept.sum(axis=1) + 1 + parts)
    starts = bounds[:-1, None] + np.cumsum(kept + 1, axis=1) - kept  # of each part, after [CLS]
    counts = kept.ravel()
    places = places_in_runs(counts)
    tokens = np.full(bounds[-1], tokenizer.token_ids["[SEP]"], np.int32)
    tokens[bounds[:-1]] = tokenizer.token_ids["[CLS]"]
    taken = encoded.ids[np.repeat(encoded.bounds[:-1], counts) + places]
    tokens[np.repeat(starts.ravel(), counts) + places] = taken
    lengths = np.diff(bounds)
    segments = places_in_runs(lengths) >= np.repeat(kept[:, 0] + 2, lengths)
    return tokens, segments, bounds, (kept < whole).any(axis=1), (whole == 0).any(axis=1)


def _longest_first(lengths: np.ndarray, room: int) -> np.ndarray:
    """[n, parts]: the tokens to keep. As in transformers, the longer of a pair loses first."""
    if lengths.shape[1] == 1:
        return np.minimum(lengths, room)
    short = np.minimum(lengths.min(axis=1), room // 2)
    long = np.minimum(lengths.max(axis=1), room - short)
    kept = np.stack([short, long], axis=1)
    return np.where(lengths[:, :1] > lengths[:, 1:], kept[:, ::-1], kept)
