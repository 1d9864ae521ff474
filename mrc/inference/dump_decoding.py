"""Turn the logits that another program computed for a dump's windows into answers."""

from __future__ import annotations

import os
from itertools import groupby
from typing import Iterator, Mapping, Sequence

import numpy as np

from evaluate.reading.search import Window
from evaluate.reading.spans import Reading, decode_readings
from mrc.registry import TASK, task_for
from mrc.runs.files import REPORT, read_stored
from mrc.settings import DECLARED, SAVED, Settings, SettingValues
from mrc.settings.groups import FITTED
from mrc.settings.parsing import parse_settings
from mrc.tasks.base import Predictions
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import PathLike, name_files, read_versioned
from mrc_base.model_files import FOLDER_FORMAT, OWN_SETTINGS
from preprocess.reading.store import with_overlap_owned
from preprocess.windows.dump_reader import Dump, Record
from preprocess.windows.dumps import TOKENIZER_FOLDER
from preprocess.windows.shape import with_owners

_OF_SEARCH = ("max_ans_length", "n_best", "unanswerable", "window_overlap")
_STORED = {"task": TASK, **{x: SAVED[x] for x in (*_OF_SEARCH, "text_columns", "label_column")}}
_REPLACEABLE = {**_STORED, "encoding": DECLARED["encoding"], **FITTED}


def decode_answers(
    dump: Dump,
    start_logits: Sequence[np.ndarray],
    end_logits: Sequence[np.ndarray],
    data_file: PathLike | Sequence[PathLike],
    **settings: object,
) -> Predictions[str]:
    """Find each question's answers as `predict` does, from a row of logits for each window.

    A dump holds no text, so `data_file` is the file, or the files, that it was made from.
    `settings` replace those that were stored beside the dump.
    """
    if not len(start_logits) == len(end_logits) == len(dump):
        raise UserError(
            f"{dump.path}: has {len(dump):,} windows, but there are {len(start_logits):,} rows of "
            f"start logits and {len(end_logits):,} of end logits. Give one row a window, in order."
        )
    given = {**_stored_settings(dump), **parse_settings(settings, _REPLACEABLE)}
    if "task" not in given:  # a guess could make a reader answer where it should abstain
        raise UserError(
            f"{dump.path}: its settings are unknown, since the folder {TOKENIZER_FOLDER} is not "
            "beside it. Copy that too, or give task= and the other settings that it was made with."
        )
    calibration = {name: given.pop(name) for name in FITTED if name in given}
    if given.get("max_ans_length") == "auto":  # as earlier releases stored it
        del given["max_ans_length"]
    resolved = Settings(**given)
    task = task_for(resolved)
    if not isinstance(task, ReadingTask) or (len(dump) and "start_position" not in dump.record(0)):
        raise UserError(
            f"{dump.path}: is not a reader's dump, whose labels are a start and an end position"
        )
    paths = [data_file] if isinstance(data_file, (str, os.PathLike)) else data_file
    files = [os.fspath(path) for path in paths]
    contexts = {each.id: each.context for each in task.read(files, resolved)}
    decoded = decode_readings(
        _readings(dump, start_logits, end_logits, contexts, name_files(files), resolved),
        n_best=resolved.n_best,
        max_ans_length=resolved.max_ans_length,
        unanswerable=task.unanswerable,
    )
    return task.average([decoded], [calibration], resolved.n_best)


def _stored_settings(dump: Dump) -> SettingValues:
    """Read the settings beside the dump. The first release stored only the task, in its report."""
    path = dump.path.with_name(TOKENIZER_FOLDER) / OWN_SETTINGS
    if path.exists():
        stored = read_versioned(path, FOLDER_FORMAT)
    else:
        path = dump.path.with_name(REPORT)
        stored = {"task": read_stored(path).get("task")}
    return parse_settings({name: stored.get(name) for name in _STORED}, _STORED, path)


def _readings(
    dump: Dump,
    start_logits: Sequence[np.ndarray],
    end_logits: Sequence[np.ndarray],
    contexts: Mapping[str, str],
    files: str,
    settings: Settings,
) -> Iterator[Reading]:
    def logits_of(number: int, length: int) -> np.ndarray:
        rows = [np.asarray(each[number], np.float32) for each in (start_logits, end_logits)]
        if any(row.ndim != 1 or len(row) < length for row in rows):
            raise UserError(
                f"{dump.path}, window {number}: has {length} tokens, but its logits have the "
                f"shapes {rows[0].shape} and {rows[1].shape}. Give one row a window, in order."
            )
        return np.column_stack([row[:length] for row in rows])

    numbered = enumerate(map(dump.record, range(len(dump))))
    for key, group in groupby(numbered, lambda pair: pair[1]["id"]):
        numbers, records = zip(*group)
        if key not in contexts or max(x["offsets"].max() for x in records) > len(contexts[key]):
            lack = "has a shorter passage for" if key in contexts else "lacks"
            raise UserError(
                f"{files}: {lack} the question {key!r} of {dump.path}. "
                "Give the data that the dump was made from."
            )
        owned = _owned_positions(records, settings.window_overlap)
        windows = [
            Window(logits_of(n, len(x["input_ids"])), own, x["offsets"][own.start : -1])
            for n, x, own in zip(numbers, records, owned)
        ]
        yield Reading(key, contexts[key], windows)


def _owned_positions(records: Sequence[Record], overlap: int | None) -> list[range]:
    """Work out again where a span may start in each of a question's windows."""
    begins = np.array(list(map(_passage_begin, records)))
    passages = [record["offsets"][begin:-1] for record, begin in zip(records, begins)]
    firsts = np.cumsum([0, *map(_step, passages, passages[1:])])
    cuts = with_owners(np.zeros_like(firsts), firsts, np.array(list(map(len, passages))))
    if overlap is not None:
        cuts = with_overlap_owned(cuts, overlap)
    return list(map(range, cuts.owned_begin + begins - firsts, cuts.owned_end + begins - firsts))


def _passage_begin(record: Record) -> int:
    """Find the position after the separator that precedes the passage, which may be empty."""
    ids, in_passage = record["input_ids"], np.flatnonzero(record["offsets"][:, 1])
    before = ids[: in_passage[0] if len(in_passage) else -1]
    return int(np.flatnonzero(before == ids[-1]).max(initial=0)) + 1


def _step(offsets: np.ndarray, following: np.ndarray) -> int:
    """Count the tokens from one window's start to the next one's, by the offsets they share."""
    for step in np.flatnonzero((offsets[1:] == following[0]).all(axis=1)) + 1:
        if np.array_equal(offsets[step:], following[: len(offsets) - step]):
            return int(step)
    return len(offsets)
