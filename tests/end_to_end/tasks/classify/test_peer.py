"""Classifiers, held to transformers."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from models.config import Head
from models.layers import Mode
from models.weights.folder import write_model_folder
from models.weights.names import google_names, is_transposed
from models.weights.pretrained import load_weights
from models.weights.tensor_files import open_tensors
from mrc.inference.model import Model
from preprocess.classify.examples import Text
from tests.end_to_end.inference.export.exports import export, random_batch
from tests.unit.models import tiny_weights as tiny

LABELS = ("b", "c", "a")
CLASSIFIER = "ForSequenceClassification"


def our_logits(model, examples):
    loaded = Model.open(model, {"threads": 1}).load()
    return np.array(
        loaded.run([Text(str(n), parts) for n, parts in enumerate(examples)]).outputs["logits"]
    )


def their_logits(model, examples):
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    network, info = AutoModelForSequenceClassification.from_pretrained(
        model, output_loading_info=True
    )
    assert not any(info.values()), info
    tokenizer = AutoTokenizer.from_pretrained(model)
    batch = tokenizer(
        *map(list, zip(*examples)), padding=True, truncation=True, return_tensors="pt"
    )
    if network.config.model_type == "distilbert":
        batch.pop("token_type_ids", None)
    with torch.no_grad():
        return network.eval()(**batch).logits.numpy()


@pytest.fixture(scope="module", params=["Bert", "DistilBert"])
def theirs(request, tmp_path_factory):
    """A folder that transformers wrote."""
    import torch
    import transformers

    folder, kind = tmp_path_factory.mktemp("theirs"), request.param
    config = replace(
        tiny.tiny_config(1), type_vocab_size=2 * (kind == "Bert"), initializer_range=0.5
    )
    values = config.to_hugging_face(Head(CLASSIFIER, LABELS))
    torch.manual_seed(0)
    their_config = getattr(transformers, f"{kind}Config").from_dict(values)
    getattr(transformers, kind + CLASSIFIER)(their_config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(tiny.VOCABULARY) + "\n", encoding="utf-8")
    settings = {"do_lower_case": True, "model_max_length": config.max_position_embeddings}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def pairs():
    """Of every pair of lengths round the 16 positions, so that each way of cutting comes up."""
    words = ["who", "wrote", "it"] * 6
    return [(" ".join(words[:a]), " ".join(words[1:b])) for a in range(1, 17) for b in range(2, 18)]


def test_their_folder_gives_their_logits(theirs):
    for examples in (pairs(), [pair[:1] for pair in pairs()[::16]]):
        expected = their_logits(theirs, examples)
        assert expected.std(axis=0).min() > 0.01
        np.testing.assert_allclose(our_logits(theirs, examples), expected, atol=1e-4)


def test_they_open_our_folder_and_our_checkpoint_keeps_the_head(theirs, tmp_path):
    checkpoint = export(theirs, "tf1_checkpoint", tmp_path / "checkpoint")
    model, expected = Model.open(checkpoint), their_logits(theirs, pairs())
    assert model.task.labels == LABELS
    weights = {name: read() for name, read in open_tensors(model.files.weights).items()}
    folder, settings = tmp_path / "ours", model.saved_settings()
    write_model_folder(folder, model.config, weights, model.tokenizer, settings, model.task.head)
    np.testing.assert_allclose(their_logits(folder, pairs()), expected, atol=1e-6)


def test_the_loss_has_their_gradients(theirs):
    import tensorflow.compat.v1 as tf
    import torch
    from transformers import AutoModelForSequenceClassification

    batch, model = {**random_batch(9, 4, 6), "label_ids": np.array([2, 0, 1])}, Model.open(theirs)
    config = replace(model.config, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    with tf.Graph().as_default(), tf.Session() as session:
        inputs = {name: tf.constant(value) for name, value in batch.items()}
        training = Mode(dropout_seed=tf.constant([0, 0], tf.int64))
        losses = model.task.network.losses(
            model.task.network.outputs(inputs, config, training), inputs
        )
        variables = {each.op.name: each for each in tf.trainable_variables()}
        shapes = {name: tuple(each.shape.as_list()) for name, each in variables.items()}
        for name, value in load_weights(theirs, shapes).values.items():
            variables[name].load(value)
        gradients = tf.gradients(tf.reduce_mean(losses), list(variables.values()))
        ours = session.run(dict(zip(variables, map(tf.convert_to_tensor, gradients))))

    network = AutoModelForSequenceClassification.from_pretrained(theirs).eval()
    ids, mask, segments, labels = (torch.tensor(value).long() for value in batch.values())
    more = {"token_type_ids": segments} if config.type_vocab_size else {}
    network(ids, attention_mask=mask, labels=labels, **more).loss.backward()
    names = google_names(dict(network.named_parameters()))
    for stored, parameter in network.named_parameters():
        name, expected = names[stored], parameter.grad.numpy()
        expected = expected.T if is_transposed(name, stored) else expected
        np.testing.assert_allclose(ours[name], expected, atol=1e-4, err_msg=name)


def test_a_stored_head_is_reused_only_for_its_task_and_labels(theirs, tmp_path):
    wanted = {"output_weights": (3, tiny.tiny_config().hidden_size), "output_bias": (3,)}
    stored = load_weights(theirs, wanted, Head(CLASSIFIER, LABELS)).values["output_weights"]
    reordered = load_weights(theirs, wanted, Head(CLASSIFIER, ("a", "b", "c"))).values
    np.testing.assert_array_equal(reordered["output_weights"], stored[[2, 0, 1]])
    for head in (Head(CLASSIFIER, ("x", "y", "z")), Head("ForTokenClassification", LABELS)):
        assert load_weights(theirs, wanted, head).new == list(wanted)
    shutil.copy(theirs / "model.safetensors", tmp_path)  # no config says what its labels are
    assert load_weights(tmp_path, wanted, Head(CLASSIFIER, LABELS)).new == list(wanted)
