"""A console that is closed, full or told to do things, with real processes."""

import json
import os
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from mrc_base.log import printable
from tests import cli
from tests.toy import run_here, value_of


def preprocess(toy, folder):
    given = [
        word for name in ("--dev_file", "--vocab_file") for word in (name, value_of(toy, name))
    ]
    return ["preprocess", "--task", "drcd", *given, "--output_dir", folder]


def test_a_pipe_that_nobody_reads_stops_nothing(toy, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(cli.command(*preprocess(toy, tmp_path)), stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 0
    assert sorted(os.listdir(tmp_path)) == [".mrc-files", "dev.npy", "report.json", "tokenizer"]


def test_no_console_at_all_stops_nothing(toy, tmp_path):
    words = ["sh", "-c", '"$@" >&- 2>&-', "sh", *cli.command(*preprocess(toy, tmp_path))]
    assert subprocess.run(words).returncode == 0
    assert (tmp_path / "report.json").exists()


def test_results_that_a_full_disk_swallowed_are_an_error_once_the_work_is_done(toy, tmp_path):
    with open("/dev/full", "w") as full:
        words = cli.command(*preprocess(toy, tmp_path))
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, encoding="utf-8")
    assert done.returncode == 1
    assert "stdout was lost" in done.stderr and "No space left" in done.stderr
    assert (tmp_path / "report.json").exists()


def test_escape_codes_are_spelt_out_in_results_and_in_errors(toy, tmp_path):
    odd = tmp_path / "\x1b]0;title\x07"
    said = cli.run(*preprocess(toy, odd)).stdout
    said += cli.run(*preprocess(toy, odd), "--dev_file", odd / "absent", expect=2).stderr
    assert "\x1b" not in said and "\x07" not in said
    assert said.count("\\u001b]0;title\\u0007") == 4


@given(st.text(st.characters(max_codepoint=0xFF)) | st.text())
def test_cleaned_json_means_the_same(text):
    cleaned = printable(json.dumps(text, ensure_ascii=False))
    assert json.loads(cleaned) == text
    assert not any("\x7f" <= character <= "\x9f" for character in cleaned)


def test_the_cache_keeps_the_warnings_of_a_rank_that_shows_none(toy, tmp_path, monkeypatch, capsys):
    rows = json.loads(value_of(toy, "--dev_file").read_bytes())
    (tmp_path / "twice.json").write_text(json.dumps([{**row, "id": "a"} for row in rows]))
    words = [*preprocess(toy, tmp_path / "out"), "--dev_file", tmp_path / "twice.json"]
    words += ["--cache_dir", tmp_path / "cache"]
    with monkeypatch.context() as patch:
        patch.setenv("HOROVOD_RANK", "1")
        patch.setenv("HOROVOD_SIZE", "2")
        assert run_here(capsys, *words).err == ""
    assert "renamed because an earlier one has their id" in run_here(capsys, *words).err
