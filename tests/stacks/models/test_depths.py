"""Each weight's share of the learning rate, and what freezing spares the backward pass."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.depths import RateShares
from mrc_base.errors import UserError
from optimizations.rules import Momentum
from optimizations.tf_optimization import Optimizer
from tests.unit.models.families import tiny


def config_of(family, layers=2):
    return BertConfig.from_dict({**tiny.CONFIGS[family], "num_hidden_layers": layers})


def test_each_layer_gets_a_share_of_the_rate_above_it():
    names = ["cls/squad/", "bert/pooler/", *(f"bert/encoder/layer_{n}/" for n in (11, 10, 1, 0))]
    names.append("bert/embeddings/")
    shares = RateShares(config_of("bert", 12), 0.5)
    assert list(map(shares, names)) == [1, 1, 2**-1, 2**-2, 2**-11, 2**-12, 2**-13]
    shares = RateShares(config_of("bert", 12), 0.5, frozen_layers=1)
    assert list(map(shares, names)) == [1, 1, 2**-1, 2**-2, 2**-11, 0, 0]
    shares = RateShares(config_of("albert", 12), 0.5, frozen_layers=0)
    assert list(map(shares, names[-2:])) == [0.5, 0]


def test_what_cannot_be_frozen_is_refused():
    with pytest.raises(UserError, match="has only 2 layer"):
        RateShares(config_of("bert"), frozen_layers=3)
    with pytest.raises(UserError, match="ALBERT's 2 layers share one set of weights"):
        RateShares(config_of("albert"), frozen_layers=1)


def test_the_share_scales_the_step_and_the_weight_decay():
    with tf.Graph().as_default(), tf.Session() as session:
        weights = [tf.get_variable(name, initializer=2.0) for name in ("whole", "half", "frozen")]
        share = {"whole": 1, "half": 0.5, "frozen": 0}.get
        options = {"clip_norm": None, "rule": Momentum(0.25), "rate_share": share}
        optimizer = Optimizer(tf.add_n(weights), 0.5, 10, 0, **options)
        session.run(tf.global_variables_initializer())
        session.run(optimizer.train_op)
        np.testing.assert_allclose(session.run(weights), [2 - 0.75, 2 - 0.375, 2])
