import json

import pytest

from models.config import BertConfig
from mrc_base.errors import UserError


def test_reads_googles_config(public_data):
    config = BertConfig.from_json_file(public_data / "tf1_checkpoints/toy/bert_config.json")
    assert (config.vocab_size, config.hidden_size, config.layer_norm_eps) == (15, 4, 1e-12)
    assert BertConfig.from_dict(json.loads(config.to_json_string())) == config


def test_the_config_decides_and_not_the_name():
    values = {"_name_or_path": "chinese-roberta-wwm-ext", "model_type": "bert", "vocab_size": 9}
    values.update(embedding_size=768, pruned_heads={}, hidden_act="gelu_pytorch_tanh")
    assert BertConfig.from_dict(values) == BertConfig(9, hidden_act="gelu_new")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("model_type", "xlnet"),
        ("position_embedding_type", "relative_key"),
        ("use_relative_position", True),
        ("embedding_size", 128),
        ("num_hidden_groups", 2),
        ("num_hidden_layers", 1_000_000),
        ("vocab_size", 10**30),
        ("vocab_size", 1e30),
        ("ln_type", "preln"),
        ("is_decoder", True),
        ("pruned_heads", {"0": [1]}),
        ("hidden_act", "swish"),
        ("hidden_act", ["gelu"]),
        ("hidden_size", "768"),
        ("hidden_size", 100),
        ("num_hidden_layers", True),
        ("num_attention_heads", 0),
        ("vocab_size", None),
        ("hidden_dropout_prob", 1),
        ("layer_norm_eps", "1e-12"),
        ("initializer_range", float("nan")),
    ],
)
def test_a_refusal_names_file_key_and_value(tmp_path, key, value):
    path = tmp_path / "config.json"
    path.write_text(json.dumps({"vocab_size": 9, key: value}), encoding="utf-8")
    with pytest.raises(UserError) as refusal:
        BertConfig.from_json_file(path)
    assert str(refusal.value).startswith(f"{path}: {key}")
    assert repr(value) in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"), [("[]", "not a JSON object"), ("{}", "no vocab_size"), ('{"a', "not valid")]
)
def test_other_files_are_refused(tmp_path, text, cause):
    (tmp_path / "config.json").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=f"config.json: .*{cause}"):
        BertConfig.from_json_file(tmp_path / "config.json")


@pytest.mark.parametrize(
    ("types", "entries", "length", "message"),
    [(2, 101, 512, "101 .* 100"), (2, 100, 513, "513 .* 512")],
)
def test_what_does_not_fit_is_fatal_with_both_numbers(types, entries, length, message):
    with pytest.raises(UserError, match=message):
        BertConfig(100, type_vocab_size=types).validate_input_sizes(entries, length)


def test_a_smaller_vocabulary_only_warns(caplog):
    BertConfig(100).validate_input_sizes(100, 512)
    assert not caplog.records
    BertConfig(100).validate_input_sizes(97, 512)
    assert "97 entries and the model has 100" in caplog.text
