"""Each family and head: transformers' logits and gradients, from its files and back to them."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.attention.relative import embedding_rows
from models.config import BertConfig, Head
from models.families.design import Relative
from models.heads.classifier import ClassifierNetwork
from models.heads.network import placeholders
from models.heads.pretraining import PretrainingNetwork
from models.heads.span import SpanNetwork
from models.heads.tagging import TaggingNetwork
from models.layers import Mode
from models.weights import names
from models.weights.pretrained import load_weights
from mrc.inference.backends.tensorflow import initialise
from preprocess.windows.batches import rows_to_compute
from tests.unit.models.families import tiny

NETWORKS = {
    "ForQuestionAnswering": SpanNetwork(),
    "ForSequenceClassification": ClassifierNetwork(2),
    "ForTokenClassification": TaggingNetwork(2),
    "ForMaskedLM": PretrainingNetwork(),
}
TWINS = ["xlm-roberta", "camembert", "deberta-v2"]  # their heads are another's
CASES = [
    *((name, head) for name in tiny.CONFIGS if name not in [*TWINS, "bert"] for head in NETWORKS),
    *((name, "ForQuestionAnswering") for name in TWINS),
]


def run_ours(weights, config, architecture, batch, pull=None, recompute=False):
    """The logits; with `pull`, also the gradients of their sum, weighted by it."""
    every = np.arange(batch["input_mask"].shape[1]) * batch["input_mask"]
    batch = {**batch, "masked_lm_positions": every, "rows": rows_to_compute(batch["input_mask"])}
    config = replace(config, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    with tf.Graph().as_default(), tf.Session() as session:
        inputs = placeholders({name: value.shape for name, value in batch.items()})
        seed = None if pull is None else tf.constant([0, 0], tf.int64)
        served = NETWORKS[architecture].served(
            inputs, config, Mode(dropout_seed=seed, recompute=recompute)
        )
        logits = served["logits"] if "logits" in served else tf.stack(list(served.values()), 2)
        variables = {each.op.name: each for each in tf.trainable_variables()}
        loaded = load_weights(weights, {n: tuple(v.shape.as_list()) for n, v in variables.items()})
        assert not loaded.new
        initialise(session, variables.values(), loaded.values)
        gradients = [] if pull is None else tf.gradients(logits * pull, list(variables.values()))
        fetches = logits, dict(zip(variables, map(tf.convert_to_tensor, gradients)))
        return session.run(fetches, {inputs[name]: batch[name] for name in batch})


@pytest.mark.parametrize(("family", "architecture"), CASES)
def test_logits_and_gradients(tmp_path, family, architecture):
    import torch
    import transformers

    model = tiny.save_theirs(tmp_path, family, architecture)
    batch = tiny.random_batch(21, 1, 9, 18)
    expected = tiny.their_logits(model, batch)
    real = batch["input_mask"][:, :, None] if expected.ndim == 3 else 1
    pull = (np.random.RandomState(0).normal(size=expected.shape) * real / 8).astype(np.float32)
    (expected * torch.tensor(pull)).sum().backward()

    config = BertConfig.from_json_file(tmp_path / "config.json")
    assert config.design == BertConfig.from_dict(tiny.CONFIGS[family]).design
    recompute = architecture == "ForTokenClassification"
    logits, gradients = run_ours(tmp_path, config, architecture, batch, pull, recompute)
    np.testing.assert_allclose(logits * real, expected.detach().numpy() * real, atol=1e-4)

    head, theirs = Head(architecture), dict(model.named_parameters())
    stored_as = {names.hugging_face_name(name, config.family, head): name for name in gradients}
    assert stored_as.keys() == theirs.keys()
    for stored, name in stored_as.items():
        ours, wanted = gradients[name], theirs[stored].grad.numpy()
        ours = ours.T if names.is_transposed(name, stored) else ours
        if "word_embeddings" in name:  # transformers holds the padding's own embedding still
            ours, wanted = ours[2:], wanted[2:]
        np.testing.assert_allclose(ours, wanted, atol=1e-4, err_msg=name)
        assert "relative/embeddings" not in name or np.abs(ours).max() > 1e-3

    # Our config.json builds the same model there.
    again = type(model)(transformers.AutoConfig.for_model(**config.to_hugging_face(head))).eval()
    again.load_state_dict(model.state_dict())
    assert torch.equal(tiny.their_logits(again, batch), expected)
    assert again.config.architectures == [type(model).__name__]


@pytest.mark.parametrize(("buckets", "longest"), [(256, 512), (128, 512), (32, 128), (8, 14)])
def test_distances_fall_in_their_buckets(buckets, longest):
    import torch
    from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

    distances = np.arange(-2000, 2001)
    theirs = make_log_bucket_position(torch.tensor(distances), buckets, longest).numpy()
    ours = embedding_rows(distances, Relative(longest, buckets, (), False, False))
    np.testing.assert_array_equal(ours, np.clip(theirs + buckets, 0, 2 * buckets - 1))
