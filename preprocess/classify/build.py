"""From texts to windows: one for each text or pair, cut to fit."""

from __future__ import annotations

from typing import Iterable, Sequence

import numpy as np

from preprocess.classify.examples import Text
from preprocess.windows.findings import Findings, unknown_share
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import Built, ragged_arrays, ready_arrays
from preprocess.windows.template import FIRST_TEXT_ROW, Segments, token_table
from tokenizations.runs import run_bounds
from tokenizations.tokenizer import Tokenizer


def label_names(texts: Iterable[Text]) -> list[str]:
    """Sorted, whole numbers by their value, so that label "10" has index 10."""
    labels = {text.label for text in texts if text.label is not None}
    return sorted(labels, key=lambda x: (0, len(x), x) if x.isdecimal() else (1, 0, x))


def build_windows(texts: Sequence[Text], tokenizer: Tokenizer, shape: WindowShape) -> Built:
    findings = Findings(texts, ("truncated", "empty"))
    ready = [text.ready for text in texts if text.ready]
    if ready:
        arrays = ready_arrays(ready, tokenizer, shape)
    else:
        arrays = _tokenise(texts, tokenizer, shape, findings)
    last_positions = run_bounds(arrays["lengths"])[1:] - 1
    # Ready features have no parts, and not every template gives a second part segment ids.
    is_pair = arrays["segment_ids"][last_positions] if ready else [len(t.parts) > 1 for t in texts]
    report = {
        "examples": len(texts),
        "pairs": int(np.count_nonzero(is_pair)),
        "unlabelled": sum(text.label is None for text in texts),
        **findings.counts(),
        "unknown_token_share": unknown_share(arrays["input_ids"], tokenizer),
        **findings.ids(),
    }
    return Built(arrays, report, lambda: texts)


def _tokenise(
    texts: Sequence[Text], tokenizer: Tokenizer, shape: WindowShape, findings: Findings
) -> dict[str, np.ndarray]:
    parts = len(texts[0].parts)
    room = shape.room(tokenizer.template, segments=parts)
    tokens = tokenizer.encode(part for text in texts for part in text.parts)
    whole = np.diff(tokens.bounds).reshape(-1, parts)
    kept = _longest_first(whole, room)
    findings.note_where("truncated", (kept < whole).any(axis=1))
    findings.note_where("empty", (whole == 0).any(axis=1))
    firsts = FIRST_TEXT_ROW + tokens.bounds[:-1].reshape(-1, parts)
    segments = Segments(tokenizer.template, list(firsts.T), list(kept.T))
    table = token_table(tokens.ids, tokenizer.template)
    return ragged_arrays(segments, table, np.arange(len(texts)))[0]


def _longest_first(lengths: np.ndarray, room: int) -> np.ndarray:
    """[n, parts]: the tokens to keep. As in transformers, the longer of a pair loses first."""
    if lengths.shape[1] == 1:
        return np.minimum(lengths, room)
    short = np.minimum(lengths.min(axis=1), room // 2)
    long = np.minimum(lengths.max(axis=1), room - short)
    kept = np.stack([short, long], axis=1)
    return np.where(lengths[:, :1] > lengths[:, 1:], kept[:, ::-1], kept)
