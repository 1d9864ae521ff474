import random
import shutil

import numpy as np
import pytest

import mrc
from evaluate.reading.spans import decode
from mrc.registry import load_task
from preprocess.reading.dumps import write_npy
from preprocess.windows.dumps import write_dump, write_tokenizer
from preprocess.windows.shape import WindowShape
from tests.toy import run_here
from tests.unit.preprocess.toy import ask, store_of, tokenizer, write_squad

VOCAB = "tokenizer/vocab.txt"
DRAW = random.Random(0)
QUESTIONS = [
    ask(" ".join(DRAW.choices(["the", "playing", "臺灣", "[SEP]", "b,"], k=words)), id=f"q{words}")
    for words in (0, 1, 7, 23, 60)
]


def dumped(folder, shape=WindowShape(16, 4, 4), **settings):  # noqa: B008
    store = store_of(*QUESTIONS, shape=shape, training=False)
    write_tokenizer(folder / "tokenizer", tokenizer(), {"task": "squad", **settings})
    logits = np.random.RandomState(0).normal(size=(2, len(store), 16)).astype(np.float32)
    dump = mrc.Dump(write_dump(store, folder / "dev.npy", write_npy))
    return store, dump, logits, write_squad(folder / "dev.json", *QUESTIONS)


@pytest.mark.parametrize("task", ["squad", "squad2"])
@pytest.mark.parametrize(("stride", "overlap"), [(1, None), (4, None), (99, None), (4, 0), (4, 5)])
def test_the_answers_are_those_of_predict(task, stride, overlap, tmp_path):
    stored = {"task": task, "window_overlap": overlap, "max_ans_length": 4}
    store, dump, logits, file = dumped(tmp_path, WindowShape(16, stride, 4, overlap), **stored)
    limits = {"n_best": 500, "max_ans_length": 4, "unanswerable": task == "squad2"}
    calibration = {"no_answer_threshold": -4.0, "temperature": 2.0}
    decoded = decode(store, np.stack(logits, axis=-1), **limits)
    expected = load_task(task).average([decoded], [calibration], 500)
    assert mrc.decode_answers(dump, *logits, file, n_best=500, **calibration) == expected


def test_an_earlier_releases_limit_of_auto_is_the_default_one(tmp_path):
    _, dump, logits, file = dumped(tmp_path, max_ans_length="auto")
    expected = mrc.decode_answers(dump, *logits, [file], max_ans_length=50)
    assert mrc.decode_answers(dump, *logits, file) == expected


def test_a_dump_without_its_settings_needs_the_task(tmp_path):
    _, dump, logits, file = dumped(tmp_path, task="squad2")
    expected = mrc.decode_answers(dump, *logits, file)
    shutil.rmtree(tmp_path / "tokenizer")
    with pytest.raises(mrc.UserError, match="its settings are unknown"):
        mrc.decode_answers(dump, *logits, file)
    assert mrc.decode_answers(dump, *logits, file, task="squad2") == expected


def test_the_limit_that_the_training_data_gives_is_kept_for_decoding(tmp_path, capsys):
    dumped(tmp_path)
    passage = "the " * 70 + "b"
    train = write_squad(tmp_path / "train.json", ask(passage, (passage, 0), id="long"))
    flags = ("--task", "squad", "--max_ans_length", "auto", "--output_dir", tmp_path / "features")
    run_here(capsys, "preprocess", "--train_file", train, *flags, "--vocab_file", tmp_path / VOCAB)
    dump = mrc.Dump(tmp_path / "features/train.npy")
    logits = [9 * np.eye(384)[[dump[0][name]]] for name in ("start_positions", "end_positions")]
    assert mrc.decode_answers(dump, *logits, train).best == {"long": passage}


def test_what_does_not_belong_to_the_dump_is_refused(tmp_path):
    _, dump, logits, file = dumped(tmp_path)
    fewer = write_squad(tmp_path / "fewer.json", *QUESTIONS[:-1])
    other = write_squad(tmp_path / "other.json", *(x._replace(context="a") for x in QUESTIONS))
    for arguments, words in [
        ((*logits[:, 1:], file), "rows of start logits"),
        ((*logits[:, :, :8], file), r"has \d+ tokens, but its logits"),
        ((*logits * np.nan, file), "NaN"),
        ((*logits, fewer), "fewer.json: lacks the question 'q60'"),
        ((*logits, other), "other.json: has a shorter passage"),
    ]:
        with pytest.raises(mrc.UserError, match=words):
            mrc.decode_answers(dump, *arguments)
    with pytest.raises(mrc.UserError, match="no setting 'doc_stride'"):
        mrc.decode_answers(dump, *logits, file, doc_stride=3)
