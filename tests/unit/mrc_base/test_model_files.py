import json
import shutil

import pytest

from mrc_base.errors import UserError
from mrc_base.model_files import find_model, find_weights, google_model

DATA = ".data-00000-of-00001"


def fill(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in {"config.json": "{}", "vocab.txt": "[PAD]\n", **files}.items():
        if text is not None:
            (folder / name).write_text(text, encoding="utf-8")
    return folder


def checkpoint(prefix):
    return {f"{prefix}.index": "index", f"{prefix}{DATA}": "data"}


def shards(*names):
    return {"model.safetensors.index.json": json.dumps({"weight_map": dict(zip("ab", names))})}


@pytest.mark.parametrize("suffix", [None, "", ".index", DATA])
def test_googles_layout_by_folder_prefix_or_part(public_data, suffix):
    toy = public_data / "tf1_checkpoints/toy"
    given = str(toy if suffix is None else toy / f"bert_model.ckpt{suffix}")
    model = find_model(given)
    assert model == google_model(toy / "bert_config.json", toy / "vocab.txt", given)
    assert model.weights == toy / "bert_model.ckpt"
    assert (model.tokenizer.switch("do_lower_case"), model.saved_settings()) == (None, {})


def test_safetensors_come_first_and_pytorch_last(tmp_path):
    fill(tmp_path, {"pytorch_model.bin": "", "model.safetensors": "", **checkpoint("a")})
    assert find_weights(tmp_path).name == "model.safetensors"
    (tmp_path / "model.safetensors").unlink()
    assert find_weights(tmp_path).name == "a"


def test_the_state_file_chooses_even_after_a_move(tmp_path):
    state = 'model_checkpoint_path: "/elsewhere/m-5"\nall_model_checkpoint_paths: "/elsewhere/m-9"'
    fill(tmp_path, {**checkpoint("m-5"), **checkpoint("m-9"), "checkpoint": state})
    assert find_weights(tmp_path) == tmp_path / "m-5"


def test_a_stale_state_file_is_passed_over_aloud(tmp_path, caplog):
    fill(tmp_path, {**checkpoint("renamed"), "checkpoint": 'model_checkpoint_path: "m-5"'})
    assert find_weights(tmp_path) == tmp_path / "renamed"
    assert "names m-5, which is absent" in caplog.text


def test_relative_and_home_paths_are_not_hub_names(tmp_path, monkeypatch):
    fill(tmp_path / "bert", checkpoint("m.ckpt"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("bert", "bert/m.ckpt", "~/bert"):
        assert find_model(name).weights.resolve() == tmp_path / "bert/m.ckpt"


def test_weights_are_optional(tmp_path):
    fill(tmp_path, {})
    assert find_model(str(tmp_path), weights=False).weights is None
    assert google_model(tmp_path / "config.json", tmp_path / "vocab.txt", None).weights is None


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no weights"),
        ({"config.json": None}, "has no config.json or bert_config.json"),
        ({"vocab.txt": None}, "has no vocab.txt"),
        (
            {"vocab.txt": None, "sentencepiece.bpe.model": ""},
            "(?s)is a sentencepiece.*AutoTokenizer",
        ),
        ({**checkpoint("a"), **checkpoint("b")}, r"several checkpoints \(a, b\)"),
        ({"a.index": ""}, r"has no a\.data-\* file"),
        ({**shards("one", "two"), "one": ""}, "two: is missing"),
        (shards("../one"), "not the name of a file beside it"),
        (shards(""), "not the name of a file beside it"),
        (shards(), 'has no "weight_map"'),
    ],
)
def test_an_incomplete_folder_is_explained(tmp_path, files, message):
    with pytest.raises(UserError, match=message) as refusal:
        find_model(str(fill(tmp_path, files)))
    assert str(refusal.value).startswith(str(tmp_path))


def test_mistyped_paths_are_explained(tmp_path):
    best = fill(tmp_path / "seed_1/best", {})
    with pytest.raises(UserError, match=r"Did you mean .*seed_1/best\?"):
        find_model(str(tmp_path))
    for name in (str(tmp_path / "typo"), "./typo", ""):
        with pytest.raises(UserError, match="no such folder"):
            find_model(name)
    with pytest.raises(UserError, match="typo: no such file"):
        google_model(best / "config.json", best / "typo", None)
    with pytest.raises(UserError, match="typo: no such file, folder or checkpoint prefix"):
        google_model(best / "config.json", best / "vocab.txt", "typo")


def test_settings_that_cannot_be_trusted_are_refused(tmp_path):
    files = {
        "tokenizer_config.json": '{"do_lower_case": "no"}',
        "mrc_settings.json": '{"format":3}',
    }
    model = find_model(str(fill(tmp_path, files)), weights=False)
    with pytest.raises(UserError, match="do_lower_case must be true or false"):
        model.tokenizer.switch("do_lower_case")
    with pytest.raises(UserError, match="has format 3"):
        model.saved_settings()


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({"model.safetensors": "1"}, "model.safetensors"),
        ({**shards("one", "two"), "one": "1", "two": "2"}, "two"),
        (checkpoint("a"), f"a{DATA}"),
    ],
)
def test_the_fingerprint_follows_content_and_not_place(tmp_path, files, changed):
    original = find_model(str(fill(tmp_path / "model", files))).weights_fingerprint()
    copy = find_model(str(shutil.copytree(tmp_path / "model", tmp_path / "copy")))
    assert copy.weights_fingerprint() == original
    (tmp_path / "copy" / changed).write_bytes(b"other")
    assert copy.weights_fingerprint() != original
