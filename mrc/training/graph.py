"""A seed's graph, and how batches are fed to it."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from models.depths import RateShares
from models.heads.network import ROWS, Tensors, placeholders
from models.layers import Mode
from models.precision import Precision
from mrc.settings import Settings
from mrc.training.job import Job
from optimizations.rules import AdamW, Lamb, Momentum, Rule
from optimizations.schedule import Decay
from optimizations.tf_optimization import Optimizer
from preprocess.windows.batches import filled, padded_lengths, rows_to_compute
from preprocess.windows.features import Draw, Features


class PredictionGraph:
    """The task's network without dropout, in the default graph.

    `weights` holds the variables that `outputs` come from, under the names that a model stores.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._precision = Precision.named(job.settings.precision)
        signature, self._network = job.task.signature, job.network
        self._inputs = placeholders({**signature.inputs, **signature.labels, **ROWS})
        self.outputs = self._outputs(Mode(self._precision))
        self.weights = _by_name(tf.trainable_variables())

    def feed(
        self, store: Features, windows: np.ndarray, draw: Draw | None = None
    ) -> dict[tf.Tensor, Any]:
        settings = self._job.settings
        windows = self._filled(windows)
        lengths = padded_lengths(store.lengths[windows], settings.max_seq_length, settings.xla)
        fields = store.batch(windows, int(lengths.max()), draw)
        fields["rows"] = rows_to_compute(fields["input_mask"], settings.xla)
        return {tensor: fields[name] for name, tensor in self._inputs.items() if name in fields}

    def _outputs(self, mode: Mode) -> Tensors:
        return self._network.outputs(self._inputs, self._job.config, mode)

    def _filled(self, windows: np.ndarray) -> np.ndarray:
        return filled(windows, self._job.micro_batch) if self._job.settings.xla else windows


class TrainingGraph(PredictionGraph):
    """Adds a second copy of the network, with dropout, and the optimiser."""

    def __init__(self, job: Job, seed: int, steps: int) -> None:
        tf.set_random_seed(seed)  # for new weights alone: dropout's seed is fed
        super().__init__(job)
        settings = job.settings
        self._seed = seed
        self._dropout_seed = tf.placeholder(tf.int64, [2], "dropout_seed")
        self._loss_weights = tf.placeholder(tf.float32, [None, None], "loss_weights")  # [B, terms]
        floats = {**job.task.signature.float_labels, **self._network.soft_labels}
        self._inputs.update(placeholders(floats, tf.float32))
        outputs = self._outputs(Mode(self._precision, self._dropout_seed, settings.recompute))
        losses = self._network.losses(outputs, self._inputs)
        self.optimizer = Optimizer(
            tf.reduce_sum(tf.reshape(losses, tf.shape(self._loss_weights)) * self._loss_weights),
            settings.lr,
            num_train_steps=steps,
            num_warmup_steps=int(steps * settings.warmup_rate),
            hvd=job.cluster.hvd,
            use_fp16=settings.precision == "float16",
            loss_count=settings.loss_count,
            clip_norm=settings.clip_norm,
            init_loss_scale=settings.loss_scale,
            rule=_rule(settings),
            decay=Decay(settings.decay_power, settings.end_lr),
            dynamic_loss_scale=settings.dynamic_loss_scale,
            accumulate=True,
            sparse_sums=not (settings.xla or settings.deterministic) and job.cluster.gpu is None,
            reduce_in_float16=settings.reduce_in_float16,
            rate_share=RateShares(job.config, settings.layer_decay, settings.freeze_layers),
            average_decay=settings.ema if steps else None,
        )
        self.state = _by_name(tf.global_variables())
        if self.optimizer.averages:
            self._predict_with({**self.weights, **self.optimizer.averages})

    def training_feed(
        self, windows: np.ndarray, weights: np.ndarray, batch_index: int, micro_index: int
    ) -> dict[tf.Tensor, Any]:
        """A micro-batch. Its dropout depends on its place in the run, not on who computes it."""
        counted = np.arange(len(self._filled(windows))) < len(windows)
        return {
            **self.feed(self._job.splits["train"], windows, Draw(self._seed, batch_index)),
            self._loss_weights: np.outer(counted, weights),
            self._dropout_seed: [self._seed, batch_index << 24 | micro_index],
        }

    def _predict_with(self, weights: dict[str, tf.Variable]) -> None:
        self.weights, root = weights, tf.get_variable_scope()
        with tf.variable_scope(root, custom_getter=lambda getter, name, **_: weights[name]):
            self.outputs = self._outputs(Mode(self._precision))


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
