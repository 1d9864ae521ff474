"""Streaming HDF5 shards."""

import shutil
import sys
import weakref

import numpy as np
import pytest

from mrc_base.errors import UserError
from preprocess.pretraining import shards
from preprocess.pretraining.shards import find_shards, fingerprint_of, read_records
from preprocess.windows.batches import BatchPlan, BatchSizes, micro_batches
from preprocess.windows.features import at_most
from tests.unit.preprocess.pretraining.shards import VOCABULARY, numbered_records, write_shard

RECORDS, BLOCK, POOL = 900, 16, 64


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(shards, "BLOCK_RECORDS", BLOCK)
    monkeypatch.setattr(shards, "POOL_RECORDS", POOL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    write_shard(folder / "a.hdf5", numbered_records(0, 500))
    write_shard(folder / "b.h5", numbered_records(500, 0))
    write_shard(folder / "c", numbered_records(500, 400, width=10, masks=5))
    (folder / "README").write_text("Not a shard.")
    return folder


def opened(path, limit=None, streamed=True):
    return shards.Shards(find_shards([str(path)]), VOCABULARY, 16, streamed, limit)


def test_a_shard_that_is_replaced_during_a_run_is_refused(tmp_path):
    store = opened(write_shard(tmp_path / "a.hdf5", numbered_records(0, 40)))
    store.fields([0], 16)
    write_shard(tmp_path / "a.hdf5", numbered_records(100, 400))
    with pytest.raises(UserError, match="has changed or gone since this run began"):
        store.fields([39], 16)


def test_records_come_back_as_they_were_written(folder):
    store, windows = opened(folder), np.array([503, 2, 899, 499])
    fields = store.fields(windows, 16)
    for row, window in enumerate(windows):
        written = numbered_records(window, 1, *((12, 3) if window < 500 else (10, 5)))
        for name, values in written.items():
            found = np.atleast_1d(fields[name][row])
            assert found.tolist() == [*values.ravel(), *[0] * (found.size - values.size)], name
    assert store.lengths[windows].tolist() == fields["input_mask"].sum(axis=1).tolist()
    assert store.loss_counts(windows) == [np.count_nonzero(fields["masked_lm_positions"]), 4]


def test_an_epoch_reads_each_block_once_and_holds_few(folder, monkeypatch):
    blocks, most_held = [], 0

    def watched(*arguments):
        block = read_records(*arguments)
        blocks.append(weakref.ref(block["input_ids"]))
        return block

    monkeypatch.setattr(shards, "read_records", watched)
    store, seen = opened(folder), []
    plan = BatchPlan(store, 1, BatchSizes(50), 1, None)
    for step in range(plan.steps):
        for windows in micro_batches(plan.batch(step), store.lengths, 8):
            seen += store.batch(windows, 16)["input_ids"][:, 0].tolist()
            most_held = max(most_held, sum(len(each()) for each in blocks if each() is not None))
    assert sorted(seen) == list(range(RECORDS))
    assert len(blocks) == 32 + 25
    assert most_held <= 2 * (POOL + BLOCK)


def test_the_order_is_shuffled_and_can_be_entered_anywhere(folder):
    whole = opened(folder).order(1, 0)[:]
    assert (opened(folder).order(1, 0)[517:700] == whole[517:700]).all()
    assert np.mean(np.diff(whole) == 1) < 0.05 and np.ptp(whole[:POOL]) > 2 * POOL
    for seed, epoch in [(1, 1), (2, 0)]:
        assert np.mean(opened(folder).order(seed, epoch)[:] == whole) < 0.05


@pytest.mark.parametrize("limit", [7, 450, 5000])
def test_a_limit_keeps_evenly_spaced_records(folder, limit):
    store = opened(folder, limit, streamed=False)
    numbers = store.batch(store.order(1, 0)[:], 16)["input_ids"][:, 0]
    assert sorted(numbers) == list(at_most(limit, range(RECORDS)))


def test_the_fingerprint_follows_content_and_not_place(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert fingerprint_of(str(copy)) == fingerprint_of(str(folder))
    write_shard(copy / "a.hdf5", numbered_records(1, 500))
    assert fingerprint_of(str(copy)) != fingerprint_of(str(folder))


@pytest.mark.parametrize(
    "name, place, value, message",
    [
        ("input_ids", 1, 1000, "input_ids has an id outside the vocabulary of 1000"),
        ("input_mask", 1, 0, "input_mask must be ones, then zeros"),
        ("input_mask", ..., 0, "input_mask has no ones"),
        ("segment_ids", 0, 2, "segment_ids must be 0 or 1"),
        ("masked_lm_positions", 0, 11, "masked_lm_positions points outside"),
        ("masked_lm_ids", 0, -1, "masked_lm_ids has an id outside"),
        ("next_sentence_labels", ..., 2, "next_sentence_labels must be 0 or 1"),
    ],
)
def test_a_bad_record_is_named(tmp_path, name, place, value, message):
    fields = numbered_records(0, 30)
    fields[name][21, place] = value
    with pytest.raises(UserError, match=f"bad.h5, record 21: {message}"):
        opened(write_shard(tmp_path / "bad.h5", fields)).batch(np.arange(30), 16)


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"masked_lm_ids": None}, "has no masked_lm_ids"),
        ({"input_ids": np.zeros((30, 12))}, "input_ids is float64"),
        ({"next_sentence_labels": np.zeros(29, int)}, r"next_sentence_labels \[29\]"),
        (numbered_records(0, 30, width=20), "record 11: is longer than --max_seq_length 16"),
        (numbered_records(0, 0), "holds a record"),
    ],
)
def test_a_bad_shard_is_named(tmp_path, changes, message):
    fields = {**numbered_records(0, 30), **changes}
    write_shard(tmp_path / "bad.h5", {k: v for k, v in fields.items() if v is not None})
    with pytest.raises(UserError, match=f"bad.h5.*{message}"):
        opened(tmp_path).batch(np.arange(30), 16)


def test_other_refusals(folder, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="holds no HDF5 shards"):
        opened(tmp_path)
    with pytest.raises(UserError, match="README: is not an HDF5 shard"):
        find_shards([str(folder), str(folder / "README")])
    (tmp_path / "cut.hdf5").write_bytes((folder / "a.hdf5").read_bytes()[:3000])
    with pytest.raises(UserError, match=r"cut\.hdf5: cannot be read as HDF5"):
        opened(tmp_path)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(UserError, match=r"needs h5py.*pip install"):
        opened(folder)
