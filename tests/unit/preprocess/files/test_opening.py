"""Encodings, pipes, gzip and the limits on a file, seen through the reading task's layouts."""

import codecs
import gzip
import os
import re
import tracemalloc

import pytest

from mrc_base.errors import UserError
from preprocess.files import limits
from preprocess.published import PUBLISHED, PublishedFile, blob_hash
from preprocess.reading.files import read_questions
from tests.unit.preprocess.reading.test_files import EXPECTED, LAYOUTS, ROWS, read, save
from tests.unit.preprocess.reading.test_refusals import refusal, row


@pytest.mark.parametrize("layout", ["squad", "lines", "tsv"])
@pytest.mark.parametrize(
    ("saved_as", "flag"),
    [
        *[(name, None) for name in ["utf-8", "utf-8-sig", "utf-16", "utf-32"]],
        *[(name, name) for name in ["gb18030", "big5", "utf-16-le", "utf-16-be"]],
        ("utf-8-sig", "gb18030"),
        ("utf-16", "big5"),
    ],
)
def test_encodings_read_alike(tmp_path, layout, saved_as, flag):
    assert read(tmp_path, LAYOUTS[layout].encode(saved_as), flag) == EXPECTED


@pytest.mark.parametrize("saved_as", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_mark_tells_the_byte_order(tmp_path, saved_as):
    assert read(tmp_path, ("\ufeff" + LAYOUTS["csv"]).encode(saved_as), "cp1252") == EXPECTED


@pytest.mark.parametrize("saved_as", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_needs_the_flag(tmp_path, saved_as):
    content = "context,question\nc,q\n".encode(saved_as)
    assert re.search("line 1: .*--encoding utf-16-le or utf-16-be", refusal(tmp_path, content))
    assert read(tmp_path, content, saved_as)[0][1:3] == ("q", "c")


def test_padding_with_nuls_is_no_utf_16(tmp_path):
    assert read(tmp_path, '{"context": "c\0\0\0\0", "question": "q"}')[0][2] == "c\0\0\0\0"


@pytest.mark.parametrize(("text", "flag"), [("一为", "gb18030"), ("Ã©", "cp1252")])
def test_the_flag_holds_though_the_bytes_are_valid_utf_8(tmp_path, text, flag):
    content = f"context,question\n{text},q".encode(flag)
    assert read(tmp_path, content)[0][2] != text
    assert read(tmp_path, content, flag)[0][2] == text


def test_what_the_flag_cannot_decode_is_named_by_its_line(tmp_path):
    content = "context,question\nc,q\n恒,q".encode("cp950")
    assert re.search("line 3: not valid big5.*cp950", refusal(tmp_path, content, "big5"))
    assert read(tmp_path, content, "cp950")[1][2] == "恒"


def test_the_flag_is_not_advised_where_a_mark_would_overrule_it(tmp_path):
    message = refusal(tmp_path, codecs.BOM_UTF8 + b"context,question\n\xff,q")
    assert "line 2: not valid utf-8" in message and "--encoding" not in message


def test_parquet_and_published_files_are_utf_8_whatever_the_flag(tmp_path, monkeypatch):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "rows")
    assert read(tmp_path, (tmp_path / "rows").read_bytes(), "big5") == EXPECTED

    file = PublishedFile("a/dev.json", blob_hash(LAYOUTS["squad"].encode()))
    monkeypatch.setitem(PUBLISHED, "drcd", {"dev": file})
    for saved_as in ("utf-8", "big5"):  # the second is the user's own, under the same name
        path = save(tmp_path, LAYOUTS["squad"].encode(saved_as), "dev.json")
        assert [question[:4] for question in read_questions([path], "big5")] == EXPECTED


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
