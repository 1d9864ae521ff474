"""Read pretokenized TFRecord features, as Google's run_classifier.py and NER forks write them."""

from __future__ import annotations

import gzip
import os
import zlib
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import PathLike, name_files
from preprocess.files.examples import one_from_each, with_unique_ids
from preprocess.files.opening import GZIP_MAGIC, printable_name
from preprocess.files.read_once import read_once
from preprocess.files.records import BadRecord, Fields, Record, missing, warn_of


class PretokenizedWindow(NamedTuple):
    """A window that another program has tokenised. Its arrays are int32, without padding."""

    id: str  # the record's own `id`, or else its number from 0, counted through the files
    input_ids: np.ndarray
    segment_ids: np.ndarray
    label_ids: np.ndarray | None  # one number, or one a position; None if there are none
    source: str


def are_tfrecords(paths: Sequence[PathLike]) -> bool:
    """Detect TFRecord files by content, and refuse a mix of them and text."""
    found = [_is_tfrecord(path) for path in paths]
    if any(found) and not all(found):
        raise UserError(
            f"{paths[found.index(True)]} holds TFRecord features and {paths[found.index(False)]} "
            "does not. Give files of one kind."
        )
    return any(found)


def read_tfrecords(paths: Sequence[PathLike], per_position: bool) -> list[PretokenizedWindow]:
    """Read the windows. `per_position` says that `label_ids` has one id for each token."""
    return read_once(paths, ("tfrecords", per_position), lambda: _read(paths, per_position))


def _read(paths: Sequence[PathLike], per_position: bool) -> list[PretokenizedWindow]:
    fillers = []

    def window_of(features: Any, source: str) -> PretokenizedWindow | None:
        # Google's script adds these to fill a TPU's last batch.
        if "is_real_example" in features and not _numbers(features, "is_real_example").any():
            fillers.append(source)
            return None
        return _window(features, per_position, source)

    records = (record for path in paths for record in _records(path))
    windows = list(filter(None, one_from_each(records, window_of)))
    warn_of("records left out because their is_real_example is 0", fillers)
    if not windows:
        raise UserError(f"{name_files(list(map(printable_name, paths)))}: holds no real examples")
    return with_unique_ids(windows, "records")


def _is_tfrecord(path: PathLike) -> bool:
    """Look for a length of 8 bytes, a checksum of 4, and an Example's first byte, 0x0a."""
    if not os.path.isfile(path):  # a pipe can be read only once
        return False
    try:
        with (gzip.open if _is_gzipped(path) else open)(path, "rb") as file:
            head = file.read(13)
    except (OSError, EOFError, zlib.error):
        return False  # opening it as text will say why
    return head[4:8] == bytes(4) and head[12:] == b"\n"


def _is_gzipped(path: PathLike) -> bool:
    with open(path, "rb") as file:
        return file.read(3) == GZIP_MAGIC + b"\x08"  # two bytes alone could be a record's length


def _records(path: PathLike) -> Iterator[Record]:
    import tensorflow.compat.v1 as tf
    from google.protobuf.message import DecodeError

    name, number = printable_name(path), 1
    options = tf.io.TFRecordOptions("GZIP" if _is_gzipped(path) else "")
    try:
        for serialised in tf.io.tf_record_iterator(os.path.abspath(path), options):
            example = tf.train.Example.FromString(serialised)
            yield Record(f"{name}, record {number}", example.features.feature)
            number += 1
    except (tf.errors.OpError, DecodeError):
        raise UserError(
            f"{name}, record {number}: the TFRecord data is cut short or damaged. "
            "Copy or write the file again."
        ) from None


def _window(features: Fields, per_position: bool, source: str) -> PretokenizedWindow:
    ids = _numbers(features, "input_ids")
    mask, segments = (_numbers(features, name, len(ids)) for name in ("input_mask", "segment_ids"))
    length = np.count_nonzero(mask)
    if not length or (mask[:length] != 1).any():
        raise BadRecord("input_mask must be ones for the tokens, then zeros for the padding")
    ids, segments = ids[:length], segments[:length]
    if ids.min() < 0 or not np.isin(segments, (0, 1)).all():
        raise BadRecord("input_ids must be 0 or more, and segment_ids 0 or 1")
    labels = None
    if "label_ids" in features:
        labels = _numbers(features, "label_ids", len(mask) if per_position else 1)[:length]
    own_id = features["id"].bytes_list.value if "id" in features else None
    name = own_id[0].decode("utf-8", "backslashreplace") if own_id else ""
    return PretokenizedWindow(name, ids, segments, labels, source)


def _numbers(features: Fields, name: str, count: int | None = None) -> np.ndarray:
    if name not in features:
        raise BadRecord(missing(name, sorted(features)))
    numbers = np.array(features[name].int64_list.value, np.int64)
    if not numbers.size or (numbers != numbers.astype(np.int32)).any():
        raise BadRecord(f"{name} must be an int64 list of numbers that fit in 32 bits")
    if count not in (None, len(numbers)):
        raise BadRecord(f"{name} has {len(numbers)} numbers, and should have {count}")
    return numbers.astype(np.int32)
