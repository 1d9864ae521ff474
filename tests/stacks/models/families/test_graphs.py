"""What each family's graph must do, whatever transformers does."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.network import last_states
from models.layers import Mode
from models.weights.pretrained import load_weights
from mrc_base.errors import UserError
from tests.unit.models.families import tiny
from tests.unit.models.tiny_weights import write_checkpoint

BATCH = tiny.random_batch(21, 1, 9)


def config_of(family, **changes):
    return BertConfig.from_dict({**tiny.CONFIGS[family], "initializer_range": 0.5, **changes})


def states_of(config, mode, batch=BATCH):
    return last_states({name: tf.constant(x) for name, x in batch.items()}, config, mode)[0]


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        yield session


def test_alberts_layers_share_weights_but_drop_different_units(session):
    config = config_of("albert", num_hidden_layers=3, attention_probs_dropout_prob=0.5)
    states_of(config, Mode(dropout_seed=tf.constant([1, 2], tf.int64)))
    assert {name.op.name.split("/")[2] for name in tf.trainable_variables(".*layer")} == {"layer_0"}
    session.run(tf.global_variables_initializer())
    draws = [op.outputs[0] for op in session.graph.get_operations() if op.type == "GreaterEqual"]
    assert len({tuple(mask[:128]) for mask in session.run(draws)}) == len(draws) == 1 + 3 * 3


def test_a_local_layers_scores_grow_with_the_length_and_not_its_square(session):
    config = config_of("modernbert", local_attention=128, max_position_embeddings=8192)
    for length in (512, 8192):
        states_of(config, Mode(), tiny.random_batch(length))
    softmaxes = [op for op in session.graph.get_operations() if op.type == "Softmax"]
    local = [op.outputs[0] for op in softmaxes if "layer_1" in op.name]
    session.run(tf.global_variables_initializer())
    assert session.run([tf.size(each) for each in local]) == [2 * 512 * 192, 2 * 8192 * 192]


def test_googles_albert_loads(session, tmp_path):
    values = {**tiny.CONFIGS["albert"], "num_hidden_groups": 1, "hidden_act": "gelu"}
    del values["model_type"]
    config = BertConfig.from_dict(values)
    assert (config.model_type, config.hidden_act) == ("albert", "gelu_new")
    states_of(config, Mode())
    session.run(tf.global_variables_initializer())
    random, ours = np.random.RandomState(0), tf.trainable_variables()
    weights = {v.op.name: random.normal(size=v.shape.as_list()).astype(np.float32) for v in ours}
    spellings = [
        ("layer_0/attention/output/LayerNorm", "layer_0/LayerNorm"),
        ("layer_0/output/LayerNorm", "layer_0/LayerNorm_1"),
        ("layer_0/attention", "layer_0/attention_1"),
        ("layer_0/intermediate", "layer_0/ffn_1/intermediate"),
        ("layer_0/output", "layer_0/ffn_1/intermediate/output"),
        ("layer_0", "transformer/group_0/inner_group_0"),
    ]
    stored = dict(weights)
    for old, new in spellings:
        stored = {name.replace(old, new): value for name, value in stored.items()}
    prefix = write_checkpoint(tmp_path / "model.ckpt-best", stored)
    loaded = load_weights(prefix, {name: value.shape for name, value in weights.items()})
    assert not loaded.new and not loaded.unused
    np.testing.assert_equal(loaded.values, weights)


@pytest.mark.parametrize("family", tiny.CONFIGS)
def test_a_config_is_read_back_as_it_was_written(family):
    config = config_of(family)
    assert BertConfig.from_dict(json.loads(config.to_json_string())) == config
    assert BertConfig.from_dict(config.to_hugging_face()) == config


@pytest.mark.parametrize(
    ("family", "key", "value"),
    [
        ("roberta", "position_embedding_type", "relative_key"),
        ("roberta", "pad_token_id", -1),
        ("electra", "embedding_size", 10**30),
        ("ernie", "use_task_id", "yes"),
        ("albert", "inner_group_num", 2),
        ("deberta-v3", "relative_attention", False),
        ("deberta-v3", "pos_att_type", "p2p"),
        ("deberta-v3", "position_buckets", 1),
        ("deberta-v3", "conv_kernel_size", 2),
        ("deberta-v3", "pooler_hidden_act", "swish"),
        ("modernbert", "mlp_bias", True),
        ("modernbert", "global_attn_every_n_layers", 0),
        ("modernbert", "local_rope_theta", "big"),
        ("modernbert", "layer_types", ["sliding_attention", "full_attention"]),
        ("modernbert", "classifier_pooling", "max"),
    ],
)
def test_what_cannot_be_built_is_refused_by_its_key(family, key, value):
    with pytest.raises(UserError, match=f"^{key} "):
        config_of(family, **{key: value})


def test_a_model_too_large_for_any_machine_is_refused():
    with pytest.raises(UserError, match="the limit is 10,000,000,000"):
        BertConfig(10**6, hidden_size=12 * 10**4)


def test_robertas_first_positions_are_not_a_windows():
    config_of("roberta").validate_input_sizes(10, 38)
    with pytest.raises(UserError, match="is 39 and the model has only 38"):
        config_of("roberta").validate_input_sizes(10, 39)
