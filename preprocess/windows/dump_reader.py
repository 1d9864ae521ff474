"""Read a dump of any format back, with numpy alone, under transformers' field names."""

from __future__ import annotations

import json
import operator
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, Mapping, Sequence, Tuple

import numpy as np

from mrc_base.errors import NewerFormat, UserError
from mrc_base.files import PathLike, validate_format
from preprocess.files.tfrecords import are_tfrecords
from preprocess.windows.dumps import FORMAT
from preprocess.windows.store import FIRST_ROW, SEPARATOR_ROW

Arrays = Dict[str, np.ndarray]
Record = Dict[str, Any]  # a window's `id` as text, and its other fields as arrays
_Records = Tuple[int, Callable[[int], Record]]  # how many there are, and how to read one

IGNORED = -100  # the label that PyTorch's losses skip

_PER_POSITION = ("input_ids", "input_mask", "segment_ids", "offsets", "label_ids")
_RENAMED = {
    "segment_ids": "token_type_ids",
    "start_position": "start_positions",
    "end_position": "end_positions",
    "next_sentence_labels": "next_sentence_label",
}


class Dump:
    """The windows in a file that `preprocess` wrote, as a map-style data set for PyTorch.

    The file is memory-mapped, and a window is read when it is asked for.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(os.path.expanduser(path)).absolute()
        try:
            self._count, self._read = _open(self.path)
        except OSError as error:
            raise UserError(f"{path}: cannot be read: {error.strerror}") from None
        except (ValueError, EOFError) as error:
            raise _unreadable(str(path), error) from None
        if self._count:
            self.record(0)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)  # a loader's worker maps the file for itself

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Arrays]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Arrays:
        """Return a window's inputs and labels as transformers' models take them, unpadded."""
        record = self.record(index)
        ids = record["input_ids"]
        item = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        item.update({new: record[old] for old, new in _RENAMED.items() if old in record})
        if "label_ids" in record:
            labels = record["label_ids"]
            is_class = labels.dtype.kind == "i"
            item["labels"] = np.where(labels < 0, IGNORED, labels) if is_class else labels
        if "masked_lm_ids" in record:
            positions = record["masked_lm_positions"]
            item["labels"] = np.full_like(ids, IGNORED)
            item["labels"][positions[positions > 0]] = record["masked_lm_ids"][positions > 0]
        return item

    def record(self, index: int) -> Record:
        """Return all of a window's fields under the dump's own names, unpadded."""
        number = range(len(self))[operator.index(index)]
        where = f"{self.path}, window {number}"
        try:
            stored = self._read(number)
            validate_format({"format": int(stored.pop("format"))}, FORMAT, self.path)
            record = {name: _widened(stored[name]) for name in stored if name != "id"}
            if record["input_ids"].ndim != 1:
                raise ValueError("input_ids is not a list")
            return {"id": str(stored["id"]), **record}
        except NewerFormat:
            raise
        except KeyError as error:
            raise _unreadable(where, f"it has no {error}") from None
        except (ValueError, TypeError, IndexError) as error:
            raise _unreadable(where, error) from None

    @staticmethod
    def collate(items: Sequence[Mapping[str, np.ndarray]]) -> Arrays:
        """Stack items, padded on the right with 0, which the mask hides. Labels get -100."""
        batch = {}
        for name, first in items[0].items():
            rows = [item[name] for item in items]
            if first.ndim:
                width, fill = max(map(len, rows)), IGNORED if name == "labels" else 0
                rows = [np.pad(row, (0, width - len(row)), constant_values=fill) for row in rows]
            batch[name] = np.stack(rows)
        return batch


def _unreadable(where: str, cause: object) -> UserError:
    return UserError(
        f"{where}: is damaged, or is not a dump as `run-mrc preprocess` writes them ({cause})"
    )


def _widened(values: object) -> np.ndarray:
    array = np.asarray(values)
    return array.astype(np.float32 if array.dtype.kind == "f" else np.int64)


def _open(path: Path) -> _Records:
    with path.open("rb") as file:
        start = file.read(len(np.lib.format.MAGIC_PREFIX))
    if start == np.lib.format.MAGIC_PREFIX:
        return _open_npy(path)
    content = (np.memmap(path, mode="r") if start else np.empty(0, np.uint8)).data
    return _open_tfrecord(content) if are_tfrecords([path]) else _open_jsonl(content)


def _open_npy(path: Path) -> _Records:
    windows = np.load(path, mmap_mode="r")
    names = windows.dtype.names or ()
    if "length" not in names:
        raise ValueError("its array has no field 'length'")
    tokens = _second_array(path, windows) if "passage_row" in names else None

    def read(number: int) -> Record:
        record = {name: windows[name][number] for name in names}
        length = int(record.pop("length"))
        if tokens is not None:
            return _unpacked(record, length, tokens)
        width = record["input_ids"].shape
        padded = [x for x in _PER_POSITION if x in record and record[x].shape[:1] == width]
        return {**record, **{name: record[name][:length] for name in padded}}

    return len(windows), read


def _second_array(path: Path, first: np.memmap) -> np.ndarray:
    with path.open("rb") as file:
        file.seek(first.offset + first.nbytes)
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        return np.memmap(path, dtype, "r", file.tell(), shape)


def _unpacked(record: Record, length: int, tokens: np.ndarray) -> Record:
    """Replace the pointers of the compact layout by the tokens that they point at."""
    begin, gap = int(record.pop("passage_begin")), int(record.pop("gap", 1))
    question = record.pop("question_row") + np.arange(begin - gap - 1)
    passage = record.pop("passage_row") + np.arange(length - begin - 1)
    rows = tokens[np.r_[FIRST_ROW, question, [SEPARATOR_ROW] * gap, passage, SEPARATOR_ROW]]
    segments = (np.arange(length) >= begin) * int(record.pop("passage_segment", 1))
    fields = {"input_ids": rows["input_ids"], "segment_ids": segments, "offsets": rows["offsets"]}
    return {**record, **fields}


def _open_jsonl(content: memoryview) -> _Records:
    lines = np.array([line.span() for line in re.finditer(rb"\S[^\n]*", content)])
    return len(lines), lambda number: dict(json.loads(bytes(content[slice(*lines[number])])))


def _open_tfrecord(content: memoryview) -> _Records:
    # Each record is its length in 8 bytes, a checksum in 4, an Example, and another checksum.
    spans: list[tuple[int, int]] = []
    at = 0
    while at < len(content):
        end = at + 12 + int.from_bytes(content[at : at + 8], "little")
        if end + 4 > len(content):
            raise ValueError(f"window {len(spans)} is cut short, or the file is compressed")
        spans.append((at + 12, end))
        at = end + 4
    return len(spans), lambda number: _parse_example(bytes(content[slice(*spans[number])]))


def _parse_example(serialised: bytes) -> Record:
    from google.protobuf.message import DecodeError

    try:
        entries = _example_proto().FromString(serialised).features.entry
    except DecodeError as error:
        raise ValueError(error) from None
    record: Record = {}
    for entry in entries:
        name, feature = entry.name, entry.feature
        values = list(feature.integers.value or feature.floats.value)
        if name == "id":
            record[name] = feature.texts.value[0].decode("utf-8")
        elif name == "offsets":
            record[name] = np.reshape(values, (-1, 2))
        else:  # an Example stores a number as a list of one
            is_number = len(values) == 1 and not name.startswith("masked_lm")
            record[name] = values[0] if is_number else values
    return record


# tf.train.Example, so that TensorFlow is not needed.
_SCHEMA = """
name: "mrc_example.proto"
message_type {
  name: "Example"
  field {
    name: "features" number: 1 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".Features"
  }
}
message_type {
  name: "Features"
  field { name: "entry" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".Entry" }
}
message_type {
  name: "Entry"
  field { name: "name" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
  field {
    name: "feature" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".Feature"
  }
}
message_type {
  name: "Feature"
  field { name: "texts" number: 1 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".Texts" }
  field {
    name: "floats" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".Floats"
  }
  field {
    name: "integers" number: 3 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".Integers"
  }
}
message_type {
  name: "Texts"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES }
}
message_type {
  name: "Floats"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT }
}
message_type {
  name: "Integers"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 }
}
"""


@lru_cache(maxsize=None)
def _example_proto() -> Any:
    from google.protobuf import descriptor_pb2, message_factory, text_format  # slow to import

    schema = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([schema])["Example"]
