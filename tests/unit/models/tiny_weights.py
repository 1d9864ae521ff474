"""A tiny BERT's weights, and the files that hold them."""

import numpy as np

from models.config import SPAN_HEAD, BertConfig
from models.weights.folder import write_model_folder
from tokenizations.tokenizer import Tokenizer

VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "who", "Who", "wrote", "it", "##s"]
HEAD = ["cls/squad/output_weights", "cls/squad/output_bias"]


def tiny_config(layers=2):
    return BertConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=8,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=12,
        max_position_embeddings=16,
        type_vocab_size=2,
    )


def shapes_of(config):
    width, inner = config.hidden_size, config.intermediate_size
    shapes = {
        "bert/embeddings/word_embeddings": (config.vocab_size, width),
        "bert/embeddings/position_embeddings": (config.max_position_embeddings, width),
        "bert/embeddings/token_type_embeddings": (config.type_vocab_size, width),
    }
    norms = ["bert/embeddings"]
    for number in range(config.num_hidden_layers):
        layer = f"bert/encoder/layer_{number}"
        norms += [f"{layer}/attention/output", f"{layer}/output"]
        square = ["self/query", "self/key", "self/value", "output/dense"]
        kernels = {f"attention/{part}": (width, width) for part in square}
        kernels.update({"intermediate/dense": (width, inner), "output/dense": (inner, width)})
        for scope, shape in kernels.items():
            shapes.update({f"{layer}/{scope}/kernel": shape, f"{layer}/{scope}/bias": shape[1:]})
    for scope in norms:
        shapes.update({f"{scope}/LayerNorm/{part}": (width,) for part in ("gamma", "beta")})
    return {**shapes, HEAD[0]: (2, width), HEAD[1]: (2,)}


def random_weights(config, seed=0):
    random = np.random.RandomState(seed)
    return {
        name: random.normal(size=shape).astype(np.float32)
        for name, shape in shapes_of(config).items()
    }


def write_tiny_folder(folder, config, weights, head=SPAN_HEAD, **settings):
    vocab_file = folder.parent / "source_vocab.txt"
    vocab_file.write_text("\n".join(VOCABULARY) + "\n", encoding="utf-8")
    settings = {"do_lower_case": True, **settings}
    tokenizer = Tokenizer(vocab_file, settings["do_lower_case"])
    write_model_folder(folder, config, weights, tokenizer, settings, head)
    return folder


def write_checkpoint(prefix, weights):
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default(), tf.Session() as session:
        session.run(
            tf.raw_ops.SaveV2(
                prefix=str(prefix),
                tensor_names=list(weights),
                shape_and_slices=[""] * len(weights),
                tensors=[tf.constant(value) for value in weights.values()],
            )
        )
    return prefix


def assert_same(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, value in expected.items():
        assert actual[name].dtype == np.float32
        np.testing.assert_array_equal(actual[name], value, err_msg=name)
