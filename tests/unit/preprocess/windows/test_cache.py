import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from mrc_base.errors import UserError
from preprocess.reading.files import read_questions
from preprocess.reading.store import load_store
from preprocess.windows.cache import DataSource, cached
from tests.cli import ROOT
from tests.unit.preprocess.toy import SHAPE, ask, store_of, write_squad
from tests.unit.tokenizations.toy import write_vocabulary
from tokenizations.tokenizer import Tokenizer

# Loads the store in argv[1], and stops just before a build would be published until told to go on.
LOADER = """
import sys
from pathlib import Path
from preprocess.windows import entries as cache_files
from preprocess.reading.store import load_store
from preprocess.windows.cache import DataSource
from preprocess.windows.shape import WindowShape
from tokenizations.tokenizer import Tokenizer

def write_json(path, value, write=cache_files.write_json, **options):
    write(path, value, **options)
    if path.name == "checksums.json":
        print("building", flush=True)
        sys.stdin.read()

cache_files.write_json = write_json
folder = Path(sys.argv[1])
tokenizer, shape = Tokenizer(folder / "vocab.txt", True), WindowShape(16, 4, 4)
print("ready", flush=True)
source = DataSource([folder / "data.json"], training=True, cache_dir=folder / "cache")
store = load_store(source, tokenizer, shape, unanswerable=False)
print(len(store))
"""


@pytest.fixture
def folder(tmp_path):
    write_vocabulary(tmp_path)
    questions = ask("臺灣 \ud800 a b c", ("b", 0), id="one"), ask("d e", ("e", 2), id="two")
    write_squad(tmp_path / "data.json", *questions)
    return tmp_path


def load(
    folder, name="data.json", lower=True, convert=False, shape=SHAPE, unanswerable=False, **options
):
    options = {"training": True, "cache_dir": folder / "cache", **options}
    tokenizer = Tokenizer(folder / "vocab.txt", lower, convert)
    return load_store(DataSource([folder / name], **options), tokenizer, shape, unanswerable)


def builds(folder):
    return {path: path.stat().st_ino for path in folder.glob("cache/*/store")}


def start_loader(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen([sys.executable, "-c", LOADER, str(folder)], cwd=ROOT, **pipes)


def test_a_cached_store_equals_a_fresh_one_and_outlives_its_files(folder):
    cached, fresh = load(folder), store_of(*read_questions([folder / "data.json"]))
    shutil.rmtree(folder / "cache")
    np.testing.assert_equal(cached.arrays, fresh.arrays)
    assert cached.examples == list(fresh.examples)
    assert (cached.report, cached.faults) == (fresh.report, fresh.faults)


def test_a_copy_is_not_built_again_and_messages_name_it(folder, caplog):
    write_squad(folder / "data.json", ask("a", ("a", 0)), ask("b", ("b", 0)))  # one id, twice
    shutil.copy(folder / "data.json", folder / "copy.json")
    load(folder)
    before, warned = builds(folder), caplog.messages
    caplog.clear()
    second = load(folder, "copy.json")
    assert builds(folder) == before
    assert "copy.json" in second.examples[0].source
    assert len(warned) == 1
    assert caplog.messages == [warned[0].replace("data.json", "copy.json")]


def test_strict_names_a_copy_too(folder):
    shutil.copy(folder / "data.json", folder / "copy.json")
    load(folder)
    with pytest.raises(UserError, match=r"copy.json, data\[0\].*\(id one\): the answer is at"):
        load(folder, "copy.json").faults.refuse("question")


def test_every_setting_and_every_byte_is_in_the_key(folder):
    changes = [{}, {"lower": False}, {"convert": True}, {"training": False}]
    changes += [{"unanswerable": True}, {"encoding": "gb18030"}, {"limit": 1}]
    changes += [{"shape": replace(SHAPE, **{name: 9})} for name in vars(SHAPE)]
    stores = [load(folder, **change) for change in changes]
    for path, old, new in (
        (folder / "data.json", b"d e", b"f e"),
        (folder / "vocab.txt", b"y", b"Y"),
    ):
        path.write_bytes(path.read_bytes().replace(old, new, 1))
        stores.append(load(folder))
    assert len(builds(folder)) == len(stores)
    assert stores[-1].examples[1].context == "f e"


@pytest.mark.parametrize(
    "name", ["token_ids.npy", "examples.npy", "summary.json", "checksums.json"]
)
@pytest.mark.parametrize("damage", ["flip", "truncate", "delete"])
def test_a_damaged_entry_is_rebuilt(folder, caplog, name, damage):
    load(folder)
    (path,) = folder.glob(f"cache/*/store/{name}")
    good = path.read_bytes()
    path.unlink()
    if damage != "delete":
        path.write_bytes(good[:-5] + (b"x" + good[-4:] if damage == "flip" else b""))
    assert len(load(folder)) == 2
    assert path.read_bytes() == good
    assert "damaged" in caplog.text


def test_four_processes_build_once(folder):
    loaders = [start_loader(folder) for _ in range(4)]
    assert [loader.stdout.readline() for loader in loaders] == ["ready\n"] * 4
    for loader in loaders:
        loader.stdin.close()
    outputs = sorted(loader.stdout.read() for loader in loaders)
    assert [loader.wait() for loader in loaders] == [0] * 4
    assert outputs == ["2\n", "2\n", "2\n", "building\n2\n"]


def test_a_killed_build_is_never_used(folder):
    with start_loader(folder) as loader:
        assert [loader.stdout.readline() for _ in range(2)] == ["ready\n", "building\n"]
        loader.kill()
    assert loader.returncode == -signal.SIGKILL
    assert list(folder.glob("cache/*/.*.mrc-draft")) and not builds(folder)
    assert len(load(folder)) == 2
    assert not list(folder.glob("cache/*/.*.mrc-draft"))


def test_an_unusable_cache_folder_is_named(folder):
    with pytest.raises(UserError, match=r"vocab.txt.*--cache_dir"):
        load(folder, cache_dir=folder / "vocab.txt")


def test_of_many_files_only_the_one_that_changed_is_named(tmp_path):
    files = [tmp_path / f"{number}.txt" for number in range(300)]
    for file in files:
        file.write_text("before")
    source = DataSource(files)
    with pytest.raises(UserError) as error:
        cached(source, None, [], lambda: files[150].write_text("after"))
    assert str(error.value) == f"{files[150]}: changed while being read. Run again."
    assert str(source).endswith("2.txt and 297 more")
