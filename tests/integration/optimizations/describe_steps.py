"""Run on two ranks by test_overlap.py. The first prints what it found, as one line of JSON."""

import json
from dataclasses import replace

import numpy as np
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from mrc import resolve
from mrc.cluster import Cluster
from mrc.training.graph import TrainingGraph
from mrc.training.job import prepare
from optimizations import gradients
from optimizations.compiled import CompiledOptimizer
from optimizations.rules import Momentum
from optimizations.tf_optimization import Optimizer


def described(nodes):
    """Give each node's op or function, the nodes that it reads, and those that it waits for."""
    return {
        node.name: {
            "kind": node.attr["f"].func.name if "f" in node.attr else node.op,
            "reads": [each.split(":")[0] for each in node.input if each[0] != "^"],
            "waits": [each[1:] for each in node.input if each[0] == "^"],
        }
        for node in nodes
    }


def bert_base(cluster):
    """Describe Chinese BERT-base's step. It is never run, so its weights take no memory."""
    given = {"xla": True, "n_batch": 16, "micro_batch": 8, "max_train_examples": 16}
    job = prepare(resolve.with_defaults("squad", given), cluster)
    if not cluster.is_chief:
        return None
    with tf.Graph().as_default():
        graph = TrainingGraph(replace(job, config=BertConfig(21128, type_vocab_size=2)), 1, 9)
    ops, pending = set(), [graph.optimizer.train_op]
    while pending:
        op = pending.pop()
        if op not in ops:
            ops.add(op)
            pending += [*(x.op for x in op.inputs), *op.control_inputs]
    nodes = described(op.node_def for op in ops)
    for op in ops:
        if op.type.startswith("Horovod"):
            nodes[op.name]["floats"] = op.inputs[0].shape.num_elements()
    return nodes


def small_steps(cluster, compiled, accumulate, float16):
    """Train six dense layers for two steps. Give the weights, and the graph as it was run."""
    values = np.random.RandomState(0).normal(size=(6, 4, 4)).astype(np.float32)
    random, metadata = np.random.RandomState(cluster.rank), tf.RunMetadata()
    with tf.Graph().as_default(), tf.Session(config=cluster.session_config()) as session:
        fed = tf.placeholder(tf.float32, [None, 4])
        kernels = [tf.Variable(each, use_resource=True) for each in values]

        def loss():
            x = fed
            for kernel in kernels:
                x = tf.tanh(tf.matmul(x, kernel))
            return tf.reduce_mean(x)

        kind, given = (CompiledOptimizer, loss) if compiled else (Optimizer, loss())
        options = {"accumulate": accumulate, "reduce_in_float16": float16, "rule": Momentum(0, 0.9)}
        optimizer = kind(given, 0.1, 9, 0, cluster.hvd, clip_norm=None, **options)
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        traced = tf.RunOptions(output_partition_graphs=True)
        for _ in range(2):
            if accumulate:
                session.run(optimizer.accumulate_op, {fed: random.normal(size=(5, 4))})
            session.run(optimizer.train_op, {fed: random.normal(size=(5, 4))}, traced, metadata)
        changes = (session.run(kernels) - values).tolist()
    return {"changes": changes, "nodes": described(metadata.partition_graphs[0].node)}


if __name__ == "__main__":
    ranks = Cluster()
    found = {"bert_base": bert_base(ranks)}
    gradients.BUCKET_FLOATS = 16
    for case in ("plain", "accumulate", "float16"):
        flags = case == "accumulate", case == "float16"
        found[case] = [small_steps(ranks, compiled, *flags) for compiled in (True, False)]
    if ranks.is_chief:
        print("\n" + json.dumps(found))
