"""What a user's program might do with the public names. The worker runs it on each version."""

import argparse
import inspect
import json
import re
import runpy
import sys
from collections import namedtuple
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow.compat.v1 as tf

import models
import mrc
from evaluate.cmrc2018_evaluate import get_eval
from evaluate.DRCD_output import write_predictions
from evaluate.predictions import read_predictions
from evaluate.scoring import CMRC, score
from models.tf_modeling import BertConfig, BertModelMRC
from optimizations.tf_optimization import Optimizer
from preprocess.layouts import read_questions
from tokenizations.official_tokenization import BertTokenizer

Result = namedtuple("Result", ["unique_id", "start_logits", "end_logits"])


def parameters(name):
    """The name, kind and default of each parameter of `module:attribute`."""
    module, _, attributes = name.partition(":")
    found = import_module(module)
    for attribute in attributes.split("."):
        found = getattr(found, attribute)
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(found).parameters.values()
    ]


def flags(verb):
    """What argparse is told of a verb's flags, those that --help hides included."""
    sys.argv = [str(Path(sys.path[0], "run_mrc.py")), verb, "--help"]
    spy = mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True)
    with spy as print_help, suppress(SystemExit):
        runpy.run_path(sys.argv[0], run_name="__main__")
    found = {}
    for place, action in enumerate(print_help.call_args[0][0]._actions):
        stated = re.search(r"\(default: (\S+|[\d ]+)\)", action.help or "")
        plain = action.default if action.default != argparse.SUPPRESS else None
        for name in action.option_strings or [f"argument {place}"]:
            found[name] = {
                "values": action.nargs,
                "required": action.required,
                "choices": list(action.choices or ()),
                "default": stated[1] if stated else str(plain or ""),
            }
    return found


def ask(model, question, passages):
    reader = mrc.Reader.load(model, threads=1)
    lists = [reader.answer(question, passages, top_k=3)]
    lists += reader.answer_batch([(question, passage) for passage in passages])
    try:
        reader.answer(question, passages, top_k=0)
    except mrc.UserError as error:
        refusal = isinstance(error, ValueError)
    fields = ("text", "start", "end", "probability", "passage")
    return [refusal, [[[getattr(a, name) for name in fields] for a in each] for each in lists]]


def serve(saved_model):
    """A SavedModel's outputs for a padded batch, by TensorFlow alone."""
    ids = np.array([[2, 13, 3, 14, 15, 16, 3], [2, 17, 3, 18, 3, 0, 0]])
    batch = {"input_ids": ids, "input_mask": ids > 0, "segment_ids": (ids > 0) * (np.arange(7) > 2)}
    with tf.Session(graph=tf.Graph()) as session:
        graph = tf.saved_model.loader.load(session, ["serve"], saved_model)
        signature = graph.signature_def["serving_default"]
        feed = {tensor.name: batch[name] for name, tensor in signature.inputs.items()}
        outputs = session.run({name: each.name for name, each in signature.outputs.items()}, feed)
    return {name: values.tolist() for name, values in outputs.items()}


def classic_features(module, file, vocabulary):
    paths = ["examples.json", "features.json"]
    import_module(module).json2features(file, paths, BertTokenizer(vocabulary), True, 6, 32, 12)
    return [json.loads(Path(path).read_bytes()) for path in paths]


def classic_script(checkpoint, file):
    """Train from a checkpoint for three steps without dropout, then answer and score."""
    examples, features = classic_features(
        "preprocess.squad_preprocess", file, f"{checkpoint}/vocab.txt"
    )
    names = ("input_ids", "input_mask", "segment_ids", "start_position", "end_position")
    with tf.Graph().as_default():
        config = BertConfig.from_json_file(f"{checkpoint}/bert_config.json")
        columns = (tf.constant([row[name] for row in features]) for name in names)
        model = BertModelMRC(config, False, *columns)
        optimizer = Optimizer(model.train_loss, 1e-3, 10, 1)
        models.init_from_checkpoint(f"{checkpoint}/bert_model.ckpt")
        variables = sorted(each.op.name for each in tf.trainable_variables())
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            watched = [model.train_loss, optimizer.global_step, optimizer.loss_scale]
            steps = [session.run([optimizer.train_op, watched])[1] for _ in range(3)]
            logits = session.run([model.start_logits, model.end_logits])
    results = list(map(Result, [row["unique_id"] for row in features], *logits))
    write_predictions(examples, features, results, 3, 10, True, "answers.json", "nbest.json")
    return {
        "variables": variables,
        "steps": np.array(steps, float).tolist(),
        "nbest": json.loads(Path("nbest.json").read_bytes()),
        "get_eval": get_eval(file, "answers.json"),
        "score": score(read_questions([file]), read_predictions("answers.json"), CMRC),
    }
