"""Models that cannot answer rightly as they are stored, or on this device."""

import json

import numpy as np
import pytest

import mrc
from models.config import Head
from models.weights.folder import write_model_folder
from tests.toy import run_here
from tests.unit.devices.stand_ins import with_a_driver
from tests.unit.inference.word_spotter import CONFIG, write_spotter
from tests.unit.models import tiny_weights as tiny
from tokenizations.tokenizer import Tokenizer

ASKED = ("--question", "who", "--context", "it wrote")


@pytest.fixture
def training(tmp_path):
    row = {"id": "1", "question": "who", "context": "it wrote", "answers": ["wrote"]}
    (tmp_path / "data.jsonl").write_text(json.dumps(row))
    return [
        *("--task", "squad", "--dev_file", tmp_path / "data.jsonl", "--max_steps", 0, "--seed", 1),
        *("--max_seq_length", 16, "--precision", "float32", "--output_dir", tmp_path / "run"),
    ]


def overflowing(shapes):
    """Finite weights, whose products are not."""
    return {name: np.full(shape, 1e30, np.float32) for name, shape in shapes.items()}


def test_logits_that_are_not_finite_stop_a_reader(tmp_path, capsys, training):
    model = tiny.write_tiny_folder(tmp_path / "model", CONFIG, overflowing(tiny.shapes_of(CONFIG)))
    files = ("--input", tmp_path / "data.jsonl", "--output_dir", tmp_path / "out")
    for verb, *flags in [
        ("predict", *ASKED),
        ("predict", *files),
        ("export", "--format", "tf1_checkpoint", "--output_dir", tmp_path / "export"),
    ]:
        said = run_here(capsys, verb, "--model", model, *flags, expect=2)
        assert f"{model}: its logits hold NaN or infinity" in said.err
    assert not (tmp_path / "out/predictions.json").exists()

    assert "logits are not finite" in run_here(capsys, *training, "--model", model, expect=1).err
    assert not list(tmp_path.glob("run/seed_1/best"))


@pytest.mark.parametrize(
    ("task", "head"), [("classify", "ForSequenceClassification"), ("ner", "ForTokenClassification")]
)
def test_they_stop_other_tasks_too(tmp_path, capsys, task, head):
    shapes = {name: x for name, x in tiny.shapes_of(CONFIG).items() if name not in tiny.HEAD}
    shapes.update({"bert/pooler/dense/kernel": (8, 8), "bert/pooler/dense/bias": (8,)})
    shapes.update(output_weights=(2, 8), output_bias=(2,))
    tokenizer = Tokenizer(write_spotter(tmp_path / "spotter") / "vocab.txt")
    model, labels = tmp_path / "model", Head(head, ("O", "B-X"))
    write_model_folder(model, CONFIG, overflowing(shapes), tokenizer, {"task": task}, labels)
    said = run_here(capsys, "predict", "--model", model, "--text", "it wrote", expect=2)
    assert "its logits hold NaN or infinity" in said.err


def test_a_server_does_not_start_with_them(tmp_path, capsys):
    model = tiny.write_tiny_folder(tmp_path / "model", CONFIG, overflowing(tiny.shapes_of(CONFIG)))
    said = run_here(capsys, "serve", "--model", model, "--port", 0, expect=2)
    assert "its logits hold NaN or infinity" in said.err


def test_a_config_with_too_few_layers_stops_unless_they_were_asked_for(tmp_path, capsys, training):
    weights = tiny.random_weights(tiny.tiny_config(layers=3))
    model = tiny.write_tiny_folder(tmp_path / "model", tiny.tiny_config(layers=1), weights)
    cause = f"holds layers 1-2 too, which {model / 'config.json'} leaves out"
    assert cause in run_here(capsys, "predict", "--model", model, *ASKED, expect=2).err
    assert cause in run_here(capsys, *training, "--model", model, expect=2).err
    run_here(capsys, *training, "--model", model, "--num_layers", 1)


def test_a_model_of_16_bits_answers_in_float32_on_a_cpu_unless_told(tmp_path):
    weights = tiny.random_weights(CONFIG)
    model = tiny.write_tiny_folder(tmp_path / "model", CONFIG, weights, precision="float16")

    def answers(**settings):
        return mrc.Reader.load(model, threads=1, **settings).answer("who", "it wrote", top_k=3)

    assert answers() == answers(precision="float32") != answers(precision="float16")


def test_reader_says_that_it_cannot_use_the_gpus(tmp_path, monkeypatch, caplog):
    for name, value in with_a_driver(tmp_path).items():
        monkeypatch.setenv(name, value)
    model, cannot = write_spotter(tmp_path / "model"), "that TensorFlow cannot use"
    mrc.Reader.load(model, device="cpu")
    assert "GPU" not in caplog.text
    assert mrc.Reader.load(model, model).answer("who", "it wrote")[0].text == "wrote"
    assert caplog.text.count(cannot) == 1 and "falling back to the CPU" in caplog.text
    with pytest.raises(mrc.UserError, match=cannot):
        mrc.Reader.load(model, device="gpu")
