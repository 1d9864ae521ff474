"""TensorFlow's two formats, and the folder that an export goes in."""

import json
import subprocess
import sys

import numpy as np
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from mrc_base.files import read_json
from tests.end_to_end.inference.export import exports
from tests.end_to_end.inference.export.exports import (
    export,
    network_of,
    random_batch,
)
from tests.unit.models import tiny_weights as tiny

# A server that knows nothing of this project: one batch a line in, its logits out.
SERVER = """
import json, sys
import numpy as np, tensorflow as tf
if tf.executing_eagerly():
    loaded = tf.saved_model.load(sys.argv[1])
    signature = loaded.signatures["serving_default"]
    serve = lambda batch: signature(**{name: tf.constant(x) for name, x in batch.items()})
else:
    serve = tf.contrib.predictor.from_saved_model(sys.argv[1])
for line in sys.stdin:
    logits = serve(json.loads(line))
    print(json.dumps(np.stack([logits["start_logits"], logits["end_logits"]]).tolist()))
"""


def served(folder, batches):
    lines = "\n".join(map(exports.as_json, batches))
    words = [sys.executable, "-I", "-c", SERVER, str(folder)]
    done = subprocess.run(words, input=lines, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, done.stderr
    logits = [line for line in done.stdout.splitlines() if line.startswith("[[[")]
    return [
        dict(zip(("start_logits", "end_logits"), np.float32(json.loads(line)))) for line in logits
    ]


def test_a_saved_model_in_a_fresh_process_gives_the_sources_answers(
    sample_run, tmp_path, monkeypatch
):
    best, batches = sample_run / "seed_123/best", []
    folder, network = export(best, "saved_model", tmp_path / "export"), network_of(best)

    def answers_by(stand_in):
        monkeypatch.setattr("mrc.inference.model.Model._open_backend", lambda *_: stand_in)
        return [answer.text for answer in exports.dev_answers(best, sample_run)]

    expected = answers_by(lambda batch: batches.append(batch) or network(batch))
    fed = [{name: batch[name] for name in random_batch(1)} for batch in batches]
    logits = iter(served(folder, fed))
    assert len({batch["input_ids"].shape for batch in batches}) > 1
    assert answers_by(lambda _: next(logits)) == expected and len(set(expected)) > 20
    # No weight is in the graph, whose 2 GB would otherwise limit the model.
    weights = folder / "variables/variables.data-00000-of-00001"
    assert (folder / "saved_model.pb").stat().st_size < weights.stat().st_size / 2


def test_a_checkpoint_has_googles_names_and_answers_as_its_source(sample_run, tmp_path, capsys):
    best = sample_run / "seed_123/best"
    folder = tmp_path / "moved"
    export(best, "tf1_checkpoint", tmp_path / "export").rename(folder)
    assert json.loads(capsys.readouterr().out)["check"]["largest_error"] < 1e-4
    stored = tf.train.list_variables(tf.train.latest_checkpoint(str(folder)))
    config = BertConfig.from_json_file(folder / "bert_config.json")
    assert {name: tuple(shape) for name, shape in stored} == tiny.shapes_of(config)
    kept, given = (read_json(each / "mrc_settings.json") for each in (folder, best))
    assert kept.items() >= given.items() and "temperature" in kept
    assert read_json(folder / "mrc_export.json")["format"] == 1
    assert exports.dev_answers(folder, sample_run) == exports.dev_answers(best, sample_run)
