import shutil

from tests.toy import run_here, value_of


def dumping(toy, folder):
    vocabulary = ["--vocab_file", value_of(toy, "--vocab_file")]
    return ["preprocess", *vocabulary, "--dump_format", "jsonl", "--output_dir", folder]


def test_a_dump_never_replaces_the_data(toy, tmp_path, capsys):
    data = shutil.copy(value_of(toy, "--dev_file"), tmp_path / "dev.jsonl")
    before = data.read_bytes()
    said = run_here(capsys, *dumping(toy, tmp_path), "--dev_file", data, expect=2).err
    assert "is one of the data files" in said and data.read_bytes() == before


def test_another_splits_old_dump_is_kept_and_named(toy, tmp_path, capsys):
    (tmp_path / "train.jsonl").write_text("old")
    said = run_here(capsys, *dumping(toy, tmp_path), "--dev_file", value_of(toy, "--dev_file")).err
    assert "train.jsonl: is left as it was" in said
    assert (tmp_path / "train.jsonl").read_text() == "old"
