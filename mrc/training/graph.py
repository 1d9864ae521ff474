"""The graphs for training and for prediction during a run, and how batches are fed to them."""

from __future__ import annotations

import math
from typing import Dict

import numpy as np
import tensorflow.compat.v1 as tf

from models.depths import RateShares
from models.dropout import draw_keys, expand_keys
from models.heads.network import ROWS, Tensors, placeholders
from models.layers import Mode
from models.precision import Precision
from mrc.settings import Settings
from mrc.training.job import Job
from optimizations.compiled import CompiledOptimizer, compile_ops
from optimizations.rules import AdamW, Lamb, Momentum, Rule
from optimizations.schedule import Decay
from optimizations.state import stored_values
from optimizations.tf_optimization import Optimizer
from preprocess.windows.batches import Shape, filled, padded_lengths, rows_to_compute
from preprocess.windows.features import Draw, Features

Feed = Dict[tf.Tensor, np.ndarray]


class PredictionGraph:
    """The task's network without dropout, in the default graph.

    `weights` holds the variables that `outputs` come from, under the names that a model stores.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._compiled = job, bool(job.settings.xla)
        self._precision = Precision.named(job.settings.precision)
        signature, self._network = job.task.signature, job.network
        self._inputs = placeholders({**signature.inputs, **signature.labels, **ROWS})
        self.outputs = self._predictions()
        self.weights = _by_name(tf.trainable_variables())

    def feed(self, store: Features, windows: np.ndarray, draw: Draw | None = None) -> Feed:
        limit = self._job.settings.max_seq_length
        length = int(padded_lengths(store.lengths[windows], limit, self._compiled).max())
        if self._compiled:
            size = self._job.micro_batch
            return self._shaped_feed(store, windows, Shape(size, length, size * length), draw)
        fields = store.batch(windows, length, draw)
        return self._feed_of({**fields, "rows": rows_to_compute(fields["input_mask"])})

    def _shaped_feed(
        self, store: Features, windows: np.ndarray, shape: Shape, draw: Draw | None
    ) -> Feed:
        fields = store.batch(filled(windows, shape.windows), shape.length, draw)
        fields["rows"] = rows_to_compute(fields["input_mask"], shape.tokens)
        if "masked_rows" in fields:  # pre-training's, whose count varies too
            slots = fields["masked_lm_positions"]
            fields["masked_rows"] = rows_to_compute(slots, slots.size)
        return self._feed_of(fields)

    def _feed_of(self, fields: dict[str, np.ndarray]) -> Feed:
        return {tensor: fields[name] for name, tensor in self._inputs.items() if name in fields}

    def _predictions(self) -> Tensors:
        def predict() -> Tensors:
            return self._network.outputs(self._inputs, self._job.config, Mode(self._precision))

        return compile_ops(predict) if self._compiled else predict()


class TrainingGraph(PredictionGraph):
    """Adds a second copy of the network, with dropout, and the optimiser.

    `state` holds all that a checkpoint stores, by name.
    """

    def __init__(self, job: Job, seed: int, steps: int) -> None:
        tf.set_random_seed(seed)  # for new weights alone: dropout's seed is fed
        super().__init__(job)
        settings = job.settings
        self.start(job, seed, steps)
        self._loss_weights = tf.placeholder(tf.float32, [None, None], "loss_weights")  # [B, terms]
        floats = {**job.task.signature.float_labels, **self._network.soft_labels}
        self._inputs.update(placeholders(floats, tf.float32))
        if self._compiled:
            self._dropout_keys = tf.placeholder(tf.int32, [None], "dropout_keys")
            # Fed, so that one program serves folds of different sizes.
            self._fed_steps = [tf.placeholder(tf.int64, [], name) for name in ("steps", "warmup")]
        else:
            self._dropout_seed = tf.placeholder(tf.int64, [2], "dropout_seed")
        total, warmup = self._fed_steps if self._compiled else self._steps
        self.optimizer = (CompiledOptimizer if self._compiled else Optimizer)(
            self._loss if self._compiled else self._loss(),
            settings.lr,
            num_train_steps=total,
            num_warmup_steps=warmup,
            hvd=job.cluster.hvd,
            use_fp16=settings.precision == "float16",
            loss_count=settings.loss_count,
            clip_norm=settings.clip_norm,
            init_loss_scale=settings.loss_scale,
            rule=_rule(settings),
            decay=Decay(settings.decay_power, settings.end_lr),
            dynamic_loss_scale=settings.dynamic_loss_scale,
            loss_is_share=True,
            accumulate=math.ceil(settings.n_batch / job.micro_batch) > job.cluster.size,
            sparse_sums=not settings.deterministic and job.cluster.gpu is None,
            reduce_in_float16=settings.reduce_in_float16,
            rate_share=RateShares(job.config, settings.layer_decay, settings.freeze_layers),
            average_decay=settings.ema if steps else None,
        )
        self.state = stored_values()
        if self.optimizer.averages:
            self._predict_with({**self.weights, **self.optimizer.averages})

    def start(self, job: Job, seed: int, steps: int) -> None:
        """Set what is fed. A compiled graph can thus go on to another seed or fold."""
        self._job, self._seed = job, seed
        self._steps = [steps, int(steps * job.settings.warmup_rate)]

    def training_feed(
        self, windows: np.ndarray, weights: np.ndarray, batch_index: int, micro_index: int
    ) -> Feed:
        """Feed a micro-batch. Its dropout depends on its place in the run, not on its rank."""
        return {
            **self.feed(self._job.splits["train"], windows, Draw(self._seed, batch_index)),
            self._loss_weights: np.tile(weights, [len(windows), 1]),
            self._dropout_seed: np.array([self._seed, batch_index << 24 | micro_index]),
        }

    def compiled_feed(
        self,
        batch: np.ndarray,
        places: np.ndarray,
        weights: np.ndarray,
        batch_index: int,
        shape: Shape,
    ) -> Feed:
        """Feed the windows at `places` in `batch`. Their dropout depends on those places alone."""
        draw = Draw(self._seed, batch_index)
        return {
            **self._shaped_feed(self._job.splits["train"], batch[places], shape, draw),
            self._loss_weights: np.outer(np.arange(shape.windows) < len(places), weights),
            self._dropout_keys: draw_keys(*draw, filled(places, shape.windows)),
            **dict(zip(self._fed_steps, np.array(self._steps))),
        }

    def _loss(self) -> tf.Tensor:
        mode = Mode(self._precision, recompute=self._job.settings.recompute)
        if self._compiled:
            length = tf.shape(self._inputs["input_mask"])[1]
            keys = expand_keys(self._dropout_keys, length, self._inputs["rows"])
            mode = mode._replace(dropout_seed=tf.zeros([2], tf.int64), dropout_keys=keys)
        else:
            mode = mode._replace(dropout_seed=self._dropout_seed)
        outputs = self._network.outputs(self._inputs, self._job.config, mode)
        losses = self._network.losses(outputs, self._inputs)
        return tf.reduce_sum(tf.reshape(losses, tf.shape(self._loss_weights)) * self._loss_weights)

    def _predict_with(self, weights: dict[str, tf.Variable]) -> None:
        self.weights, root = weights, tf.get_variable_scope()
        with tf.variable_scope(root, custom_getter=lambda getter, name, **_: weights[name]):
            self.outputs = self._predictions()


def _by_name(variables: list[tf.Variable]) -> dict[str, tf.Variable]:
    return {variable.op.name: variable for variable in variables}


def _rule(settings: Settings) -> Rule:
    if settings.optimizer == "momentum":
        return Momentum(settings.weight_decay, settings.momentum)
    adam = Lamb if settings.optimizer == "lamb" else AdamW
    return adam(
        settings.weight_decay,
        settings.bias_correction,
        settings.beta1,
        settings.beta2,
        settings.epsilon,
    )
