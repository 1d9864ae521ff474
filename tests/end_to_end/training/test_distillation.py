"""--teacher, --unlabelled_file, --layers and --max_ans_length auto, in whole runs."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.heads.classifier import ClassifierNetwork
from models.heads.distillation import DistillationNetwork
from models.heads.span import SpanNetwork
from mrc.inference.model import Model
from mrc_base.files import read_json
from tests.toy import (
    assert_same_bits,
    assert_same_losses,
    best_weights,
    losses,
    results,
    run_here,
    without,
)


def test_a_teacher_that_is_sure_of_the_label_gives_the_plain_loss():
    logits = np.random.RandomState(0).randn(2, 3, 9).astype(np.float32)
    labels = np.array([[1, 4, 0], [2, 8, 0]], np.int32)
    with tf.Graph().as_default(), tf.Session() as session:
        outputs = {"start_logits": tf.constant(logits[0]), "end_logits": tf.constant(logits[1])}
        inputs = {
            "start_positions": labels[0],
            "end_positions": labels[1],
            "teacher_targets": np.eye(9, dtype=np.float32)[labels.T],
            "teacher_share": np.float32([0.3, 1, 0]),
        }
        networks = [SpanNetwork(), DistillationNetwork(SpanNetwork(), 1.0)]
        plain, taught = session.run([each.losses(outputs, inputs) for each in networks])
    np.testing.assert_allclose(taught, plain, rtol=1e-6)


def test_the_mixed_loss_equals_pytorchs():
    import torch
    from torch.nn.functional import cross_entropy

    student, teacher = torch.randn(2, 4, 5, generator=torch.Generator().manual_seed(0))
    labels, targets = torch.tensor([0, 3, 1, 4]), (teacher / 3).softmax(1)
    soft = 9 * cross_entropy(student / 3, targets, reduction="none")
    expected = 0.25 * cross_entropy(student, labels, reduction="none") + 0.75 * soft
    inputs = {
        "label_ids": labels.numpy(),
        "teacher_targets": targets.numpy()[:, None],
        "teacher_share": 0.75,
    }
    with tf.Graph().as_default(), tf.Session() as session:
        network = DistillationNetwork(ClassifierNetwork(5), 3.0)
        ours = session.run(network.losses({"logits": tf.constant(student.numpy())}, inputs))
    np.testing.assert_allclose(ours, expected, rtol=1e-5)


def test_the_teacher_reads_once_and_binds_the_run(toy, toy_run, tmp_path, capsys, monkeypatch):
    flags = [*toy, "--teacher", toy_run, "--cache_dir", tmp_path / "cache"]
    run_here(capsys, *flags, "--teacher_weight", 0, "--output_dir", tmp_path / "deaf")
    assert_same_losses(tmp_path / "deaf", toy_run)

    monkeypatch.setattr(Model, "run_batch", lambda *_: pytest.fail("the teacher read again"))
    flags += ["--max_steps", 2, "--max_seq_length", 40, "--output_dir", tmp_path / "taught"]
    run_here(capsys, *flags, "--precision", "float16")
    assert losses(tmp_path / "taught")[0] > 2 * losses(toy_run)[0]  # by the temperature's square
    said = run_here(capsys, *without(flags, "--teacher"), "--precision", "float16", expect=2)
    assert "teacher: the content differs" in said.err
    run_here(capsys, "cache", "--cache_dir", tmp_path / "cache", "--prune", 0)
    assert not list((tmp_path / "cache").iterdir())


def test_a_teachers_damaged_outputs_are_computed_again(toy, toy_run, tmp_path, capsys):
    flags = [*toy, "--teacher", toy_run, "--cache_dir", tmp_path / "cache", "--max_steps", 1]
    run_here(capsys, *flags, "--output_dir", tmp_path / "sound")
    [outputs] = tmp_path.glob("cache/*/store/*/outputs.npy")
    sound = outputs.read_bytes()
    outputs.write_bytes(sound[:-40] + bytes(byte ^ 0x40 for byte in sound[-40:]))
    assert "are damaged" in run_here(capsys, *flags, "--output_dir", tmp_path / "again").err
    assert outputs.read_bytes() == sound
    assert_same_bits(tmp_path / "again", tmp_path / "sound")


def test_unlabelled_texts_alone_teach_a_classifier(shared_run, tmp_path, capsys):
    common = ["--task", "classify", "--seed", 1, "--threads", 1]
    teacher = shared_run("classify_run", *common)
    (texts,) = read_json(teacher / "settings.json")["train_file"]
    few = [*common, "--max_train_examples", 4, "--max_steps", 100, "--teacher", teacher]
    run_here(capsys, *few, "--eval_epochs", 0, "--unlabelled_file", texts, "--output_dir", tmp_path)
    assert results(teacher)["mean"]["accuracy"] > 90
    assert results(tmp_path)["mean"]["accuracy"] > 90


def test_what_cannot_be_taught_is_refused(toy, toy_run, tmp_path, capsys):
    for flags, cause in [
        (["--task", "classify", "--teacher", toy_run], "is for --task drcd, so it cannot teach"),
        (["--task", "ner", "--teacher", toy_run], "not for --task ner"),
        ([*toy, "--unlabelled_file", "x"], "needs a --teacher"),
        ([*toy, "--layers", 0, 2], "--layers 2: the model's are 0 to 1"),
        (["--task", "classify", "--max_ans_length", "auto"], "needs training questions"),
    ]:
        assert cause in run_here(capsys, *flags, "--output_dir", tmp_path, expect=2).err


def test_chosen_layers_and_the_answer_length_are_kept(toy, toy_run, tmp_path, capsys):
    rows = [
        {"question": f"的{number}", "context": "的" * 30, "answers": [{"text": "的" * tokens}]}
        for number, tokens in enumerate([30, 7, *[2] * 198])
    ]
    (tmp_path / "train.json").write_text(json.dumps(rows))
    flags = [
        *without(without(toy, "--bert_config_file"), "--vocab_file"),
        *("--model", toy_run / "seed_1" / "best", "--train_file", tmp_path / "train.json"),
        *("--layers", 1, "--max_ans_length", "auto", "--max_steps", 0),
    ]
    run_here(capsys, *flags, "--output_dir", tmp_path / "run")
    student, whole = best_weights(tmp_path / "run"), best_weights(toy_run)
    assert len(student) == len(whole) - 16
    for name, value in student.items():
        np.testing.assert_array_equal(value, whole[name.replace(".layer.0.", ".layer.1.")])
    best = tmp_path / "run" / "seed_1" / "best"
    assert Model.open(best).saved_settings()["max_ans_length"] == 7
