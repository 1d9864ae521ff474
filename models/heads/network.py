"""The interface of an encoder with a head, and the helpers that heads are built from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, Dict, Mapping, Sequence

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.encoder import encode
from models.heads.transform import transformed
from models.layers import Mode
from models.packing import Packing

Fields = Mapping[str, tf.Tensor]  # a batch's, by name
Tensors = Dict[str, tf.Tensor]  # by name, each with an entry for every window

ROWS = {"rows": ("tokens",)}  # the field that `Packing` may be fed, with its axis


class Network(ABC):
    """An encoder with a task's head. Shapes: B windows of L positions hold T real tokens."""

    soft_labels: ClassVar[Mapping[str, Sequence[str]]] = {}  # float32 fields that `losses` reads

    @abstractmethod
    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """Build the outputs from which the losses and a run's evaluations are computed."""

    def served(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """Build the outputs of `predict` and `export`, which have no labels."""
        return self.outputs(inputs, config, mode)

    @abstractmethod
    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        """Return [B], or [B, terms]. Each term's sum is divided by its `Features.loss_counts`."""

    def distillation_logits(self, outputs: Tensors) -> tf.Tensor:
        """[B, choices, options]: the logits of each softmax, in a head that a teacher can teach."""
        raise NotImplementedError


def placeholders(axes: Mapping[str, Sequence[str]], dtype: tf.DType = tf.int32) -> Tensors:
    return {name: tf.placeholder(dtype, [None] * len(axes[name]), name) for name in axes}


def last_states(inputs: Fields, config: BertConfig, mode: Mode) -> tuple[tf.Tensor, Packing]:
    """Return the encoder's [T, H] states of the real tokens, and their places in the batch."""
    packing = Packing(inputs["input_mask"], inputs.get("rows"))
    return encode(inputs["input_ids"], inputs["segment_ids"], packing, config, mode), packing


def states_at(positions: tf.Tensor, inputs: Fields, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Return the encoder's [M, H] states at M flat positions of the [B, L] batch.

    This is cheaper than picking them from `last_states`, since the last layer skips the others.
    """
    packing = Packing(inputs["input_mask"], inputs.get("rows"))
    rows = tf.gather(tf.reshape(packing.row_numbers(), [-1]), positions)
    return encode(inputs["input_ids"], inputs["segment_ids"], packing, config, mode, rows)


def first_positions(inputs: Fields) -> tf.Tensor:
    """Return the flat position of each window's first token, [B]."""
    shape = tf.shape(inputs["input_mask"])
    return tf.range(shape[0]) * shape[1]


def encoded(inputs: Fields, config: BertConfig, mode: Mode) -> tuple[tf.Tensor, Packing]:
    """Return `last_states`, after the transform that ModernBERT puts before every head."""
    hidden, packing = last_states(inputs, config, mode)
    if config.design.transform_in_every_head:
        hidden = transformed(hidden, config, mode)
    return hidden, packing


def cross_entropy(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
