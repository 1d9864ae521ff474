import gzip
import pickle

import numpy as np
import pytest

from mrc_base.errors import NewerFormat, UserError
from preprocess.reading import dumps
from preprocess.windows.dump_reader import Dump
from preprocess.windows.dumps import write_dump
from tests.unit.preprocess.toy import ask, store_of, tokenizer

STORE = store_of(ask("The b", ("b", 4), id="問\u2028"), ask("臺灣 " * 12, ("灣", 22), id="long"))


def written(folder, suffix, store=STORE):
    return write_dump(store, folder / f"train.{suffix}", dumps.write_npy)


def plain(arrays):
    assert {values.dtype for values in arrays.values()} == {np.dtype(np.int64)}
    return {name: values.tolist() for name, values in arrays.items()}


@pytest.mark.parametrize("layout", ["npy", "compact.npy", "jsonl", "tfrecord"])
def test_each_format_gives_the_batch_that_training_gets(layout, tmp_path, monkeypatch):
    if layout == "compact.npy":
        monkeypatch.setattr(dumps, "MAX_PADDED_BYTES", 100)
    path = written(tmp_path, layout).rename(tmp_path / "no suffix")
    dump = pickle.loads(pickle.dumps(Dump(path)))
    assert plain(dump[0]) == {
        "input_ids": tokenizer().ids_of("[CLS] a? [SEP] the b [SEP]"),
        "attention_mask": [1] * 7,
        "token_type_ids": [0, 0, 0, 0, 1, 1, 1],
        "start_positions": 5,
        "end_positions": 5,
    }
    assert dump.record(0)["id"] == "問\u2028"
    assert dump.record(0)["offsets"][4:].tolist() == [[0, 3], [4, 5], [0, 0]]
    ours = STORE.batch(np.arange(len(STORE)), 16)
    ours.update(attention_mask=ours.pop("input_mask"), token_type_ids=ours.pop("segment_ids"))
    assert plain(dump.collate(list(dump))) == {name: ours[name].tolist() for name in ours}
    assert plain(dump[-1]) == plain(dump[np.int64(len(STORE) - 1)])
    with pytest.raises(IndexError):
        dump[len(STORE)]


@pytest.mark.parametrize("suffix", ["npy", "jsonl", "tfrecord"])
def test_a_dump_may_be_empty(suffix, tmp_path):
    assert list(Dump(written(tmp_path, suffix, store_of(ask("a", ("z", 0)))))) == []


def test_jsonl_may_have_passed_through_windows(tmp_path):
    path = written(tmp_path, "jsonl")
    saved = tmp_path / "saved.jsonl"
    saved.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert list(map(plain, Dump(saved))) == list(map(plain, Dump(path)))


@pytest.mark.parametrize("suffix", ["npy", "jsonl", "tfrecord"])
@pytest.mark.parametrize("damage", [lambda content: content[:-9], gzip.compress])
def test_a_damaged_dump_is_named(suffix, damage, tmp_path):
    path = written(tmp_path, suffix)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=rf"train\.{suffix}.*is damaged, or is not a dump"):
        list(Dump(path))


def test_other_files_are_refused(tmp_path):
    np.save(tmp_path / "numbers.npy", np.arange(3))
    (tmp_path / "data.jsonl").write_text('{"question": "Who?"}')
    (tmp_path / "newer.jsonl").write_text('{"format": 2}')
    for name, error, words in [
        ("numbers.npy", UserError, "no field 'length'"),
        ("data.jsonl", UserError, "window 0: .*it has no 'format'"),
        ("newer.jsonl", NewerFormat, "Upgrade run-mrc"),
        ("absent.npy", UserError, "absent.npy: cannot be read"),
        ("", UserError, "Is a directory"),
    ]:
        with pytest.raises(error, match=words):
            Dump(tmp_path / name)
