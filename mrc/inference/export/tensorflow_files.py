"""Write a SavedModel or a checkpoint with Google's names, and run what was written."""

from __future__ import annotations

import errno
import os
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from models.config import SPAN_HEAD
from models.weights.folder import describe_model
from models.weights.names import POOLER_SCOPE
from mrc.devices.sessions import session_config
from mrc.inference.backends import Arrays
from mrc.inference.backends.tensorflow import TensorFlowBackend
from mrc.inference.model import Model
from mrc_base.errors import UserError
from mrc_base.files import write_json, write_text
from mrc_base.model_files import CONFIG, GOOGLE_CONFIG
from mrc_base.tokenizer_files import PIPELINE, VOCAB
from tokenizations.pipeline import as_listing

_TAGS = [tf.saved_model.SERVING]
_SIGNATURE = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
_CHECKPOINT = "bert_model.ckpt"
_SEGMENT_TABLE = "bert/embeddings/token_type_embeddings"


def write_saved_model(model: Model, source: TensorFlowBackend, folder: Path) -> None:
    # TensorFlow looks for the variables with a glob, here and in whatever program loads them.
    if not tf.io.gfile.glob(str(folder)):
        raise UserError(
            "TensorFlow cannot load a SavedModel from a path with square brackets or a backslash. "
            "Choose another --output_dir."
        )
    with source.session.graph.as_default(), _disk_errors(folder.parent):
        signature = tf.saved_model.predict_signature_def(source.inputs, source.outputs)
        # Given the variables themselves, the saver would use an op that TensorFlow 1.15 lacks.
        saver = tf.train.Saver({name: each.value() for name, each in source.variables.items()})
        builder = tf.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            source.session, _TAGS, {_SIGNATURE: signature}, strip_default_attrs=True, saver=saver
        )
        builder.save()
    _drop_debug_names(folder / tf.saved_model.SAVED_MODEL_FILENAME_PB)


def run_saved_model(folder: Path, batches: Sequence[Arrays]) -> list[Arrays]:
    with _cpu_session() as session:
        signature = tf.saved_model.load(session, _TAGS, str(folder)).signature_def[_SIGNATURE]
        fetches = {name: tensor.name for name, tensor in signature.outputs.items()}
        feeds = (
            {tensor.name: batch[name] for name, tensor in signature.inputs.items()}
            for batch in batches
        )
        return [session.run(fetches, feed) for feed in feeds]


def write_checkpoint(model: Model, source: TensorFlowBackend, folder: Path) -> None:
    config, weights = model.config, source.session.run(source.variables)
    # Google's code needs segment embeddings, and zeros change nothing. But its pooler has no ReLU.
    if not config.type_vocab_size and not any(name.startswith(POOLER_SCOPE) for name in weights):
        config = replace(config, model_type="bert", type_vocab_size=2)
        weights[_SEGMENT_TABLE] = np.zeros((2, config.hidden_size), np.float32)
    with _disk_errors(folder.parent):
        _save_tensors(folder / _CHECKPOINT, weights)
    write_text(folder / "checkpoint", f'model_checkpoint_path: "{_CHECKPOINT}"\n')
    describe_model(folder, config, model.tokenizer, model.saved_settings())
    (folder / CONFIG).unlink()
    if model.tokenizer.files.source == PIPELINE and PIPELINE in model.tokenizer.saved_files:
        write_text(folder / VOCAB, as_listing(model.tokenizer.vocabulary))  # all that Google reads
    head = {} if model.task.head == SPAN_HEAD else model.task.head.to_dict()
    write_json(folder / GOOGLE_CONFIG, dict(sorted({**config.to_dict(), **head}.items())))


def run_checkpoint(folder: Path, batches: Sequence[Arrays]) -> list[Arrays]:
    model = Model.open(folder)
    with closing(TensorFlowBackend(model.files, model.config, model.task, for_export=True)) as run:
        return [run(batch) for batch in batches]


def _cpu_session() -> tf.Session:
    """Avoid the GPU, which may round float32 products to 10 bits and so fail the export's check."""
    return tf.Session(graph=tf.Graph(), config=session_config(gpu=None))


@contextmanager
def _disk_errors(place: Path) -> Iterator[None]:
    """Raise a failed write as Python would. TensorFlow keeps only the system's words for it."""
    try:
        yield
    except tf.errors.OpError as error:
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            if os.strerror(code) in error.message:
                raise OSError(code, os.strerror(code), str(place)) from None
        raise


def _drop_debug_names(path: Path) -> None:
    """Remove a newer attribute, for which TensorFlow 1.15 would refuse the graph."""
    saved = SavedModel.FromString(path.read_bytes())
    for node in saved.meta_graphs[0].graph_def.node:
        if "debug_name" in node.attr:
            del node.attr["debug_name"]
    path.write_bytes(saved.SerializeToString())


def _save_tensors(prefix: Path, weights: Mapping[str, np.ndarray]) -> None:
    with _cpu_session() as session:
        feed = {tf.placeholder(tf.float32): value for value in weights.values()}
        save = tf.raw_ops.SaveV2(
            prefix=str(prefix),
            tensor_names=list(weights),
            shape_and_slices=[""] * len(weights),
            tensors=list(feed),
        )
        session.run(save, feed)
