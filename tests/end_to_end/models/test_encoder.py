"""The graph: padding, dropout, written-out gradients and recomputation."""

import numpy as np
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from tests.stacks.models import test_encoder as in_stacks
from tests.stacks.models.test_encoder import batch_of, evaluate, fed, gradients_of, seeded

graph = in_stacks.graph


def test_recomputing_at_least_halves_the_activations():
    config = BertConfig(50, 64, 12, 1, 256)  # BERT-base's proportions, at one head's width
    peaks = []
    for recompute in (False, True):
        with tf.Graph().as_default():
            inputs, feed = fed(batch_of([512] * 4, 512))
            trace = tf.RunMetadata()
            evaluate(
                gradients_of(inputs, config, seeded()._replace(recompute=recompute)),
                feed,
                options=tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE),
                run_metadata=trace,
            )
        nodes = [node for device in trace.step_stats.dev_stats for node in device.node_stats]
        records = [
            each for node in nodes for memory in node.memory for each in memory.allocation_records
        ]
        changes = sorted((each.alloc_micros, each.alloc_bytes) for each in records)
        peaks.append(np.cumsum([size for _, size in changes]).max() / 2**20)
    print(f"peak MB without and with: {peaks}")
    assert 0 < peaks[1] <= peaks[0] / 2
