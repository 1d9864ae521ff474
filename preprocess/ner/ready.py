"""Ready TFRecord features. They have no text, so their entities are ranges of positions."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.log import log
from preprocess.files.opening import open_data
from preprocess.files.tfrecords import ReadyWindow, read_tfrecords
from preprocess.ner.build import summary
from preprocess.ner.examples import Sentence, entities_of
from preprocess.ner.tags import FILLERS, OUTSIDE, UNTAGGED
from preprocess.ner.words import continuation_ids
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import Built, ready_arrays
from tokenizations.runs import places_in_runs
from tokenizations.tokenizer import Tokenizer

_MOST_UNNAMED_LABELS = 10_000


def read_ready(
    paths: Sequence[PathLike], known: Sequence[str] = ()
) -> tuple[list[Sentence], Sequence[str]]:
    """The sentences, and the names of their labels. `known` names serve if the files have none."""
    windows = read_tfrecords(paths, per_position=True)
    names = _label_names(labels_file(paths[0]), windows, known)
    return [_sentence(window, names) for window in windows], names


def labels_file(beside: PathLike) -> Path:
    return Path(beside).with_name("labels.txt")


def ready_windows(
    sentences: Sequence[Sentence], tokenizer: Tokenizer, shape: WindowShape, labels: Sequence[str]
) -> Built:
    windows = [sentence.ready for sentence in sentences if sentence.ready]
    arrays = ready_arrays(windows, tokenizer, shape)
    numbers = {label: number for number, label in enumerate(labels)}
    continues, rows = continuation_ids(tokenizer), []
    for sentence, window in zip(sentences, windows):
        row = np.full(len(window.input_ids), UNTAGGED, np.int32)
        if sentence.words is None:
            row[1:-1][~continues[window.input_ids[1:-1]]] = 0
        else:
            row[[start for start, _ in sentence.words]] = [numbers.get(t, 0) for t in sentence.tags]
        rows.append(row)
    label_ids = np.concatenate(rows)
    offsets = places_in_runs(arrays["lengths"])[:, None] + np.array([0, 1])
    arrays.update(label_ids=label_ids, offsets=offsets, owned=label_ids != UNTAGGED)
    return Built(arrays, summary(sentences, arrays, tokenizer), lambda: sentences, labels=labels)


def _label_names(path: Path, windows: Sequence[ReadyWindow], known: Sequence[str]) -> Sequence[str]:
    tops = [(int(w.label_ids.max()), w.source) for w in windows if w.label_ids is not None]
    highest, source = max(tops, default=(-1, ""), key=lambda top: top[0])
    if path.exists():
        names = _read_names(path)
        if highest >= len(names):
            raise UserError(
                f"{source}: has the label {highest}, and {path} names only {len(names)}"
            )
        return names
    if highest < len(known):
        return known
    if highest >= _MOST_UNNAMED_LABELS:
        raise UserError(f"{source}: has the label {highest}. Number the labels from 0.")
    log.warning(
        f"{path} is not there to name the labels, one a line. So 0 is read as O, and each run of "
        "another number as an entity: such scores are not those of B- and I- tags."
    )
    names = list(known or [OUTSIDE])
    return [*names, *map(str, range(len(names), highest + 1))]


def _read_names(path: Path) -> list[str]:
    with open_data(path) as file:
        names = [line.strip() for line in file.text().read().rstrip().split("\n")]
    for number, label in enumerate(names):
        if not label or label in names[:number]:
            raise UserError(f"{file.name}, line {number + 1}: each label needs a name of its own")
    return names


def _sentence(window: ReadyWindow, names: Sequence[str]) -> Sentence:
    if window.label_ids is None:
        return Sentence(window.id, "", None, window.source, ready=window)
    inner = enumerate(window.label_ids[1:-1].tolist(), 1)  # between the special tokens
    tagged = {at: names[label] for at, label in inner if label >= 0 and names[label] not in FILLERS}
    words, tags = [(at, at + 1) for at in tagged], list(tagged.values())
    return Sentence(window.id, "", entities_of(tags, words), window.source, words, tags, "", window)
