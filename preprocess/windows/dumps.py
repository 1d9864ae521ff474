"""Write any task's windows for other programs to read. docs/reference.md gives the formats."""

from __future__ import annotations

import json
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO, Callable, Iterable, Iterator, Mapping, TypeVar

import numpy as np

from mrc_base import __version__
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, atomic_path, final_path, write_json
from mrc_base.model_files import FOLDER_FORMAT, OWN_SETTINGS
from mrc_base.tokenizer_files import PIPELINE, TOKENIZER_CONFIG
from preprocess.windows.features import Features
from tokenizations.template import NO_TOKEN
from tokenizations.tokenizer import Tokenizer

F = TypeVar("F", bound=Features)

FORMAT = 1
TOKENIZER_FOLDER = "tokenizer"  # beside the dumps

_POSITIONS_AT_ONCE = 2**17


def write_dump(
    store: F, path: Path, write_npy: Callable[[F, BinaryIO], None] | None = None
) -> Path:
    """Write the windows atomically, in the format of `path`'s suffix."""
    try:
        with atomic_path(path) as draft:
            if path.suffix == ".npy":
                with draft.open("wb") as file:
                    (write_npy or _write_npy)(store, file)
            else:
                write = {".jsonl": _write_jsonl, ".tfrecord": _write_tfrecord}[path.suffix]
                write(unpadded(store), draft)
    except OSError as error:
        raise UserError(
            f"{final_path(path)}: cannot be written: {error.strerror or error}"
        ) from None
    return path


def write_tokenizer(folder: Path, tokenizer: Tokenizer, settings: Mapping[str, object]) -> None:
    """Save the dump's tokenizer, so that transformers and --vocab_file can open it."""
    config = {**tokenizer.saved_config}
    if not config.get("tokenizer_class"):  # and no config.json is here to imply one
        config.update(_class_of(tokenizer))
    folder.mkdir()
    write_json(folder / TOKENIZER_CONFIG, config)
    write_json(folder / OWN_SETTINGS, {**settings, "format": FOLDER_FORMAT, "version": __version__})
    for name, content in tokenizer.saved_files.items():
        (folder / name).write_bytes(content)


def unpadded(store: Features) -> Iterator[JsonObject]:
    """Yield each window's id and fields without padding, in plain Python types."""
    ids, lengths = store.ids(), store.lengths[np.arange(len(store))]
    for windows in blocks(len(store), int(lengths.max(initial=1))):
        fields = store.fields(windows, int(lengths[windows].max()))
        for row, window in enumerate(windows):
            plain: JsonObject = {"id": ids[window]}
            for name, values in fields.items():
                is_padded = name in store.per_position
                plain[name] = (
                    values[row, : lengths[window]] if is_padded else values[row]
                ).tolist()
            yield {**plain, "format": FORMAT}


def write_array(file: BinaryIO, array: np.ndarray) -> None:
    """Write an array as `np.save` does, which would hide why a write to a real file failed."""
    np.lib.format.write_array(SimpleNamespace(write=file.write), array)


def write_rows(
    file: BinaryIO, rows: Callable[[np.ndarray], np.ndarray], count: int, width: int
) -> None:
    """Write one npy array of `count` rows, a block at a time."""
    dtype = rows(np.arange(min(count, 1))).dtype.descr
    header = {"descr": dtype, "fortran_order": False, "shape": (count,)}
    np.lib.format.write_array_header_1_0(file, header)
    for windows in blocks(count, width):
        file.write(rows(windows).data)


def structured(**fields: np.ndarray) -> np.ndarray:
    dtype = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
    return np.rec.fromarrays(list(fields.values()), dtype=dtype)


def blocks(count: int, width: int) -> Iterator[np.ndarray]:
    step = max(1, _POSITIONS_AT_ONCE // width)
    for first in range(0, count, step):
        yield np.arange(first, min(first + step, count))


def _class_of(tokenizer: Tokenizer) -> dict[str, str]:
    if PIPELINE not in tokenizer.saved_files:
        return {"tokenizer_class": "BertTokenizer"}
    template = tokenizer.template
    ids = {"cls": template.first, "sep": template.separator, "pad": template.padding}
    ids.update(unk=template.unknown, mask=template.mask)
    special = {f"{role}_token": tokenizer.vocabulary[n] for role, n in ids.items() if n != NO_TOKEN}
    return {"tokenizer_class": "PreTrainedTokenizerFast", **special}


def _write_npy(store: Features, file: BinaryIO) -> None:
    ids, lengths = np.array(store.ids(), str), store.lengths[np.arange(len(store))]
    width = int(lengths.max(initial=1))

    def rows(windows: np.ndarray) -> np.ndarray:
        formats = np.full(len(windows), FORMAT, np.int32)
        fields = store.fields(windows, width)
        return structured(id=ids[windows], length=lengths[windows], format=formats, **fields)

    write_rows(file, rows, len(store), width)


def _write_jsonl(windows: Iterable[JsonObject], path: Path) -> None:
    # All ASCII, so that no program can take a character of an id for a line break.
    with path.open("w", encoding="ascii") as file:
        for window in windows:
            file.write(json.dumps(window, separators=(",", ":")) + "\n")


def _write_tfrecord(windows: Iterable[JsonObject], path: Path) -> None:
    import tensorflow.compat.v1 as tf

    try:
        with tf.io.TFRecordWriter(bytes(path)) as writer:
            for window in windows:
                example = tf.train.Example()
                features = example.features.feature
                identifier = window.pop("id").encode("utf-8", "backslashreplace")
                features["id"].bytes_list.value.append(identifier)
                for name, values in window.items():
                    numbers, feature = np.ravel(values), features[name]
                    is_float = numbers.size and numbers.dtype.kind == "f"
                    kept = feature.float_list if is_float else feature.int64_list
                    kept.value.extend(numbers.tolist())
                writer.write(example.SerializeToString(deterministic=True))
    except tf.errors.OpError as error:
        raise OSError(error.message) from None
