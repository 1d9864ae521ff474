"""The optimiser, on a linear loss whose gradient is fed."""

import json

import pytest

from tests import ranks

OVERFLOW_ON_ONE_RANK = """
import json
import horovod.tensorflow as hvd
import numpy as np
import tensorflow.compat.v1 as tf
from models.tf_modeling import BertConfig, BertModelMRC
from optimizations.tf_optimization import Optimizer

hvd.init()
tf.disable_eager_execution()
ids, boost = np.random.RandomState(hvd.rank()).randint(20, size=(2, 8)), tf.placeholder(tf.float32)
model = BertModelMRC(BertConfig(20, 8, 1, 2, 16), True, ids, None, None, [1, 2], [3, 4], True)
optimizer = Optimizer(
    model.train_loss * boost, 0.01, 10, 0, hvd, use_fp16=True, init_loss_scale=64,
    reduce_in_float16=REDUCE_IN_FLOAT16,
)
state = [each for each in tf.global_variables() if each.op.name.startswith(("bert", "cls"))]
seen = []
with tf.train.MonitoredTrainingSession(hooks=[hvd.BroadcastGlobalVariablesHook(0)]) as session:
    for factor in (1, 1e8 if hvd.rank() == 1 else 1, 1):  # 1e8 is finite in float32 alone
        fetches = [optimizer.train_op, optimizer.global_step, optimizer.loss_scale]
        _, step, scale = session.run(fetches, {boost: factor})
        values = np.concatenate([each.ravel() for each in session.run(state)])
        seen.append([int(step), float(scale), values.tobytes().hex()])
print("seen", json.dumps(seen))
"""


@pytest.mark.parametrize("in_float16", [False, True])
def test_an_overflow_on_one_rank_leaves_all_untouched(tmp_path, in_float16):
    script = tmp_path / "overflow.py"
    script.write_text(OVERFLOW_ON_ONE_RANK.replace("REDUCE_IN_FLOAT16", str(in_float16)))
    with ranks.started([], 2, script=script) as job:
        job.finish()
        said = [job.said(rank).split("seen ")[1].splitlines()[0] for rank in range(2)]
    assert said[0] == said[1]
    before, overflowed, after = json.loads(said[0])
    assert [before[:2], overflowed[:2], after[:2]] == [[1, 64], [1, 32], [2, 32]]
    assert before[2] == overflowed[2] != after[2]  # weights and slots
