"""Files that transformers and PyTorch wrote open here, and ours open there."""

import argparse
import json

import numpy as np
import pytest

from models.config import BertConfig
from models.weights.folder import write_model_folder
from models.weights.pretrained import load_weights
from mrc_base.errors import UserError
from mrc_base.model_files import find_model
from tests.unit.models import tiny_weights as tiny
from tokenizations.tokenizer import Tokenizer

CONFIG = tiny.tiny_config()
WANTED = tiny.shapes_of(CONFIG)


def their_model(class_name="BertForQuestionAnswering"):
    import torch
    import transformers

    torch.manual_seed(0)
    model = getattr(transformers, class_name)(transformers.BertConfig(**CONFIG.to_dict()))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)
    return model


def in_googles_form(model):
    """Walk their modules, so as not to lean on the table under test."""
    import torch

    weights = {}
    for path, module in model.named_modules():
        scope = path.replace("layer.", "layer_").replace(".", "/")
        if path == "qa_outputs":
            weights.update(zip(tiny.HEAD, (module.weight, module.bias)))
        elif isinstance(module, torch.nn.Linear):
            weights.update({f"{scope}/kernel": module.weight.T, f"{scope}/bias": module.bias})
        elif isinstance(module, torch.nn.LayerNorm):
            weights.update({f"{scope}/gamma": module.weight, f"{scope}/beta": module.bias})
        elif isinstance(module, torch.nn.Embedding):
            weights[scope] = module.weight
    return {name: value.detach().float().numpy() for name, value in weights.items()}


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("shard_size", ["1GB", "1KB"])
def test_reads_what_transformers_saves(tmp_path, dtype, shard_size):
    import torch

    model = their_model().to(getattr(torch, dtype))
    model.save_pretrained(tmp_path, max_shard_size=shard_size)
    assert (tmp_path / "model.safetensors.index.json").exists() == (shard_size == "1KB")
    assert BertConfig.from_json_file(tmp_path / "config.json") == CONFIG
    tiny.assert_same(load_weights(tmp_path, WANTED).values, in_googles_form(model))


@pytest.mark.parametrize("class_name", ["BertModel", "BertForPreTraining"])
def test_other_heads_are_left_unused(tmp_path, class_name):
    their_model(class_name).save_pretrained(tmp_path)
    loaded = load_weights(tmp_path, WANTED)
    assert loaded.new == tiny.HEAD
    assert "unused: bert/pooler/* (2)" in loaded.summary()


@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "before PyTorch 1.6"])
def test_reads_pytorch_files(tmp_path, zipped):
    import torch

    model = their_model().bfloat16()
    state = {**model.state_dict(), "bert.embeddings.position_ids": torch.arange(16)}
    torch.save(state, tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    loaded = load_weights(tmp_path, WANTED)
    tiny.assert_same(loaded.values, in_googles_form(model))
    assert loaded.unused == ["bert.embeddings.position_ids"]


def test_reads_sharded_pytorch_files(tmp_path):
    import torch

    model = their_model()
    state = model.state_dict()
    homes = {name: f"part-{number % 2}.bin" for number, name in enumerate(state)}
    for shard in set(homes.values()):
        torch.save({name: state[name] for name in state if homes[name] == shard}, tmp_path / shard)
    index = json.dumps({"weight_map": homes})
    (tmp_path / "pytorch_model.bin.index.json").write_text(index, encoding="utf-8")
    tiny.assert_same(load_weights(tmp_path, WANTED).values, in_googles_form(model))


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("extra", [argparse.Namespace(lr=1), {"epoch": 3}])
def test_a_pytorch_file_with_more_than_tensors_is_refused(tmp_path, extra, zipped):
    import torch

    state = {"weight": torch.zeros(2), "extra": extra}
    torch.save(state, tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError, match=r"pytorch_model\.bin: holds more than named tensors"):
        load_weights(tmp_path, WANTED)


@pytest.mark.parametrize("damage", [lambda data: data[:-99], lambda _: b"", lambda _: b"<html>"])
def test_a_damaged_pytorch_file_is_named(tmp_path, damage):
    import torch

    file = tmp_path / "pytorch_model.bin"
    torch.save({"weight": torch.zeros(2)}, file)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(UserError, match=r"pytorch_model\.bin: .*cut short or corrupt"):
        load_weights(file, WANTED)


@pytest.mark.parametrize(("lower", "first_token"), [(True, "who"), (False, "Who")])
def test_transformers_opens_our_folder(tmp_path, lower, first_token):
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    weights = tiny.random_weights(CONFIG)
    folder = tiny.write_tiny_folder(tmp_path / "best", CONFIG, weights, do_lower_case=lower)
    model, info = AutoModelForQuestionAnswering.from_pretrained(folder, output_loading_info=True)
    assert type(model).__name__ == "BertForQuestionAnswering"
    assert not any(info.values())
    tiny.assert_same(in_googles_form(model), weights)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert tokenizer.tokenize("Who wrote its") == [first_token, "wrote", "it", "##s"]


def test_a_hub_model_survives_the_round_trip(tmp_path):
    from transformers import AutoTokenizer, BertForQuestionAnswering

    files = find_model("google/bert_uncased_L-2_H-128_A-2")
    config = BertConfig.from_json_file(files.config)
    loaded = load_weights(files.weights, tiny.shapes_of(config))
    theirs = in_googles_form(BertForQuestionAnswering.from_pretrained(files.config.parent))
    head = {name: theirs.pop(name) for name in loaded.new}
    assert list(head) == tiny.HEAD
    tiny.assert_same(loaded.values, theirs)

    weights = {**loaded.values, **head}
    write_model_folder(
        tmp_path / "best", config, weights, Tokenizer(files.vocab, True), {"do_lower_case": True}
    )
    reopened = BertForQuestionAnswering.from_pretrained(tmp_path / "best")
    tiny.assert_same(in_googles_form(reopened), weights)
    ids = AutoTokenizer.from_pretrained(tmp_path / "best")("Hello world")["input_ids"]
    np.testing.assert_array_equal(ids, [101, 7592, 2088, 102])
