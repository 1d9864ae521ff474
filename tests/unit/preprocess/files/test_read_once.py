import pytest

from mrc_base.errors import UserError
from mrc_base.log import held_warnings, log
from preprocess.files.read_once import read_once, reading_once


def test_a_second_read_repeats_the_warnings_and_refuses_a_file_that_has_changed(tmp_path):
    file, reads = tmp_path / "a.txt", []
    file.write_text("a b")

    def read():
        reads.append(file)
        log.warning("odd")
        return file.read_text().split()

    with reading_once(), held_warnings() as said:
        assert read_once([file], "words", read) == read_once([file], "words", read) == ["a", "b"]
        assert (len(reads), said) == (1, ["odd", "odd"])
        file.write_text("a c")
        with pytest.raises(UserError, match=r"a\.txt: changed while being read"):
            read_once([file], "words", read)
