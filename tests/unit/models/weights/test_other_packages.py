"""Families and heads that another package brings."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

import mrc
from models.config import BertConfig, Head
from models.families import FAMILIES, bert, tensors
from models.weights.pretrained import load_weights
from mrc_base.errors import UserError
from mrc_base.files import read_object
from tests.unit.models import tiny_weights as tiny
from tests.unit.models.families.tiny import CONFIGS, DISTILBERT

OUTSIDE = bert.FAMILY._replace(
    name="Outside",
    classes={"outside": "Outside"},
    prefix="outside",
    tensors=tensors.like_bert("outside"),
)
SIMILARITY = Head("ForSimilarity")
ENCODER = {
    "bert/embeddings/LayerNorm/gamma": (8,),
    "bert/encoder/layer_0/output/dense/kernel": (12, 8),
}
HEAD = {
    "bert/pooler/dense/kernel": (8, 8),
    "bert/pooler/dense/bias": (8,),
    "similarity/dense/kernel": (8, 8),  # square, so that only its values show a transposition
    "similarity/layer_0/kernel": (8, 3),
    "similarity/output_weights": (1, 3),
    "similarity/output_bias": (1,),
    "similarity/scale": (),
}
every_family = pytest.mark.parametrize(
    "values", [*CONFIGS.values(), DISTILBERT], ids=[*CONFIGS, "distilbert"]
)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(FAMILIES, "registered", dict(FAMILIES.registered))


def random_tensors(shapes):
    rng = np.random.RandomState(0)
    return {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def test_a_registered_family_is_stored_under_its_own_names(tmp_path):
    values = {**CONFIGS["bert"], "model_type": "outside"}
    with pytest.raises(UserError, match="model_type is 'outside'"):
        BertConfig.from_dict(values)
    mrc.register("outside", OUTSIDE)
    config = BertConfig.from_dict(values)
    assert config.family is OUTSIDE
    assert BertConfig.from_dict(json.loads(config.to_json_string())) == config

    weights = tiny.random_weights(config)
    folder = tiny.write_tiny_folder(tmp_path / "model", config, weights)
    assert BertConfig.from_json_file(folder / "config.json") == config
    assert read_object(folder / "config.json")["architectures"] == ["OutsideForQuestionAnswering"]
    stored = load_file(folder / "model.safetensors")
    assert {name.partition(".")[0] for name in stored} == {"outside", "qa_outputs"}
    tiny.assert_same(load_weights(folder, tiny.shapes_of(config)).values, weights)


def test_a_family_without_a_class_for_its_name_is_refused():
    mrc.register("other", OUTSIDE)
    with pytest.raises(UserError, match="as 'other' has no such key in `classes`, only outside"):
        BertConfig.from_dict({**CONFIGS["bert"], "model_type": "other"})


@every_family
def test_a_head_reads_back_unchanged(tmp_path, values):
    shapes = {**ENCODER, **HEAD}
    config, weights = BertConfig.from_dict(values), random_tensors(shapes)
    folder = tiny.write_tiny_folder(tmp_path / "model", config, weights, SIMILARITY)
    loaded = load_weights(folder, shapes, SIMILARITY)
    tiny.assert_same(loaded.values, weights)
    assert loaded.new == loaded.unused == []
    assert Head.from_json_file(folder / "config.json") == SIMILARITY


@every_family
def test_a_head_is_new_on_a_bare_encoder(tmp_path, values):
    config, weights = BertConfig.from_dict(values), random_tensors(ENCODER)
    folder = tiny.write_tiny_folder(tmp_path / "model", config, weights, Head("Model"))
    loaded = load_weights(folder, {**ENCODER, **HEAD}, SIMILARITY)
    tiny.assert_same(loaded.values, weights)
    assert loaded.new == list(HEAD)


@pytest.mark.parametrize("labels", ["abc", "abd", "cba"])
def test_a_head_with_labels_is_kept_only_for_the_same_ones(tmp_path, labels):
    shapes, stored = {**ENCODER, **HEAD}, Head("ForMoodClassification", tuple("abc"))
    config = BertConfig.from_dict(CONFIGS["bert"])
    folder = tiny.write_tiny_folder(tmp_path / "model", config, random_tensors(shapes), stored)
    loaded = load_weights(folder, shapes, stored._replace(labels=tuple(labels)))
    own = [name for name in HEAD if name.startswith("similarity/")]
    assert loaded.new == ([] if labels == "abc" else own)
