"""A backward pass in two programs gives the gradients of one, and lets most of them leave early."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from mrc import resolve
from mrc.cluster import Cluster
from mrc.training.graph import TrainingGraph
from mrc.training.job import prepare
from mrc.training.step import Feeder
from optimizations import compiled, gradients, state
from optimizations.compiled import compile_ops
from optimizations.overlap import split_backward_pass
from tests import cli, ranks
from tests.unit.models.families.tiny import CONFIGS

WIDTH, LAYERS = 4, 6


@pytest.fixture(scope="module")
def on_two_ranks():
    said = ranks.run([], 2, script=cli.ROOT / "tests/integration/optimizations/describe_steps.py")
    return json.loads(next(line for line in said.splitlines() if line.startswith("{")))


def named(nodes, part):
    return [name for name, node in nodes.items() if part in node["kind"]]


def follows(nodes, name, other):
    before = nodes[name]["reads"] + nodes[name]["waits"]
    return any(each == other or follows(nodes, each, other) for each in before)


def early_reductions(nodes):
    (second,) = named(nodes, "remaining_gradients")
    reductions = named(nodes, "Horovod")
    assert not any(follows(nodes, second, name) for name in reductions)  # it waits for no rank
    return [name for name in reductions if not follows(nodes, name, second)]


def test_most_of_bert_base_leaves_before_its_lowest_layers_are_computed(on_two_ranks):
    nodes, embeddings, layer = on_two_ranks["bert_base"], 16_622_592, 7_087_872
    assert len(named(nodes, "inference_")) == 3 and len(nodes) <= 300
    assert set(named(nodes, "")) == {
        name
        for kind in ("VarHandleOp", "Placeholder", "inference_", "IdentityN", "Horovod")
        for name in named(nodes, kind)
    }
    total = sum(nodes[name]["floats"] for name in named(nodes, "Horovod"))
    early = sum(nodes[name]["floats"] for name in early_reductions(nodes))
    assert total == embeddings + 12 * layer + 1_538 + 1  # the head and the loss
    assert early > total / 2 and total - early > embeddings + 3 * layer


@pytest.mark.parametrize("case", ["plain", "accumulate", "float16"])
def test_the_split_step_makes_the_update_of_the_uncompiled_one(on_two_ranks, case):
    ours, uncompiled = (np.array(each["changes"]) for each in on_two_ranks[case])
    assert np.abs(uncompiled).max(axis=(1, 2)).min() > 1e-3
    np.testing.assert_allclose(ours, uncompiled, atol=5e-5 if case == "float16" else 2e-6)


@pytest.mark.parametrize("case", ["plain", "accumulate", "float16"])
def test_the_graph_passes_keep_the_all_reduces_ahead_of_the_second_program(on_two_ranks, case):
    """They read the op that it only waits for, and so a GPU's executor starts them first."""
    nodes = on_two_ranks[case][0]["nodes"]
    (second,), (handing_over,) = named(nodes, "remaining_gradients"), named(nodes, "IdentityN")
    assert {each for name in early_reductions(nodes) for each in nodes[name]["reads"]} == {
        handing_over
    }
    assert handing_over in nodes[second]["waits"]


@pytest.mark.parametrize(
    ("task", "given", "family"),
    [
        ("pretrain", {"recompute": True}, "modernbert"),
        ("ner", {"crf": True}, "deberta-v3"),
    ],
)
def test_other_networks_are_split_too(task, given, family, monkeypatch):
    """The first has a tied embedding. The second has loops, and a table that all layers train."""
    sizes = {"n_batch": 2, "micro_batch": 2, "max_train_examples": 4, "precision": "float32"}
    job = prepare(resolve.with_defaults(task, {**sizes, "xla": True, **given}), Cluster())
    shaped = {"vocab_size": job.config.vocab_size, "max_position_embeddings": 512}
    job = replace(job, config=BertConfig.from_dict({**CONFIGS[family], **shaped}))
    monkeypatch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=0")
    monkeypatch.setattr(gradients, "BUCKET_FLOATS", 150)
    monkeypatch.setattr("optimizations.overlap._LEAST_HIDDEN", 0)
    fetches = []

    def build(optimizer, loss, *_):
        def terms():
            *each, share = optimizer._differentiate(loss(), dense=True)
            return [*map(state.pack, gradients.buckets(each)), share]

        fetches.extend(both_programs(terms)[:2])

    monkeypatch.setattr(compiled.CompiledOptimizer, "_build", build)
    with tf.Graph().as_default(), tf.Session() as session:
        graph = TrainingGraph(job, 1, 9)
        session.run(tf.global_variables_initializer())
        (feed,) = Feeder(job, graph).feeds(job.batch_plan(1).batch(0), 0)
        whole, lower = session.run(fetches, feed)
    assert len(lower) > 1
    for ours, expected in zip(lower, whole):
        assert expected.any()
        np.testing.assert_allclose(ours, expected, atol=1e-4 * np.abs(expected).max())


def both_programs(terms):
    """Return all terms from one program, the lower buckets from a second, and what crosses."""
    remainder = None

    def first():
        nonlocal remainder
        whole = terms()
        remainder = split_backward_pass(whole)
        return whole, remainder.handed_over() if remainder else []

    whole, crossing = compile_ops(first)
    return whole, compile_ops(lambda: remainder.build(crossing)) if remainder else [], crossing


def plain(x, kernel):
    return tf.tanh(tf.matmul(x, kernel))


def masked(x, kernel):
    """The mask follows from a shape, and its product's gradient needs more shapes."""
    y = plain(x, kernel)
    return y * tf.cast(tf.reshape(tf.range(tf.size(y)) % 3, tf.shape(y)), tf.float32)


def random(x, kernel):
    return plain(x, kernel) * tf.random.uniform(tf.shape(x), 0.5, 1.5)


def counting(x, kernel):
    """It changes a variable that its gradient needs, as batch renormalisation does."""
    with tf.init_scope():
        count = tf.Variable(1.0, trainable=False, use_resource=True)
    y = plain(x, kernel) * count
    count.assign_add(1.0)
    return y


def looping(x, kernel):
    step = [lambda i, y: i < 2, lambda i, y: (i + 1, tf.sin(y))]
    return tf.while_loop(*step, (0, plain(x, kernel)), maximum_iterations=2)[1]


def filtering(x, kernel):
    return plain(tf.boolean_mask(x, x[:, 0] > 0), kernel)


def split(layer, shared=False):
    fed = tf.placeholder(tf.float32, [None, WIDTH], "fed")
    values = np.random.RandomState(0).normal(size=(LAYERS, WIDTH, WIDTH)).astype(np.float32)
    kernels = [tf.Variable(each, use_resource=True) for each in values[: 2 if shared else None]]

    def terms():
        x = fed
        for kernel in [kernels[0]] * 12 + kernels[1:] if shared else kernels:
            x = layer(x, kernel)
        loss = tf.reduce_sum(tf.matmul(x, kernels[0]))  # tied, as in pre-training
        return [*(state.pack([each]) for each in tf.gradients(loss, kernels)), loss]

    return both_programs(terms)


@pytest.mark.parametrize("layer", [masked, random, counting])
def test_the_second_program_gives_the_same_gradients(layer):
    with tf.Graph().as_default(), tf.Session() as session:
        fetches = split(layer)
        session.run(tf.global_variables_initializer())
        whole, lower, _ = session.run(fetches, {"fed:0": np.linspace(-1, 1, 20).reshape(5, WIDTH)})
    assert 1 < len(lower) < LAYERS and np.abs(lower).max(axis=1).all()
    np.testing.assert_allclose(lower, whole[: len(lower)], rtol=1e-4, atol=1e-6)


def test_neither_weights_nor_masks_nor_shapes_cross_as_values():
    with tf.Graph().as_default(), tf.Session() as session:
        _, lower, crossing = split(masked)
        session.run(tf.global_variables_initializer())
        crossed = session.run(crossing, {"fed:0": np.ones((5, WIDTH))})
    # Each lower layer's output before and after its mask; the last output; two gradients.
    assert {each.shape for each in crossed if each.size} == {(5, WIDTH)}
    assert sum(each.size > 0 for each in crossed) <= 2 * len(lower) + 2


@pytest.mark.parametrize(("layer", "shared"), [(plain, True), (looping, False), (filtering, False)])
def test_it_stays_one_program_where_a_split_gains_nothing_or_is_unsafe(layer, shared):
    with tf.Graph().as_default():
        assert split(layer, shared)[1:] == ([], [])
