"""One number for each pair, from the encoder's pooled output."""

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.network import Fields, Network, Tensors, last_states
from models.heads.pooler import pooled
from models.layers import Mode, bias, dropout, weight


class RegressionHead(Network):
    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        summary = pooled(*last_states(inputs, config, mode), config, mode)  # [batch, hidden]
        # Training builds the network twice, with and without dropout, on the same variables.
        with tf.variable_scope("similarity", reuse=tf.AUTO_REUSE, use_resource=True):
            summary = dropout(summary, config.hidden_dropout_prob, mode)
            product = tf.matmul(summary, weight("weights", [config.hidden_size, 1], config))
            return {"similarity": (product + bias("bias", 1))[:, 0]}

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        return tf.square(outputs["similarity"] - inputs["gold"])
