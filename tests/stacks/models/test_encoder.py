"""The graph: padding, dropout, written-out gradients and recomputation."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.classifier import ClassifierNetwork, label_logits
from models.heads.network import last_states
from models.heads.pooler import pooled
from models.heads.span import SpanNetwork
from models.layers import Mode, dropout
from models.tf_modeling import BertModelMRC

CONFIG = BertConfig(50, 16, 2, 2, 32, initializer_range=0.3)


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default():
        tf.set_random_seed(0)
        yield


def batch_of(lengths, padded_to):
    chance = np.random.RandomState(0)
    ids = chance.randint(50, size=(len(lengths), 512))[:, :padded_to]
    return {
        "input_ids": ids.astype(np.int32),
        "input_mask": (np.arange(padded_to) < np.array(lengths)[:, None]).astype(np.int32),
        "segment_ids": (ids % 2).astype(np.int32),
        "start_positions": np.ones(len(lengths), np.int32),
        "end_positions": np.array(lengths, np.int32) - 1,
    }


def fed(batch):
    """Placeholders, so that nothing is folded into a constant."""
    inputs = {name: tf.placeholder(tf.int32, [None] * value.ndim) for name, value in batch.items()}
    return inputs, {inputs[name]: value for name, value in batch.items()}


def gradients_of(inputs, config, mode):
    loss = tf.reduce_sum(SpanNetwork().losses(SpanNetwork().outputs(inputs, config, mode), inputs))
    return [tf.convert_to_tensor(each) for each in tf.gradients(loss, tf.trainable_variables())]


def evaluate(fetches, feed=None, **options):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches, feed, **options)


def seeded(first=1, second=2):
    return Mode(dropout_seed=tf.constant([first, second], tf.int64))


def assert_all_close(ours, theirs):
    for one, other in zip(ours, theirs):
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=2e-5)


def test_padding_changes_nothing_and_never_wins():
    tight, loose = (
        tf.stack(list(SpanNetwork().outputs(fed_in, CONFIG, Mode()).values()), 2)
        for fed_in in (batch_of([9], 9), batch_of([9, 20], 32))
    )
    tight, loose = evaluate([tight, loose])
    np.testing.assert_allclose(loose[0, :9], tight[0], atol=1e-5)
    assert loose[0, 9:].max() < -9000


def test_written_out_gradients_equal_tensorflows(monkeypatch):
    inputs, feed = fed(batch_of([5, 13, 16], 16))
    ours = gradients_of(inputs, CONFIG, seeded())
    monkeypatch.setattr(Mode, "apply", lambda mode, kernel, *x: kernel(*x)[0])
    assert_all_close(*evaluate([ours, gradients_of(inputs, CONFIG, seeded())], feed))


def test_dropout_has_its_rate_and_depends_on_seed_and_scope_alone():
    ones = tf.ones([999, 1001])
    masks = [dropout(ones, 0.1, mode) for mode in (seeded(), seeded(), seeded(1, 3), seeded(2, 2))]
    with tf.variable_scope("elsewhere"):
        masks.append(dropout(ones, 0.1, seeded()))
    first, again, *others = evaluate(masks)
    np.testing.assert_array_equal(first, again)
    assert (first == 0).mean() == pytest.approx(0.1, abs=0.001)
    assert first.mean() == pytest.approx(1, abs=0.002)
    for other in [*others, np.roll(first, 1)]:
        assert ((first == 0) & (other == 0)).mean() == pytest.approx(0.01, abs=0.0005)


def test_recomputing_gives_the_same_gradients_with_dropout_on():
    inputs, feed = fed(batch_of([5, 13, 16], 16))
    modes = [seeded(), seeded()._replace(recompute=True)]
    assert_all_close(*evaluate([gradients_of(inputs, CONFIG, mode) for mode in modes], feed))


def test_a_classifiers_last_layer_computes_only_first_tokens_with_the_same_dropout():
    (inputs, feed), mode = fed(batch_of([5, 13, 16], 16)), seeded()
    ours = ClassifierNetwork(4).outputs(inputs, CONFIG, mode)["logits"]
    gelus = [op.outputs[0] for op in ours.graph.get_operations() if op.type == "Erf"]
    summary = pooled(*last_states(inputs, CONFIG, mode), CONFIG, mode)
    ours, expected, gelus = evaluate([ours, label_logits(summary, 4, CONFIG, mode), gelus], feed)
    assert_all_close(ours, expected)
    assert [len(each) for each in gelus] == [5 + 13 + 16, 3]


def test_classic_models_share_variables_and_take_a_float_mask():
    batch = batch_of([5, 8], 8)
    ids, mask, segments, *positions = batch.values()
    training = BertModelMRC(CONFIG, True, ids, mask, segments, *positions)
    count = len(tf.trainable_variables())
    plain = BertModelMRC(CONFIG, False, ids, mask, segments)
    floats = BertModelMRC(CONFIG, False, ids, mask.astype(np.float32), segments)
    assert len(tf.trainable_variables()) == count
    logits = evaluate([model.start_logits for model in (training, plain, floats)])
    np.testing.assert_array_equal(logits[1], logits[2])
    assert not np.allclose(logits[0], logits[1])
    assert plain.train_loss is None and training.train_loss.shape == []
