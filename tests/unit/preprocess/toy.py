"""Small stores and data files for the tests of labels, windows, the cache and dumps."""

import json
import tempfile
from functools import lru_cache
from pathlib import Path

from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.store import build_store
from preprocess.windows.shape import WindowShape
from tests.unit.tokenizations.toy import write_vocabulary
from tokenizations.tokenizer import Tokenizer

SHAPE = WindowShape(max_seq_length=16, doc_stride=4, max_query_length=4)


@lru_cache(maxsize=None)
def tokenizer():
    with tempfile.TemporaryDirectory() as folder:
        return Tokenizer(write_vocabulary(Path(folder)), do_lower_case=True)


def ask(context, *answers, text="a?", id="q"):
    return Question(
        id, text, context, tuple(GoldAnswer(*each) for each in answers), f"toy.json, {id}"
    )


def store_of(*questions, shape=SHAPE, training=True, unanswerable=False):
    return build_store(questions, tokenizer(), shape, training=training, unanswerable=unanswerable)


def labelled_ranges(store):
    """(question index, start, end), in characters, for each window that holds its answer."""
    windows = store.start_positions.nonzero()[0]
    starts = store.char_ranges(windows, store.start_positions[windows])[:, 0]
    ends = store.char_ranges(windows, store.end_positions[windows])[:, 1]
    return list(zip(store.example_index[windows].tolist(), starts.tolist(), ends.tolist()))


def write_squad(path, *questions):
    paragraphs = [{"context": each.context, "qas": [_squad_entry(each)]} for each in questions]
    path.write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}), encoding="ascii")
    return path


def _squad_entry(question):
    answers = [{"text": text, "answer_start": start} for text, start in question.answers]
    return {"id": question.id, "question": question.text, "answers": answers}
