"""What the tests of exports share."""

import json
from dataclasses import replace

import numpy as np

from mrc import Reader
from mrc.commands import main
from mrc.inference.model import Model
from mrc_base.files import read_json
from tests.unit.models import tiny_weights as tiny

SEGMENT_TABLE = "bert/embeddings/token_type_embeddings"


def export(model, kind, output_dir, *more, expect=0):
    words = ["export", "--model", model, "--format", kind, "--output_dir", output_dir, *more]
    assert main([str(word) for word in words]) == expect
    return output_dir


def write_random_model(folder, **changes):
    config = replace(tiny.tiny_config(layers=1), **changes)
    weights = tiny.random_weights(config)
    if not config.type_vocab_size:
        del weights[SEGMENT_TABLE]
    return tiny.write_tiny_folder(folder, config, weights)


def random_batch(*lengths):
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int32)
    random = np.random.RandomState(0)
    return {
        "input_ids": random.randint(1, len(tiny.VOCABULARY), mask.shape, np.int32) * mask,
        "input_mask": mask,
        "segment_ids": random.randint(0, 2, mask.shape, np.int32) * mask,
    }


def network_of(folder):
    return Model.open(folder, {"precision": "float32", "threads": 1}).load().backend


def assert_same_logits(actual, expected, batch):
    real = batch["input_mask"] == 1
    assert actual.keys() == expected.keys() == {"start_logits", "end_logits"}
    for name, logits in actual.items():
        np.testing.assert_allclose(logits[real], expected[name][real], atol=1e-4)
        assert logits.shape == expected[name].shape and (logits[~real] == -10000).all()


def dev_file(run):
    return read_json(run / "settings.json")["dev_file"][0]


def dev_answers(model, run):
    pairs = [(row["question"], row["context"]) for row in read_json(dev_file(run))]
    reader = Reader.load(model, precision="float32", threads=1)
    return [best for best, *_ in reader.answer_batch(pairs)]


def as_json(batch):
    return json.dumps({name: value.tolist() for name, value in batch.items()})
