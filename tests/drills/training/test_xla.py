"""--xla keeps the promises, with dropout on and windows of many lengths."""

import os
import re
import signal

import pytest

from mrc.commands.doctor.check import write_job
from tests import cli, ranks
from tests.toy import assert_same_bits, assert_same_losses, saved_steps


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    """An epoch of 30 windows, whose last batch is short. Compiling takes seconds for each shape."""
    job = write_job(tmp_path_factory.mktemp("job"), width=16, layers=1)
    sizes = ["--max_train_examples=30", "--n_batch=4", "--micro_batch=2", "--max_steps=8"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=0")
        yield [*job, *sizes, "--max_seq_length=512", "--threads=1"]


@pytest.fixture(scope="module")
def undisturbed(flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("xla")
    dump = f"{os.environ['XLA_FLAGS']} --xla_dump_to={folder / 'compiled'}"
    cli.run(*flags, "--xla", "--output_dir", folder, env={**os.environ, "XLA_FLAGS": dump})
    return folder


def test_an_epoch_compiles_few_shapes(undisturbed):
    modules = (undisturbed / "compiled").glob("*before_optimizations.txt")
    clusters = [re.search(r"\.(cluster_\d+)", module.name)[1] for module in modules]
    assert 1 < max(map(clusters.count, set(clusters))) <= 10


def test_a_killed_run_ends_with_the_same_bits(flags, undisturbed, tmp_path):
    flags = [*flags, "--xla", "--save_steps", 4, "--output_dir", tmp_path]
    with ranks.started(flags) as job:
        assert job.wait_until(lambda: saved_steps(tmp_path)), job.said()
        job.signal(signal.SIGKILL)
    assert "Resuming seed 1 at step 4" in ranks.run(flags)
    assert_same_bits(tmp_path, undisturbed)


def test_two_ranks_match_one(flags, undisturbed, tmp_path):
    ranks.run([*flags, "--xla", "--output_dir", tmp_path], 2)
    assert_same_losses(tmp_path, undisturbed)
