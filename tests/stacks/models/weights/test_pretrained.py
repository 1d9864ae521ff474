import csv
import json
import shutil
import sys
import types

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from models.config import BertConfig
from models.weights import names
from models.weights.pretrained import load_weights
from mrc_base.errors import UserError
from mrc_base.model_files import find_model
from tests.unit.models import tiny_weights as tiny

CONFIG = tiny.tiny_config()
WANTED = tiny.shapes_of(CONFIG)
WEIGHTS = tiny.random_weights(CONFIG)
BIAS = "bert.encoder.layer.1.output.dense.bias"


@pytest.fixture
def file(tmp_path):
    return tiny.write_tiny_folder(tmp_path / "model", CONFIG, WEIGHTS) / "model.safetensors"


def rewrite(file, change):
    save_file(change({name: value.copy() for name, value in load_file(file).items()}), str(file))


def published_shapes(public_data, name):
    with open(public_data / f"tf1_checkpoints/{name}_variables.tsv", encoding="utf-8") as table:
        rows = csv.DictReader(table, delimiter="\t")
        return {row["name"]: tuple(json.loads(row["shape"])) for row in rows}


@pytest.mark.parametrize(
    "respell",
    [
        lambda name: name.replace("bert.", ""),
        lambda name: name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"),
        lambda name: f"module.{name}",
    ],
    ids=["no prefix", "gamma and beta", "DataParallel"],
)
def test_every_spelling_loads(file, respell):
    rewrite(file, lambda tensors: {respell(name): value for name, value in tensors.items()})
    loaded = load_weights(file, WANTED)
    tiny.assert_same(loaded.values, WEIGHTS)
    assert loaded.summary().endswith("new: none\n  unused: none")


def test_float16_is_widened(file):
    rewrite(file, lambda tensors: {name: each.astype(np.float16) for name, each in tensors.items()})
    rounded = {name: value.astype(np.float16) for name, value in WEIGHTS.items()}
    tiny.assert_same(load_weights(file, WANTED).values, rounded)


def test_layers_left_out_are_summed_up(tmp_path):
    deep = tiny.tiny_config(layers=12)
    folder = tiny.write_tiny_folder(tmp_path / "deep", deep, tiny.random_weights(deep))
    loaded = load_weights(folder, tiny.shapes_of(tiny.tiny_config(layers=4)))
    assert len(loaded.unused) == 128
    assert loaded.summary().endswith("unused: layers 4-11")


def test_a_stray_tensor_in_a_loaded_layer_is_named(file):
    stray = "bert.encoder.layer.0.attention.self.distance_embedding.weight"
    rewrite(file, lambda tensors: {**tensors, stray: tensors[BIAS].copy()})
    assert load_weights(file, WANTED).summary().endswith(f"unused: {stray}")


def test_googles_toy_checkpoint_loads_without_its_slots(public_data):
    import tensorflow.compat.v1 as tf

    model = find_model(str(public_data / "tf1_checkpoints/toy"))
    loaded = load_weights(model.weights, tiny.shapes_of(BertConfig.from_json_file(model.config)))
    reader = tf.train.load_checkpoint(str(model.weights))
    encoder = [name for name in WANTED if name not in tiny.HEAD]
    tiny.assert_same(loaded.values, {name: reader.get_tensor(name) for name in encoder})
    assert loaded.new == tiny.HEAD
    slots = [name for name in reader.get_variable_to_shape_map() if "/adam_" in name]
    assert f"{len(slots)} optimiser slots" in loaded.summary()
    assert "adam" not in loaded.summary()


@pytest.mark.parametrize(
    ("table", "vocab_size", "summary"),
    [
        (
            "bert_base_chinese",
            21128,
            "new: cls/squad/* (2)\n"
            "  unused: bert/pooler/* (2), cls/predictions/* (5), cls/seq_relationship/* (2)",
        ),
        ("squad_finetuned", 119547, "new: none\n  unused: bert/pooler/* (2), global_step"),
    ],
)
def test_published_names(public_data, tmp_path, table, vocab_size, summary):
    published = published_shapes(public_data, table)
    wanted = tiny.shapes_of(BertConfig(vocab_size, type_vocab_size=2))
    assert all(published[name] == wanted[name] for name in wanted if name in published)
    theirs = {names.hugging_face_name(name): name for name in wanted}
    assert names.google_names(theirs) == theirs
    prefix = tiny.write_checkpoint(tmp_path / "model.ckpt", dict.fromkeys(published, 1.0))
    assert load_weights(prefix, dict.fromkeys(wanted, ())).summary().endswith(summary)


def test_a_head_under_an_unknown_name_is_not_guessed_at(tmp_path):
    stored = dict(WEIGHTS)
    stored["finetune_mrc/dense/kernel"] = stored.pop(tiny.HEAD[0]).T
    stored["finetune_mrc/dense/bias"] = stored.pop(tiny.HEAD[1])
    loaded = load_weights(tiny.write_checkpoint(tmp_path / "model.ckpt", stored), WANTED)
    assert loaded.summary().endswith("new: cls/squad/* (2)\n  unused: finetune_mrc/dense/* (2)")


def test_a_head_of_another_shape_starts_anew_aloud(file, caplog):
    loaded = load_weights(file, {**WANTED, tiny.HEAD[0]: (3, 8), tiny.HEAD[1]: (3,)})
    assert loaded.new == tiny.HEAD
    assert "has shape [2, 8], and the model needs [3, 8]" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: {n: t[n] for n in t if n != BIAS}, "lacks bert/encoder/layer_1/output/dense/bi"),
        (lambda t: {n: t[n] for n in t if "layer.1" not in n}, "lacks .* in all layer 1"),
        (lambda t: {n.replace("bert", "xlnet"): t[n] for n in t}, "none of the encoder's .* xlnet"),
        (lambda t: {**t, BIAS: t[BIAS][:7]}, r"dense/bias has shape \[7\], .* needs \[8\]"),
        (lambda t: {**t, BIAS: t[BIAS] * np.nan}, "dense/bias holds NaN"),
        (lambda t: {**t, BIAS: t[BIAS].astype(np.int8)}, "dense/bias is int8"),
        (lambda t: {**t, BIAS[len("bert.") :]: t[BIAS] + 1}, "under two names"),
    ],
)
def test_an_encoder_never_half_loads(file, change, message):
    rewrite(file, change)
    with pytest.raises(UserError, match=f"model.safetensors: .*{message}"):
        load_weights(file, WANTED)


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_truncated_safetensors_are_named(file, kept):
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(UserError, match=r"model\.safetensors: .*cut short or corrupt"):
        load_weights(file, WANTED)


@pytest.mark.parametrize("part", ["index", "data-00000-of-00001"])
@pytest.mark.parametrize("damage", [lambda data: data[:99], lambda data: bytes(len(data))])
def test_damaged_checkpoints_are_named(tmp_path, part, damage):
    prefix = tiny.write_checkpoint(tmp_path / "model.ckpt", WEIGHTS)
    damaged = tmp_path / f"model.ckpt.{part}"
    damaged.write_bytes(damage(damaged.read_bytes()))
    with pytest.raises(UserError, match=r"model\.ckpt: .*cut short or corrupt"):
        load_weights(prefix, WANTED)


@pytest.mark.parametrize("name", ["模型 一", "bert[1]"])
def test_checkpoints_load_from_oddly_named_folders(tmp_path, name):
    tiny.write_checkpoint(tmp_path / "plain/model.ckpt", WEIGHTS)
    shutil.move(str(tmp_path / "plain"), str(tmp_path / name))
    tiny.assert_same(load_weights(tmp_path / name, WANTED).values, WEIGHTS)


def test_files_that_are_not_weights_are_explained(file):
    with pytest.raises(UserError, match=r"config\.json: is not weights"):
        load_weights(file.with_name("config.json"), WANTED)
    file.write_bytes(b"version https://git-lfs.github.com/spec/v1\nsize 411553788\n")
    with pytest.raises(UserError, match="git lfs pull"):
        load_weights(file, WANTED)


@pytest.mark.parametrize(
    ("torch", "message"),
    [(None, "needs torch"), (types.SimpleNamespace(__version__="2.5.1+cpu"), "2.5.1.* safely")],
)
def test_pytorch_files_need_a_safe_torch(tmp_path, monkeypatch, torch, message):
    (tmp_path / "pytorch_model.bin").write_bytes(b"PK")
    monkeypatch.setitem(sys.modules, "torch", torch)
    with pytest.raises(UserError, match=f"pytorch_model.bin: .*{message}.*pip install"):
        load_weights(tmp_path, WANTED)
