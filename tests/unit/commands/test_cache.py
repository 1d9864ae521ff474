import os
import resource
import time

import pytest

from mrc_base.lock import Lock
from tests import cli
from tests.toy import run_here, value_of


def preprocess(toy, tmp_path, flag):
    given = [flag, value_of(toy, flag), "--vocab_file", value_of(toy, "--vocab_file")]
    places = ["--cache_dir", tmp_path / "cache", "--output_dir", tmp_path / "out"]
    return ["preprocess", "--task", "drcd", *given, *places]


def test_what_is_unused_is_listed_and_pruned_and_nothing_else(toy, tmp_path, capsys):
    cache, month_ago = tmp_path / "cache", time.time() - 30 * 86400
    for flag in ("--train_file", "--dev_file"):
        run_here(capsys, *preprocess(toy, tmp_path, flag))
    for entry in cache.iterdir():
        os.utime(entry, (month_ago, month_ago))
    run_here(capsys, *preprocess(toy, tmp_path, "--dev_file"))
    killed, building, own = (cache / (digit * 32) for digit in "012")
    for folder, name in [(killed, "lock"), (building, "lock"), (own, "notes.txt")]:
        folder.mkdir()
        (folder / name).touch()

    listed = run_here(capsys, "cache", "--cache_dir", cache).out
    assert f"30.0 days ago  {value_of(toy, '--train_file')}" in listed
    assert f" 0.0 days ago  {value_of(toy, '--dev_file')}" in listed
    assert "4 entries" in listed

    with Lock(building / "lock"):
        listed = run_here(capsys, "cache", "--cache_dir", cache, "--prune", 7).out
    assert "dev.json" in listed and "train.json" not in listed
    assert building.exists() and not killed.exists()
    assert "0 entries" in run_here(capsys, "cache", "--cache_dir", cache, "--prune", 0).out
    assert list(cache.iterdir()) == [own]


def test_an_absent_cache_is_empty(tmp_path, capsys):
    assert "0 entries" in run_here(capsys, "cache", "--cache_dir", tmp_path / "absent").out


@pytest.mark.parametrize("on_sample", [False, True])
def test_a_full_cache_says_so_and_names_its_flag(toy, tmp_path, on_sample):
    words = preprocess(toy, tmp_path, "--train_file")
    words = words[:3] + words[7:] if on_sample else words

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    said = cli.run(*words, preexec_fn=fill_the_disk, expect=2).stderr
    assert "cannot write the feature cache: File too large" in said and "--cache_dir" in said
    assert not list((tmp_path / "cache").rglob(".*"))


def test_a_set_of_dumps_appears_together_or_not_at_all(toy, tmp_path, capsys):
    words = [*preprocess(toy, tmp_path, "--train_file"), "--max_train_examples", 2]
    words += ["--dev_file", value_of(toy, "--dev_file")]
    run_here(capsys, *words)
    most = (tmp_path / "out" / "train.npy").stat().st_size
    before = {path: path.stat().st_ino for path in (tmp_path / "out").rglob("*.*")}

    def fill_the_disk():  # there is room for the first dump alone
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))

    said = cli.run(*words, preexec_fn=fill_the_disk, expect=2).stderr
    assert f"{tmp_path}/out/dev.npy: cannot be written: File too large" in said
    assert {path: path.stat().st_ino for path in (tmp_path / "out").rglob("*.*")} == before
    assert len(before) == 7
