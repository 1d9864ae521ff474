import os

import pytest

from mrc_base.errors import UserError
from mrc_base.log import held_warnings, log
from preprocess.files import read_once as module
from preprocess.files.read_once import forget_files, read_once, reading_once


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.txt").write_text("a b")
    return tmp_path / "a.txt"


@pytest.fixture
def reads():
    return []


@pytest.fixture
def words(file, reads):
    def read():
        reads.append(file)
        log.warning("odd")
        return file.read_text().split()

    return lambda: read_once([file], "words", read)


def test_a_second_read_repeats_the_warnings_and_refuses_a_file_that_has_changed(file, reads, words):
    with reading_once(), held_warnings() as said:
        assert words() == words() == ["a", "b"]
        assert (len(reads), said) == (1, ["odd", "odd"])
        file.write_text("a c")
        with pytest.raises(UserError, match=r"a\.txt: changed while being read"):
            words()


def test_a_warning_is_shown_once_even_after_the_examples_are_freed(reads, words, caplog):
    with reading_once():
        words(), words()
        forget_files()
        words(), words()
    assert (len(reads), caplog.messages) == (2, ["odd"])


def test_outside_a_command_nothing_is_kept(reads, words, caplog):
    words(), words()
    assert (len(reads), caplog.messages) == (2, ["odd", "odd"])


def test_a_file_that_changes_during_its_only_read_is_refused(file):
    with reading_once(), pytest.raises(UserError, match="changed while being read"):
        read_once([file], "words", lambda: [file.write_text("a c")])


def test_a_file_at_rest_is_hashed_again_only_once_it_is_touched(file, words, monkeypatch):
    hashed, sha256_of = [], module.sha256_of
    monkeypatch.setattr(module, "sha256_of", lambda path: hashed.append(path) or sha256_of(path))
    monkeypatch.setattr(module, "_CLOCK_TICK", -60)  # as if it were written long ago
    with reading_once():
        words(), words(), words()
        assert len(hashed) == 1
        os.utime(file, (1, 1))
        assert words() == ["a", "b"] and len(hashed) == 2
        file.write_text("a c")
        with pytest.raises(UserError, match="changed while being read"):
            words()
