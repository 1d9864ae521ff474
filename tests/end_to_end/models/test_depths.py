"""Each weight's share of the learning rate, and what freezing spares the backward pass."""

import pytest
import tensorflow.compat.v1 as tf

from models.depths import RateShares
from models.heads.network import last_states
from models.layers import Mode
from optimizations.tf_optimization import Optimizer
from tests.stacks.models.test_depths import config_of
from tests.stacks.training.test_gpu_path import ops_behind
from tests.unit.models.families import tiny


@pytest.mark.parametrize(
    ("family", "frozen", "recompute"),
    [("albert", 0, False), ("deberta-v2", 1, True), ("modernbert", 1, False)],
)
def test_frozen_weights_have_no_slots_and_no_backward_pass(family, frozen, recompute):
    config = config_of(family)
    with tf.Graph().as_default():
        batch = {name: tf.constant(x) for name, x in tiny.random_batch(5).items()}
        mode = Mode(dropout_seed=tf.constant([1, 2], tf.int64), recompute=recompute)
        loss = tf.reduce_sum(last_states(batch, config, mode)[0])
        optimizer = Optimizer(loss, 0.1, 9, 0, rate_share=RateShares(config, 1, frozen))
        slots = [each.op.name for each in tf.global_variables(".*adam_m")]
    above = {f"layer_{frozen}", *(["LayerNorm"] if config.design.norm_first else [])}
    assert {name.split("/")[2] for name in slots} == above
    backward = [op.name for op in ops_behind(optimizer.train_op) if op.name.startswith("gradients")]
    assert any(f"layer_{frozen}" in name for name in backward)
    assert not any("embeddings/" in name or f"layer_{frozen - 1}" in name for name in backward)
