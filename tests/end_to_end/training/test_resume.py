"""Stopping, going on, and what a run folder accepts."""

import json
import resource
import shutil
import signal

import pytest

from tests import ranks
from tests.toy import (
    assert_same_bits,
    assert_same_losses,
    losses,
    results,
    run_here,
    saved_steps,
    value_of,
)


@pytest.fixture(scope="module")
def stopped_once(toy, tmp_path_factory):
    run = tmp_path_factory.mktemp("stopped")
    with ranks.started([*toy, "--save_steps", 2, "--output_dir", run]) as job:
        assert job.wait_until(lambda: "step 10/30" in job.said()), job.said()
        job.signal(signal.SIGTERM)
        return run, job.finish(128 + signal.SIGTERM)


@pytest.fixture
def stopped(stopped_once, tmp_path):
    return shutil.copytree(stopped_once[0], tmp_path / "run")


@pytest.fixture
def finished(toy_run, tmp_path):
    return shutil.copytree(toy_run, tmp_path / "run")


def test_sigterm_saves_the_last_step_and_says_how_to_go_on(stopped_once):
    run, said = stopped_once
    assert "Stopped by SIGTERM. Run the same command again" in said
    assert "Traceback" not in said
    assert len(saved_steps(run)) == 3
    assert saved_steps(run)[-1] == len(losses(run))


def test_a_damaged_checkpoint_falls_back_to_the_one_before(toy, toy_run, stopped, capsys):
    *_, before, newest = saved_steps(stopped)
    state = stopped / "seed_1" / "checkpoints" / f"step_{newest}" / "state.npz"
    state.write_bytes(state.read_bytes()[:-100])
    said = run_here(capsys, *toy, "--output_dir", stopped)
    assert f"checkpoint {newest} is damaged" in said.err
    assert f"at step {before} of 30" in said.err
    assert_same_losses(stopped, toy_run)


def test_resume_step_picks_an_earlier_checkpoint(toy, toy_run, stopped, capsys):
    steps = saved_steps(stopped)
    said = run_here(capsys, *toy, "--output_dir", stopped, "--resume_step", 1, expect=2)
    assert f"It has: {', '.join(map(str, steps))}" in said.err
    said = run_here(capsys, *toy, "--output_dir", stopped, "--resume_step", steps[0])
    assert f"at step {steps[0]} of 30" in said.err
    assert_same_losses(stopped, toy_run)


def test_a_later_releases_checkpoint_is_refused_and_kept(toy, stopped, capsys):
    steps = saved_steps(stopped)
    manifest = stopped / "seed_1" / "checkpoints" / f"step_{steps[-1]}" / "checkpoint.json"
    manifest.write_text('{"format": 99}')
    assert "Upgrade" in run_here(capsys, *toy, "--output_dir", stopped, expect=2).err
    assert saved_steps(stopped) == steps


def test_a_full_disk_leaves_earlier_checkpoints_whole(toy, toy_run, stopped, capsys):
    steps = saved_steps(stopped)
    with ranks.started([*toy, "--save_steps", 1, "--output_dir", stopped]) as job:
        # No file may grow as large as a checkpoint; the best model is a third of that.
        resource.prlimit(job.processes[0].pid, resource.RLIMIT_FSIZE, (700_000, 700_000))
        said = job.finish(1)
    assert "File too large" in said and "Traceback" not in said
    assert saved_steps(stopped) == steps
    assert "damaged" not in run_here(capsys, *toy, "--output_dir", stopped).err
    assert_same_losses(stopped, toy_run)


def test_intervals_and_micro_batch_may_change(toy, stopped, capsys):
    changed = ["--micro_batch", 6, "--log_interval", 5, "--save_steps", 50, "--recompute"]
    said = run_here(capsys, *toy, *changed, "--output_dir", stopped)
    assert "--micro_batch was 4 and is now 6" in said.err
    assert results(stopped)["seeds"][0]["steps_trained"] == 30


def test_finished_seeds_stay_and_added_ones_train(toy, toy_run, finished, capsys):
    said = run_here(capsys, *toy, "--output_dir", finished)
    assert "finished already" in said.err and "mean" in said.out

    said = run_here(capsys, *toy, "--seed", "1,2", "--output_dir", finished)
    assert "seed 2  step" in said.err and "seed 1  step" not in said.err
    assert results(finished)["seeds"][0] == results(toy_run)["seeds"][0]
    assert [seed["seed"] for seed in results(finished)["seeds"]] == [1, 2]


def test_a_test_file_can_be_added_and_selects_nothing(toy, toy_run, finished, tmp_path, capsys):
    dev = value_of(toy, "--dev_file")
    assert "test F1" in run_here(capsys, *toy, "--test_file", dev, "--output_dir", finished).out
    assert results(finished)["test"]["mean"] == results(toy_run)["mean"]
    assert_same_bits(finished, toy_run)

    unlabelled = tmp_path / "unlabelled.jsonl"
    unlabelled.write_text(
        json.dumps({"id": "a", "context": "東安鎮建於1710年。", "question": "何時？"})
    )
    run_here(capsys, *toy, "--test_file", unlabelled, "--output_dir", finished)
    assert "test" not in results(finished)
    assert list(json.loads((finished / "seed_1" / "test_predictions.json").read_bytes())) == ["a"]


def test_other_settings_and_data_are_refused_by_name(toy, toy_run, finished, capsys):
    other = ["--lr", 0.5, "--n_batch", 8, "--train_file", value_of(toy, "--dev_file")]
    said = run_here(capsys, *toy, *other, "--keep_overlap", "--output_dir", finished, expect=2)
    assert "lr: was 0.001, now 0.5" in said.err and "n_batch: was 12, now 8" in said.err
    assert "train_file: the content differs" in said.err and "--overwrite" in said.err
    assert (finished / "settings.json").read_bytes() == (toy_run / "settings.json").read_bytes()


def test_overwrite_removes_only_what_we_wrote(toy, finished, capsys):
    notes = [finished / "notes.txt", finished / "seed_1" / "dev.json"]
    mine = value_of(toy, "--dev_file").read_text()
    for note in notes:
        note.write_text(mine)
    flags = ["--dev_file", notes[1], "--seed", 2, "--max_steps", 1, "--overwrite"]
    run_here(capsys, *toy, *flags, "--output_dir", finished)
    assert [note.read_text() for note in notes] == [mine, mine]
    assert list((finished / "seed_1").iterdir()) == notes[1:]
    assert [seed["seed"] for seed in results(finished)["seeds"]] == [2]


def test_overwrite_spares_the_model_that_the_run_starts_from(toy, toy_run, finished, capsys):
    start = ["--init_restore_dir", finished / "seed_1" / "best", "--overwrite"]
    assert "starts from" in run_here(capsys, *toy, *start, "--output_dir", finished, expect=2).err
    assert_same_bits(finished, toy_run)


@pytest.mark.parametrize(
    ("flag", "place"),
    [("--train_file", "best"), ("--dev_file", "tensorboard"), ("--test_file", "best/data")],
)
def test_overwrite_spares_the_runs_data(toy, toy_run, finished, tmp_path, capsys, flag, place):
    (finished / "seed_1" / place).mkdir(exist_ok=True)
    data = finished / "seed_1" / place / "mine.json"
    shutil.copyfile(value_of(toy, "--dev_file"), data)
    (tmp_path / "link.json").symlink_to(data)
    for path in (data, tmp_path / "link.json"):
        words = [*toy, flag, path, "--keep_overlap", "--overwrite", "--output_dir", finished]
        said = run_here(capsys, *words, expect=2)
        assert f"--overwrite would remove {path}, which this run reads" in said.err
    assert data.exists()
    assert_same_bits(finished, toy_run)


def test_an_unfinished_seed_spares_the_runs_data(toy, finished, capsys):
    data = shutil.copy(value_of(toy, "--dev_file"), finished / "seed_1" / "best")
    flags = [*toy, "--dev_file", data, "--output_dir", finished]
    assert "finished already" in run_here(capsys, *flags).err
    (finished / "seed_1" / "result.json").unlink()
    assert f"would remove {data}" in run_here(capsys, *flags, expect=2).err


def test_scores_on_another_test_file_are_not_averaged_in(toy, finished, capsys):
    result = finished / "seed_1" / "result.json"
    earlier = {"test": {"em": 1, "f1": 1}, "test_sha256": ["another"]}
    result.write_text(json.dumps({**json.loads(result.read_text()), **earlier}))
    shutil.rmtree(finished / "seed_1" / "best")
    run_here(capsys, *toy, "--test_file", value_of(toy, "--dev_file"), "--output_dir", finished)
    assert "test" not in results(finished)


@pytest.mark.parametrize(("second_file", "mean"), [("a", {"em": 15, "f1": 15}), ("b", None)])
def test_seeds_have_a_test_mean_only_on_the_same_files(toy, finished, capsys, second_file, mean):
    shutil.copytree(finished / "seed_1", finished / "seed_2")
    for seed, file in [(1, "a"), (2, second_file)]:
        result = finished / f"seed_{seed}" / "result.json"
        earlier = {"seed": seed, "test": {"em": 10 * seed, "f1": 10 * seed}, "test_sha256": [file]}
        result.write_text(json.dumps({**json.loads(result.read_text()), **earlier}))
    said = run_here(capsys, *toy, "--output_dir", finished)
    assert results(finished).get("test", {}).get("mean") == mean
    assert ("different test files" in said.err) == (mean is None)


def test_a_checkpoint_that_cannot_be_read_today_is_kept(toy, stopped, capsys):
    steps = saved_steps(stopped)
    manifest = stopped / "seed_1" / "checkpoints" / f"step_{steps[-1]}" / "checkpoint.json"
    manifest.unlink()
    manifest.symlink_to(manifest)  # an error other than absence, which even root meets
    assert "cannot be read" in run_here(capsys, *toy, "--output_dir", stopped, expect=2).err
    assert saved_steps(stopped) == steps


@pytest.mark.parametrize("name", ["results.json", "report.json", "report.html", "settings.json"])
def test_a_strangers_files_are_never_overwritten(toy, tmp_path, capsys, name):
    (tmp_path / name).write_text("theirs")
    said = run_here(capsys, *toy, "--overwrite", "--output_dir", tmp_path, expect=2)
    assert name in said.err
    assert (tmp_path / name).read_text() == "theirs"


def test_two_live_runs_cannot_share_a_folder(toy, tmp_path, capsys):
    flags = [*toy, "--max_steps", 100_000, "--output_dir", tmp_path]
    with ranks.started(flags) as job:
        assert job.wait_until(lambda: "Run folder" in job.said()), job.said()
        said = run_here(capsys, *flags, "--overwrite", expect=2)
        assert "another run is using this folder" in said.err
        assert job.running()


def test_a_run_whose_files_are_now_read_differently_says_so(toy, stopped, capsys):
    def began_with(**train):
        report = json.loads((stopped / "report.json").read_text("utf-8"))
        report["train"].update(train)
        (stopped / "report.json").write_text(json.dumps(report), "utf-8")
        return report

    before = began_with(labels=["-1", "a", "b"])
    assert "other labels" in run_here(capsys, *toy, "--output_dir", stopped, expect=2).err
    assert json.loads((stopped / "report.json").read_text("utf-8")) == before
    began_with(labels=None, windows=7)
    assert "it made 7 windows" in run_here(capsys, *toy, "--output_dir", stopped).err
