"""However often and wherever it is killed, a run ends as one that was never stopped."""

import random
import signal
import time

from tests import ranks
from tests.toy import assert_same_bits, metrics, saved_steps, without


def test_a_killed_run_ends_with_the_same_bits(toy, tmp_path):
    assert_survives(toy, tmp_path, kills=4, size=1, with_dev=True)


def assert_survives(toy, tmp_path, kills, size, with_dev):
    steps = 15 * kills
    job_flags = toy if with_dev else without(toy, "--dev_file")  # then best/ is the last step
    flags = [*job_flags, "--max_steps", steps, "--save_steps", 2]
    calm, run = tmp_path / "calm", tmp_path / "run"
    began = time.monotonic()
    with ranks.started([*flags, "--output_dir", calm], size) as job:
        job.wait_until(lambda: " loss " in job.said())
        start_up = time.monotonic() - began
        job.finish()

    chance, inside_saves = random.Random(kills), 0
    for kill in range(kills):
        earlier = set(_drafts(run))
        with ranks.started([*flags, "--output_dir", run], size) as job:
            _wait_for_a_moment(job, run, kill % 4, chance, start_up)
            assert job.running(), job.said()
            job.signal(signal.SIGKILL)
        inside_saves += bool(set(_drafts(run)) - earlier)
    print(f"{kills} kills on {size} rank(s), of which {inside_saves} left half a save")
    assert inside_saves

    assert "Resuming seed 1" in ranks.run([*flags, "--output_dir", run], size)
    assert_same_bits(run, calm)
    assert [each["step"] for each in metrics(run) if "loss" in each] == list(range(1, steps + 1))
    assert not _drafts(run) and not saved_steps(run)


def _wait_for_a_moment(job, run, kind, chance, start_up):
    if kind == 3:  # anywhere from the first import on; the first step ends the wait
        deadline = time.monotonic() + chance.uniform(0, start_up)
        job.wait_until(lambda: time.monotonic() > deadline or " loss " in job.said())
        return
    lines = chance.randint(1, 8)
    job.wait_until(lambda: job.said().count(" loss ") >= lines)
    if kind == 0:
        time.sleep(chance.uniform(0, 0.05))
    else:
        job.wait_until(lambda: _drafts(run))
        time.sleep(chance.uniform(0, 0.002) if kind == 1 else 0)


def _drafts(run):
    folders = [run / "seed_1", run / "seed_1" / "checkpoints"]
    return [draft for folder in folders for draft in folder.glob(".*.mrc-draft")]
