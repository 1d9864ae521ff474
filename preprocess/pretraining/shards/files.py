"""Read and check NVIDIA's HDF5 shards, through the optional h5py."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping

import numpy as np

from mrc_base.errors import UserError
from mrc_base.optional import require
from preprocess.windows.features import INPUTS

MASKS = ("masked_lm_positions", "masked_lm_ids")
NEXT = "next_sentence_labels"
FIELDS = (*INPUTS, *MASKS, NEXT)


def shard_shape(path: Path) -> tuple[int, int]:
    """The shard's records, and the masks that one has room for. Reads the header alone."""
    with _opened(path) as datasets:
        shapes = {name: tuple(dataset.shape or ()) for name, dataset in datasets.items()}
    tokens, masks = shapes[INPUTS[0]], shapes[MASKS[0]]
    if not (
        len(tokens) == len(masks) == 2
        and tokens[0] == masks[0]
        and all(shapes[name] == tokens for name in INPUTS)
        and shapes[MASKS[1]] == masks
        and shapes[NEXT] in [tokens[:1], (tokens[0], 1)]
    ):
        found = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise UserError(
            f"{path}: has {found}. The first three must be [records, length], the next two "
            "[records, masks], and the last [records]."
        )
    return masks[0], masks[1]


def read_records(
    path: Path, rows: np.ndarray, vocabulary_size: int, max_seq_length: int
) -> dict[str, np.ndarray]:
    """The ascending `rows`, in one read of each dataset. `lengths` stands in for input_mask."""
    with _opened(path) as datasets:
        fields = {
            name: dataset[rows[0] : rows[-1] + 1][rows - rows[0]]
            for name, dataset in datasets.items()
        }
    for cause, wrong in _faults(fields, vocabulary_size, max_seq_length):
        if wrong.any():
            raise UserError(f"{path}, record {rows[np.argwhere(wrong)[0, 0]]}: {cause}")
    real, hidden = fields["input_mask"] == 1, fields[MASKS[0]] > 0
    id_type = np.min_scalar_type(vocabulary_size)
    return {
        "input_ids": (fields["input_ids"] * real)[:, :max_seq_length].astype(id_type),
        "segment_ids": (fields["segment_ids"] * real)[:, :max_seq_length].astype(np.uint8),
        MASKS[0]: fields[MASKS[0]].astype(np.min_scalar_type(max_seq_length)),
        MASKS[1]: (fields[MASKS[1]] * hidden).astype(id_type),
        NEXT: fields[NEXT].reshape(-1).astype(np.uint8),
        "lengths": real.sum(axis=1),
        "mask_counts": hidden.sum(axis=1),
    }


def _faults(
    fields: Mapping[str, np.ndarray], vocabulary_size: int, max_seq_length: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Each thing that may be wrong, and where it is. What padding holds does not matter."""

    def outside(name: str, limit: Any) -> np.ndarray:
        return (fields[name] < 0) | (fields[name] >= limit)

    mask = fields["input_mask"]
    lengths = (mask == 1).sum(axis=1, keepdims=True)
    real = np.arange(mask.shape[1]) < lengths
    yield "input_mask must be ones, then zeros", mask != real
    yield "input_mask has no ones", lengths == 0
    yield (
        f"is longer than --max_seq_length {max_seq_length}. This shard needs {mask.shape[1]}.",
        lengths > max_seq_length,
    )
    stranger = f"has an id outside the vocabulary of {vocabulary_size}. Was it made with another?"
    yield f"input_ids {stranger}", outside("input_ids", vocabulary_size) & real
    yield "segment_ids must be 0 or 1", outside("segment_ids", 2) & real
    yield "masked_lm_positions points outside the record's tokens", outside(MASKS[0], lengths)
    yield f"masked_lm_ids {stranger}", outside(MASKS[1], vocabulary_size) & (fields[MASKS[0]] > 0)
    yield f"{NEXT} must be 0 or 1", outside(NEXT, 2)


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, Any]]:
    h5py = require("h5py", f"{path}: reading HDF5")
    try:
        with h5py.File(path, "r") as file:
            datasets = {name: file.get(name) for name in FIELDS}
            for name, dataset in datasets.items():
                if not isinstance(dataset, h5py.Dataset):
                    raise UserError(f"{path}: has no {name}. A shard has {', '.join(FIELDS)}.")
                if dataset.dtype.kind not in "biu":
                    raise UserError(f"{path}: {name} is {dataset.dtype}, not whole numbers")
            yield datasets
    except (OSError, KeyError, RuntimeError) as error:  # h5py's ways to report damage
        raise UserError(f"{path}: cannot be read as HDF5: {error}") from None
