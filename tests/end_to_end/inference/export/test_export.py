"""TensorFlow's two formats, and the folder that an export goes in."""

import os
import resource
import sys

import pytest

from mrc.inference.export import tensorflow_files
from mrc_base.files import read_json, write_json
from mrc_base.tokenizer_files import TokenizerFiles
from tests.end_to_end.inference.export.exports import (
    assert_same_logits,
    export,
    network_of,
    random_batch,
    write_random_model,
)
from tests.stacks.exchange import test_export as in_exchange
from tests.unit.inference.word_spotter import write_spotter
from tokenizations.pipeline import describe

model = in_exchange.model


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_distilbert_exports_and_its_checkpoint_is_a_plain_bert(tmp_path):
    source, batch = write_random_model(tmp_path / "model", type_vocab_size=0), random_batch(7, 16)
    expected = network_of(source)(batch)
    saved = export(source, "saved_model", tmp_path / "saved")
    [logits] = tensorflow_files.run_saved_model(saved, [batch])
    assert_same_logits(logits, expected, batch)
    checkpoint = export(source, "tf1_checkpoint", tmp_path / "checkpoint")
    assert read_json(checkpoint / "bert_config.json")["type_vocab_size"] == 2
    assert_same_logits(logits, network_of(checkpoint)(batch), batch)


def test_a_checkpoint_has_a_vocab_txt_or_is_refused(tmp_path, capsys):
    source = write_random_model(tmp_path / "model")
    listed = (source / "vocab.txt").read_bytes()
    pipeline = describe(TokenizerFiles.around(source / "vocab.txt"))
    (source / "vocab.txt").unlink()
    write_json(source / "tokenizer.json", pipeline)
    folder = export(source, "tf1_checkpoint", tmp_path / "export")
    assert (folder / "vocab.txt").read_bytes() == listed
    assert "disagrees" not in capsys.readouterr().err

    pipeline["model"] = {"type": "BPE", "vocab": pipeline["model"]["vocab"], "merges": []}
    pipeline["model"]["unk_token"] = "[UNK]"
    write_json(source / "tokenizer.json", pipeline)
    export(source, "tf1_checkpoint", folder, expect=2)
    assert "has a tokenizer other than BERT's WordPiece" in capsys.readouterr().err


def test_an_earlier_export_is_replaced_whole_and_through_a_link(model, tmp_path):
    folder = export(model, "saved_model", tmp_path / "export")
    (tmp_path / "link").symlink_to(folder)
    export(model, "tf1_checkpoint", tmp_path / "link")
    listed = {*read_json(folder / "mrc_export.json")["files"], "mrc_export.json"}
    assert {path.name for path in folder.iterdir()} == listed and "bert_config.json" in listed
    assert sorted(os.listdir(tmp_path)) == ["export", "link"] and (tmp_path / "link").is_symlink()


def test_users_files_are_never_lost(model, tmp_path, capsys):
    def assert_refused(source, output_dir, words):
        before = contents(tmp_path)
        export(source, "saved_model", output_dir, expect=2)
        assert words in capsys.readouterr().err and contents(tmp_path) == before

    folder = export(model, "tf1_checkpoint", tmp_path / "export")
    assert_refused(folder, folder, "holds the model itself")
    assert_refused(folder / "bert_model.ckpt", folder, "holds the model itself")
    assert_refused(model, folder / "vocab.txt", "is a file")
    assert_refused(model, folder / "vocab.txt/inner", "vocab.txt: is a file")
    assert_refused(model, tmp_path, "which run-mrc has no record of writing")
    (folder / "vocab.txt").write_text("mine")
    assert_refused(model, folder, "vocab.txt, which has changed")
    (folder / "notes.txt").write_text("mine")
    assert_refused(model, folder, "notes.txt, which run-mrc has no record of writing")


def test_a_file_that_appears_during_the_export_is_kept(model, tmp_path, monkeypatch):
    save = tensorflow_files._save_tensors

    def save_while_the_user_works(prefix, weights):
        (tmp_path / "notes.txt").write_text("mine")
        save(prefix, weights)

    monkeypatch.setattr(tensorflow_files, "_save_tensors", save_while_the_user_works)
    export(model, "tf1_checkpoint", tmp_path, expect=2)
    assert os.listdir(tmp_path) == ["notes.txt"]


def test_a_read_only_folder_is_refused(model, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out").chmod(0o555)
    export(model, "tf1_checkpoint", tmp_path / "out", expect=2)
    assert "is read-only" in capsys.readouterr().err


def test_a_wrong_export_is_caught_and_the_earlier_one_kept(model, tmp_path, monkeypatch, capsys):
    folder = export(model, "tf1_checkpoint", tmp_path / "export")
    before, save = contents(tmp_path), tensorflow_files._save_tensors
    name = "bert/encoder/layer_0/attention/self/value/kernel"
    monkeypatch.setattr(
        tensorflow_files,
        "_save_tensors",
        lambda prefix, weights: save(prefix, {**weights, name: weights[name].T}),
    )
    export(model, "tf1_checkpoint", folder, expect=2)
    assert "differ from the source's" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("kind", ["saved_model", "tf1_checkpoint"])
def test_a_write_that_finds_no_room_is_told_in_a_line(model, tmp_path, capsys, kind):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        export(model, kind, tmp_path / "export", expect=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"{tmp_path}: File too large." in capsys.readouterr().err
    assert not os.listdir(tmp_path)


def test_bad_requests_are_refused(model, tmp_path, monkeypatch, capsys):
    folder = tmp_path / "export"
    export(model, "saved_model", folder, "--quantize", "int8", expect=2)
    assert "--quantize needs --format onnx" in capsys.readouterr().err
    export(write_spotter(tmp_path / "headless", head=False), "saved_model", folder, expect=2)
    assert "no trained head" in capsys.readouterr().err
    export(model, "saved_model", tmp_path / "lr[1]", expect=2)
    assert "square brackets" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    export(model, "onnx", folder, expect=2)
    assert 'pip install ".[onnx]"' in capsys.readouterr().err
    monkeypatch.chdir(tmp_path)
    export(model, "saved_model", ".", expect=2)
    assert "working folder" in capsys.readouterr().err
    assert not folder.exists()
