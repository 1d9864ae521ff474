"""--xla keeps the promises, with dropout on and windows of many lengths."""

import gc
import json
import os
import re
import signal
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import mrc
from models.config import BertConfig
from models.heads.span import SpanNetwork
from models.layers import weight
from mrc import resolve
from mrc.cluster import Cluster
from mrc.commands.doctor.check import write_job
from mrc.registry import CALLBACKS
from mrc.runs.progress import Progress
from mrc.training.graph import TrainingGraph
from mrc.training.interrupts import Interrupts
from mrc.training.job import prepare
from mrc.training.session import KeptSession, open_session
from mrc.training.step import Stepper
from tests import cli, ranks
from tests.as_if_on_a_gpu import pretend
from tests.toy import assert_same_bits, assert_same_losses, losses, run_here, saved_steps
from tests.unit.models.families.tiny import CONFIGS

TRUE_MEGABYTES = 100  # the step takes about 70 for two of those windows, and twice that for four
AS_IF_ON_A_GPU = cli.ROOT / "tests" / "as_if_on_a_gpu.py"
COUNTS_THREADS = """
import os
from mrc.commands import main

assert not main()
print(len(os.listdir("/proc/self/task")))
"""


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    """An epoch of 30 windows, whose last batch is short. Compiling takes seconds for each shape."""
    job = write_job(tmp_path_factory.mktemp("job"), width=16, layers=1)
    job.remove("--micro_batch=4")
    sizes = ["--max_train_examples=30", "--n_batch=4", "--max_steps=8"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=0")
        yield [*job, *sizes, "--max_seq_length=512", "--threads=1"]


@pytest.fixture(scope="module")
def undisturbed(flags, tmp_path_factory):
    """Two seeds in one session, in micro-batches of 2. Seed 1 comes second."""
    folder = tmp_path_factory.mktemp("xla")
    dump = f"{os.environ['XLA_FLAGS']} --xla_dump_to={folder / 'compiled'}"
    own = ["--xla", "--micro_batch=2", "--seed", 7, 1, "--output_dir", folder]
    cli.run(*flags, *own, env={**os.environ, "XLA_FLAGS": dump})
    return folder


def stored(run):
    settings = json.loads((run / "settings.json").read_bytes())
    return settings["xla"], settings["micro_batch"]


def compiled_programs(folder):
    modules = (folder / "compiled").glob("*before_optimizations.txt")
    return [re.search(r"inference_(\w+?)_\d", module.name)[1] for module in modules]


def split_the_backward_pass(monkeypatch, folder):
    """Give the ranks enough buckets for that, and have them dump their programs in `folder`."""
    monkeypatch.setenv("BUCKET_FLOATS", "500")
    monkeypatch.setenv("XLA_FLAGS", f"{os.environ['XLA_FLAGS']} --xla_dump_to={folder}/compiled")


def test_an_epoch_compiles_few_shapes(undisturbed):
    programs = compiled_programs(undisturbed)
    assert programs.count("reduced_update") == 1
    assert 1 < programs.count("accumulated") == len(programs) - 1 <= 4


def test_a_killed_run_ends_with_the_same_bits(flags, undisturbed, tmp_path):
    """So the seed before leaves no trace. The second start has only what the first stored."""
    flags = [*flags, "--save_steps", 4, "--output_dir", tmp_path]
    with ranks.started([*flags, "--xla", "--micro_batch=2"]) as job:
        assert job.wait_until(lambda: saved_steps(tmp_path)), job.said()
        job.signal(signal.SIGKILL)
    assert "Resuming seed 1 at step 4" in ranks.run(flags)
    assert_same_bits(tmp_path, undisturbed)
    assert stored(tmp_path) == (True, 2)
    assert losses(undisturbed, 7) != losses(undisturbed, 1)


@pytest.mark.parametrize("count", [2, 4])
def test_ranks_that_each_take_one_run_match_one(flags, undisturbed, tmp_path, monkeypatch, count):
    """With no flag. The short batch leaves two of four ranks idle."""
    split_the_backward_pass(monkeypatch, tmp_path)
    ranks.run([*flags, "--output_dir", tmp_path / "run"], count, script=AS_IF_ON_A_GPU)
    assert stored(tmp_path / "run") == (True, 4 // count)
    assert_same_losses(tmp_path / "run", undisturbed)
    programs = {"first_gradients", "remaining_gradients", "reduced_update"}
    assert set(compiled_programs(tmp_path)) == programs


def test_all_ranks_halve_the_micro_batch_when_one_runs_out_of_memory(flags, tmp_path, monkeypatch):
    """64 heads make a window's attention take tens of megabytes, which are really refused."""
    config = BertConfig.from_json_file(next(x for x in flags if "config_file" in x).split("=")[1])
    many_heads = BertConfig(config.vocab_size, 64, 1, 64, 16)
    (tmp_path / "config.json").write_text(many_heads.to_json_string())
    flags = [*flags, "--bert_config_file", tmp_path / "config.json", "--max_steps=2"]
    flags += ["--max_seq_length=256", "--n_batch=8"]
    ranks.run([*flags, "--output_dir", tmp_path / "whole"], script=AS_IF_ON_A_GPU)
    assert stored(tmp_path / "whole") == (True, 8)

    split_the_backward_pass(monkeypatch, tmp_path)
    monkeypatch.setenv("FAULTY_RANK", "1")
    monkeypatch.setenv("TRUE_BYTES", str(TRUE_MEGABYTES * 2**20))
    said = ranks.run([*flags, "--output_dir", tmp_path / "halved"], 2, script=AS_IF_ON_A_GPU)
    assert "micro-batches of 4 do not fit in memory, so they are halved to 2" in said
    assert stored(tmp_path / "halved") == (True, 2)
    assert_same_losses(tmp_path / "halved", tmp_path / "whole")
    assert "remaining_gradients" in compiled_programs(tmp_path)


def test_all_ranks_train_without_xla_when_one_cannot_compile(toy, toy_run, tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTY_RANK", "1")
    monkeypatch.setenv("UNCOMPILABLE", "1")
    flags = [*toy, "--output_dir", tmp_path]
    said = ranks.run(flags, 2, script=AS_IF_ON_A_GPU)
    assert re.search("training without XLA, since compiling failed.*unsupported operations", said)
    assert stored(tmp_path) == (False, 4)
    assert_same_losses(tmp_path, toy_run)


def test_a_failure_stops_a_run_that_asked_for_xla(flags, tmp_path, monkeypatch):
    monkeypatch.setenv("UNCOMPILABLE", "1")
    said = ranks.run([*flags, "--xla", "--output_dir", tmp_path], expect=2, script=AS_IF_ON_A_GPU)
    assert "--xla: compiling failed" in said and "Traceback" not in said


def test_folds_of_two_sizes_and_their_hooks_share_one_graph(flags, tmp_path, capsys, monkeypatch):
    class Stopping(mrc.Callback):
        def hooks(self):
            tf.get_variable("own", [], trainable=False)
            return [tf.train.StopAtStepHook(last_step=99)]

    monkeypatch.setitem(CALLBACKS.registered, "stopping", Stopping)
    flags = [each for each in flags if not each.startswith("--max_steps")]
    flags += ["--max_train_examples=9", "--folds=2", "--dropout=0", "--callbacks=stopping"]
    flags += ["--max_seq_length=64", "--doc_stride=64", "--max_query_length=8", "--micro_batch=4"]
    for xla in ("true", "false"):
        run_here(capsys, *flags, "--xla", xla, "--output_dir", tmp_path / xla)

    def figures(xla, fold):
        lines = (tmp_path / xla / f"seed_1/fold_{fold}/metrics.jsonl").read_text().splitlines()
        return [(each["loss"], each["lr"]) for each in map(json.loads, lines) if "loss" in each]

    assert len(figures("true", 1)) != len(figures("true", 2))
    for fold in (1, 2):
        np.testing.assert_allclose(figures("true", fold), figures("false", fold), rtol=1e-4)
    assert "dry run" in run_here(capsys, *flags, "--xla", "--dry_run").out


@pytest.mark.parametrize(
    ("task", "given", "family"),
    [
        ("ner", {"crf": True, "ema": 0.9}, "albert"),
        ("pretrain", {"precision": "float16", "loss_scale": 8.0}, "modernbert"),
        ("classify", {}, "deberta-v2"),
    ],
)
def test_dropout_does_not_depend_on_the_micro_batch_in_any_family(flags, task, given, family):
    sizes = {"n_batch": 3, "max_train_examples": 8, "max_dev_examples": 2, "precision": "float32"}
    job = prepare(resolve.with_defaults(task, {**sizes, "xla": True, **given}), Cluster())
    shaped = {"vocab_size": job.config.vocab_size, "max_position_embeddings": 512}
    config = BertConfig.from_dict({**CONFIGS[family], **shaped, "num_hidden_layers": 2})
    job = replace(
        job, config=replace(config, hidden_dropout_prob=0.3, attention_probs_dropout_prob=0.3)
    )

    def figures(size):
        own = replace(job, settings=replace(job.settings, micro_batch=size))
        with tf.Graph().as_default():
            graph = TrainingGraph(own, 1, 9)
            with open_session(own, {}) as session, Interrupts() as interrupts:
                stepper = Stepper(own, own.batch_plan(1), graph, session, interrupts)
                update = stepper.advance(Progress())
                if size == 3:  # prediction compiles too
                    session.run(graph.outputs, graph.feed(job.splits["dev"], np.arange(1)))
        return update.loss, update.grad_norm

    np.testing.assert_allclose(figures(2), figures(3), rtol=2e-3 if "precision" in given else 1e-5)


def test_the_warning_gives_the_cause_when_the_compiler_is_unavailable(
    flags, tmp_path, capsys, monkeypatch
):
    """A GPU without ptxas raises this error, which a MonitoredSession takes for a preemption."""

    class Unreadable:
        def __array__(self, *_, **__):
            raise tf.errors.UnavailableError(None, None, "No PTX compilation provider")

    def feed(*arguments, own=TrainingGraph.compiled_feed):
        return dict.fromkeys(own(*arguments), Unreadable())

    pretend(monkeypatch.setattr)
    monkeypatch.setattr(TrainingGraph, "compiled_feed", feed)
    said = run_here(capsys, *flags, "--max_steps=1", "--output_dir", tmp_path).err
    assert re.search("training without XLA.*No PTX compilation provider", said)
    assert stored(tmp_path) == (False, 1)
    # Only deleting a session frees its variables, whose memory the next attempt needs.
    assert not any(type(each) is KeptSession for each in gc.get_objects())


def test_a_hook_runs_in_the_main_thread_on_a_gpu(flags, tmp_path, capsys, monkeypatch):
    """The default graph belongs to a thread, as do many libraries' connections."""
    seen = []

    class Looking(tf.train.SessionRunHook):
        def before_run(self, run_context):
            seen.append((threading.current_thread(), tf.train.get_global_step() is not None))

    class Hooked(mrc.Callback):
        def hooks(self):
            return [Looking()]

    pretend(monkeypatch.setattr)
    monkeypatch.setitem(CALLBACKS.registered, "hooked", Hooked)
    own = ["--xla=false", "--max_steps=2", "--callbacks=hooked", "--output_dir", tmp_path]
    run_here(capsys, *flags, *own)
    assert seen == [(threading.main_thread(), True)] * 2


def test_each_seed_draws_the_weights_that_only_the_loss_has(flags, tmp_path, capsys, monkeypatch):
    def losses_with_a_weight(network, outputs, inputs, own=SpanNetwork.losses):
        config = SimpleNamespace(initializer_range=0.3)
        with tf.variable_scope("own", reuse=tf.AUTO_REUSE, use_resource=True):
            return own(network, outputs, inputs) * tf.exp(weight("scale", [], config))

    monkeypatch.setattr(SpanNetwork, "losses", losses_with_a_weight)
    flags = [*flags, "--max_seq_length=64", "--doc_stride=64", "--max_query_length=8"]
    flags += ["--max_steps=1", "--dropout=0", "--micro_batch=4"]
    run_here(capsys, *flags, "--xla", "--seed", 7, 1, "--output_dir", tmp_path / "compiled")
    run_here(capsys, *flags, "--output_dir", tmp_path / "plain")
    assert_same_losses(tmp_path / "compiled", tmp_path / "plain")


def test_a_compiled_run_has_the_threads_that_it_asked_for(flags, tmp_path):
    """Tracing a function starts TensorFlow's eager runtime, whose pool has one for every core."""
    script = tmp_path / "counting.py"
    threads = 10 * os.cpu_count() + 50  # more than all other pools have together
    script.write_text(COUNTS_THREADS)
    own = ["--xla", "--max_steps=1", f"--threads={threads}", "--output_dir", tmp_path / "run"]
    own += ["--max_seq_length=64", "--doc_stride=64", "--max_query_length=8", "--micro_batch=4"]
    assert int(cli.run(*flags, *own, script=script).stdout.split()[-1]) > threads
