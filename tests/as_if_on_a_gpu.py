"""run-mrc, told that it has a GPU. TensorFlow has none, and so computes on the CPU.

On the rank FAULTY_RANK, TRUE_BYTES limits what TensorFlow can really allocate, and UNCOMPILABLE
adds an op to the loss that XLA refuses. BUCKET_FLOATS gives a tiny model several buckets.
"""

import os
import sys

from mrc import machine


def pretend(patch):
    from mrc.cluster import Cluster
    from mrc.devices import sessions

    def joined(cluster, *arguments, join=Cluster.__init__):
        join(cluster, *arguments)
        cluster.gpu = 0

    patch(Cluster, "__init__", joined)
    patch(sessions, "gpu_memory", lambda threads, gpu: 16 * 2**30)


def spoil_the_loss(patch):
    import tensorflow.compat.v1 as tf

    from models.heads.span import SpanNetwork

    def losses(network, outputs, inputs, own=SpanNetwork.losses):
        labels = tf.strings.to_number(tf.as_string(inputs["start_positions"]), tf.int32)
        return own(network, outputs, {**inputs, "start_positions": labels})

    patch(SpanNetwork, "losses", losses)


if __name__ == "__main__":
    faulty = machine.launch().rank == int(os.environ.get("FAULTY_RANK", 0))
    if faulty and "TRUE_BYTES" in os.environ:
        os.environ["TF_MKL_ALLOC_MAX_BYTES"] = os.environ["TRUE_BYTES"]
    machine.prepare_for_tensorflow()
    from mrc.commands import main
    from optimizations import gradients

    pretend(setattr)
    gradients.BUCKET_FLOATS = int(os.environ.get("BUCKET_FLOATS", gradients.BUCKET_FLOATS))
    if faulty and "UNCOMPILABLE" in os.environ:
        spoil_the_loss(setattr)
    sys.exit(main())
