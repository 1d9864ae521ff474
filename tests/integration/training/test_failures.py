"""What goes wrong ends the run, on every rank, with its cause."""

import json
import resource
import signal

from tests import cli, ranks
from tests.toy import losses, saved_steps, value_of

FAILING_RANK = """
import os, sys
from mrc.commands import main
from preprocess.windows.batches import BatchPlan

batch = BatchPlan.batch
def failing(plan, index):
    if index == 5 and os.environ["HOROVOD_RANK"] == "1":
        raise OSError(5, "Input/output error", "features.npy")
    return batch(plan, index)
BatchPlan.batch = failing
sys.exit(main())
"""


def test_an_error_on_one_rank_ends_all_with_its_cause(toy, tmp_path):
    script = tmp_path / "failing.py"
    script.write_text(FAILING_RANK)
    done = cli.run(*toy, "--output_dir", tmp_path / "run", ranks=2, script=script, expect=1)
    assert "rank 1: features.npy: Input/output error" in done.stderr
    assert not (tmp_path / "run" / "results.json").exists()


def test_rank_0_saves_when_another_rank_dies(toy, tmp_path):
    with ranks.started([*toy, "--save_steps", 1000, "--output_dir", tmp_path], 2) as job:
        assert job.wait_until(lambda: "step 3/30" in job.said()), job.said()
        job.processes[1].kill()
        said = job.finish([1, -signal.SIGKILL])
    assert "stops because another rank did" in said
    assert saved_steps(tmp_path) == [len(losses(tmp_path))]


def test_running_out_of_memory_suggests_a_micro_batch(toy, tmp_path):
    config = json.loads(value_of(toy, "--bert_config_file").read_text())
    (tmp_path / "config.json").write_text(json.dumps({**config, "num_attention_heads": 64}))
    row = {
        "context": "東" * 500,
        "question": "何",
        "answers": {"text": ["東"], "answer_start": [0]},
    }
    (tmp_path / "long.json").write_text(json.dumps([row] * 512))  # 32 GB of attention
    flags = [
        *("--bert_config_file", tmp_path / "config.json", "--train_file", tmp_path / "long.json"),
        *("--n_batch", 512, "--micro_batch", 512, "--output_dir", tmp_path / "run"),
    ]
    with ranks.started([*toy, *flags]) as job:
        resource.prlimit(job.processes[0].pid, resource.RLIMIT_AS, (16 * 2**30, 16 * 2**30))
        assert "Try --micro_batch 256" in job.finish(2)
