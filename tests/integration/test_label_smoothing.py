"""examples/label_smoothing.py, and a user's own code from a file or a script."""

import json
import runpy
import shutil
import signal

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.heads.custom_loss import CustomLossNetwork
from models.heads.span import SpanNetwork
from models.packing import MASKED
from mrc.registry import LOSSES
from mrc_base.errors import UserError
from tests import cli, forks, ranks
from tests.toy import assert_same_bits, assert_same_losses, losses, metrics, saved_steps, value_of

EXAMPLE = cli.ROOT / "examples" / "label_smoothing.py"
OWN_TASK = """
import mrc
from mrc.registry import TASKS
from mrc.tasks.reading.task import ReadingTask

class Own(ReadingTask):
    pass

mrc.register("own", TASKS["drcd"]._replace(task=Own))
"""
SCRIPT = """
import json, sys
import tensorflow.compat.v1 as tf
import mrc

settings, factor = map(json.loads, sys.argv[1:])

def scaled(outputs, inputs, loss):
    return tf.multiply(loss, factor)

class Noting(mrc.Callback):
    def on_step_end(self, state):
        state.log(step_seen=state.step)

mrc.register("scaled", scaled)
mrc.register("noting", Noting)
mrc.train(**settings, loss="scaled", callbacks="noting")
"""


@pytest.fixture(scope="module")
def smoothed(toy):
    return [*toy, "--loss", "label_smoothing", "--plugins", EXAMPLE]


@pytest.fixture(scope="module")
def run(smoothed, tmp_path_factory):
    """Trained on two ranks, from a copy of the example that then leaves a mark if it is run."""
    folder = tmp_path_factory.mktemp("smoothed")
    plugin = folder / "smoothing.py"
    shutil.copy(EXAMPLE, plugin)
    ranks.run([*smoothed, "--plugins", plugin, "--output_dir", folder / "run"], 2)
    plugin.write_text("open(__file__ + '.ran', 'w').close()")
    return folder / "run"


def test_the_loss_is_torchs_over_the_real_tokens(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(LOSSES, "registered", {})
    runpy.run_path(str(EXAMPLE))
    draw, lengths = np.random.RandomState(0), np.array([9, 4, 6])
    mask = (np.arange(9) < lengths[:, None]).astype(np.int32)
    logits = (3 * draw.randn(2, 3, 9) + MASKED * (1 - mask)).astype(np.float32)
    labels = draw.randint(0, 4, (2, 3))
    with tf.Graph().as_default(), tf.Session() as session:
        both = tf.constant(logits)
        outputs = {"start_logits": both[0], "end_logits": both[1]}
        fields = {"input_mask": mask, "start_positions": labels[0], "end_positions": labels[1]}
        inputs = {name: tf.constant(value) for name, value in fields.items()}
        network = CustomLossNetwork(SpanNetwork(), "x", LOSSES["label_smoothing"])
        loss = network.losses(outputs, inputs)
        ours, gradient = session.run([loss, tf.gradients(loss, both)[0]])

        for wrong, said in [
            (lambda outputs, inputs, loss: tf.reduce_mean(loss), "a loss for each window"),
            (lambda outputs, inputs, loss: outputs["logits"], "are start_logits, end_logits"),
        ]:
            with pytest.raises(UserError, match=said):
                CustomLossNetwork(SpanNetwork(), "x", wrong).losses(outputs, inputs)

    tensor, gold = torch.tensor(logits, requires_grad=True), torch.tensor(labels)
    theirs = torch.stack(
        [
            torch.nn.functional.cross_entropy(tensor[:, i, :n], gold[:, i], label_smoothing=0.1)
            for i, n in enumerate(lengths)
        ]
    )
    theirs.sum().backward()
    np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-5)
    np.testing.assert_allclose(gradient, tensor.grad, atol=1e-6)


def test_a_killed_run_resumes_exactly_but_not_with_another_source(smoothed, run, tmp_path):
    folder, changed = tmp_path / "run", tmp_path / "changed.py"
    flags = [*smoothed, "--save_steps", 4, "--output_dir", folder]
    with ranks.started(flags, 2) as job:
        assert job.wait_until(lambda: max(saved_steps(folder), default=0) > 4), job.said()
        job.signal(signal.SIGKILL)
    changed.write_text(EXAMPLE.read_text().replace("= 0.1", "= 0.2"))
    said = cli.run(*flags, "--plugins", changed, expect=2).stderr
    assert "loss source: the content differs" in said
    assert "Resuming seed 1" in ranks.run(flags, 2)
    assert_same_bits(folder, run)


def test_compare_shows_the_difference_and_no_reader_runs_the_plugin(toy, run, toy_run, tmp_path):
    assert np.abs(np.subtract(losses(run), losses(toy_run))).max() > 0.01
    differing = json.loads(cli.run("compare", toy_run, run, "--format", "json").stdout)["settings"]
    assert differing["loss"] == [None, "label_smoothing"]
    assert differing["loss source hash"][0] is None and differing["loss source hash"][1]

    cli.run("report", run)
    dev = value_of(toy, "--dev_file")
    cli.run("predict", "--model", run, "--input", dev, "--output_dir", tmp_path)
    answers = (
        json.loads((x / "predictions.json").read_bytes()) for x in (tmp_path, run / "seed_1")
    )
    assert next(answers) == next(answers)
    assert not list(run.parent.glob("*.ran"))


def test_a_sweeps_trial_gets_the_loss_and_a_files_task(smoothed, run, tmp_path):
    pytest.importorskip("optuna")
    (tmp_path / "own.py").write_text(OWN_TASK)
    plugins, trial = ["--plugins", EXAMPLE, tmp_path / "own.py"], tmp_path / "sweep" / "trial_0"
    search = ["--space", "loss=choice(label_smoothing)", "--sampler", "grid"]
    cli.run("sweep", *smoothed, "--task", "own", *search, *plugins, "--output_dir", trial.parent)
    assert_same_losses(trial, run)
    assert json.loads((trial / "settings.json").read_bytes())["inputs"]["task source"]
    assert "--plugins" in cli.run("report", trial, expect=2).stderr
    cli.run("report", trial, *plugins)


def test_a_scripts_own_loss_and_callback_train_and_a_changed_value_is_refused(
    toy, toy_run, tmp_path
):
    names = ["task", "train_file", "bert_config_file", "vocab_file", "seed", "n_batch"]
    settings = {name: str(value_of(toy, f"--{name}")) for name in [*names, "micro_batch"]}
    settings.update(max_steps=1, log_interval=1, precision="float32", output_dir=str(tmp_path))
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    forks.python(script, json.dumps(settings), 2.0)
    assert losses(tmp_path) == pytest.approx([2 * losses(toy_run)[0]], rel=1e-4)
    assert [line["step_seen"] for line in metrics(tmp_path) if "step_seen" in line] == [1]

    script.write_text(f"unrelated = 1\n{SCRIPT}")
    said = forks.python(script, json.dumps(settings), 3.0, expect=1).stderr
    assert "loss source: the content differs" in said and "callbacks source" not in said
