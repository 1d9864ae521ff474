"""Encodings, pipes, gzip and the limits on a file, seen through the reading task's layouts."""

import codecs
import gzip
import os
import tracemalloc

import pytest

from mrc_base.errors import UserError
from preprocess.files import limits
from preprocess.reading.files import read_questions
from tests.preprocess.reading.test_files import CELLS, EXPECTED, LAYOUTS, ROWS, as_table, read, save
from tests.preprocess.reading.test_refusals import refusal, row


@pytest.mark.parametrize("layout", ["squad", "lines", "tsv"])
@pytest.mark.parametrize(
    ("saved_as", "flag"),
    [
        *[(name, None) for name in ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]],
        ("gb18030", "gb18030"),
        ("big5", "big5"),
        ("utf-8", "gb18030"),
        ("utf-16", "big5"),
    ],
)
def test_encodings_read_alike(tmp_path, layout, saved_as, flag):
    assert read(tmp_path, LAYOUTS[layout].encode(saved_as), flag) == EXPECTED


@pytest.mark.parametrize("saved_as", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("title", ["", "一些問題\n"])
def test_unmarked_utf_16_may_open_with_chinese(tmp_path, saved_as, title):
    table = title + as_table([["編號", "文章", "問題", "答案", "start"], *CELLS])
    assert read(tmp_path, table.encode(saved_as)) == EXPECTED


def test_big5_covers_what_windows_adds(tmp_path):
    assert read(tmp_path, "context,question\n恒,q".encode("cp950"), "big5")[0][2] == "恒"


def test_big5_read_as_gb18030_is_warned_of(tmp_path, caplog):
    read(tmp_path, LAYOUTS["lines"].encode("big5"), "gb18030")
    assert "needs big5" in caplog.text


def test_a_pipe():
    source, sink = os.pipe()
    os.write(sink, codecs.BOM_UTF8 + LAYOUTS["csv"].encode("utf-8"))
    os.close(sink)
    questions = read_questions([f"/dev/fd/{source}"])
    os.close(source)
    assert [question[:4] for question in questions] == EXPECTED


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_bad_byte_far_into_a_file_is_named_by_its_line(tmp_path, pack):
    content = row().encode() * 5000 + b"\xff" + row().encode() * 500
    assert "line 5001: not valid utf-8" in refusal(tmp_path, pack(content))


def test_a_missing_file_and_an_unknown_encoding(tmp_path):
    with pytest.raises(UserError, match="absent: cannot be read: No such file"):
        read_questions([tmp_path / "absent"])
    with pytest.raises(UserError, match="--encoding chinese-ish: no such"):
        read_questions([save(tmp_path, row())], "chinese-ish")


def test_a_gzip_bomb_is_refused_in_little_memory(tmp_path):
    bomb = gzip.compress(b" " * (1 << 20)) * 10_000
    tracemalloc.start()
    try:
        message = refusal(tmp_path, bomb)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "200 times its size" in message
    assert peak < 8 << 20


def test_size_limit_holds_for_plain_gzip_and_parquet(tmp_path, monkeypatch):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS * 1000), tmp_path / "rows")
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 50_000)
    plain = row().encode() * 2000
    for content in (plain, gzip.compress(plain), (tmp_path / "rows").read_bytes()):
        assert "the limit for one file" in refusal(tmp_path, content)
