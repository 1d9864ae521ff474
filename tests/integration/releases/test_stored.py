"""Today's code computes what a release did, and opens all that the release stored."""

import functools
import json
import shutil

import numpy as np
import pytest
import safetensors.numpy

from tests.integration.releases.jobs import (
    JOBS,
    STEPS,
    WINDOW,
    data_flags,
    model_flags,
    training_flags,
)
from tests.integration.releases.likeness import assert_keeps, assert_keeps_files, contents, read
from tests.toy import losses

every_job = pytest.mark.parametrize("job", JOBS)

HALF = STEPS // 2
FORMATS = {
    "saved_model": ("--format", "saved_model"),
    "checkpoint": ("--format", "tf1_checkpoint"),
    "onnx": ("--format", "onnx"),
    "int8": ("--format", "onnx", "--quantize", "int8"),
}
HEADS = ("squad2", "classify", "ner", "ner_crf", "pretrain")


def run_in(folder):
    [run] = folder.glob("runs/*/*")
    return run


@functools.lru_cache(maxsize=None)
def trained(version, job, data, *flags):
    """The job's run, in its default folder. `JOB_killed` gets what a kill halfway would leave."""
    name = "_".join([job, *flags])
    folder = version.folder(name)
    version.run(
        *(*training_flags(job, data), "--save_steps", HALF, *flags),
        folder=folder,
        once=f"runs/*/*/seed_1/checkpoints/step_{HALF}",
        copy_to=version.home / f"{name}_killed",
    )
    return run_in(folder)


@functools.lru_cache(maxsize=None)
def exported(version, model, kind):
    folder = version.folder(f"{kind}_of_{model.parents[4].name}")
    version.run("export", "--model", model, *FORMATS[kind], "--output_dir", folder)
    return folder


@pytest.fixture
def old_run(release, job, data):
    return trained(release, job, data)


@pytest.fixture
def copied_run(old_run, tmp_path):
    """The release's run, in its default place under `tmp_path`, for a test that writes in it."""
    shutil.copytree(old_run.parents[1], tmp_path / "runs")
    return run_in(tmp_path)


def predict(version, model, job, data, folder):
    file = data / ("blanks.txt" if job == "pretrain" else f"dev_{JOBS[job][1]}")
    version.run(
        "predict", "--model", model, "--input", file, "--output_dir", folder, "--threads", 1
    )
    return folder


@functools.lru_cache(maxsize=None)
def answers_of(version, job, data):
    """A seed's folder has its dev answers, but for pretrain, where `predict` does another job."""
    run = trained(version, job, data)
    if job == "pretrain":
        return predict(version, run, job, data, version.folder("filled_in"))
    return run / "seed_1"


@pytest.fixture
def old_answers(release, job, data):
    return answers_of(release, job, data)


def assert_same_answers(new, old):
    assert_keeps_files(new, old, "predictions.json")
    assert_keeps_files(new, old, "n*.json")  # nbest.json, and any null_odds.json


def assert_same_ending(new, old):
    for pattern in ("results.json", "report.json", "seed_1/*.json", "seed_1/best/*.json"):
        assert_keeps_files(new, old, pattern)
    ours, theirs = (
        safetensors.numpy.load_file(str(run / "seed_1/best/model.safetensors"))
        for run in (new, old)
    )
    assert ours.keys() == theirs.keys()
    for name in theirs:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("dump_format", ["npy", "jsonl", "tfrecord"])
@pytest.mark.parametrize("job", [job for job in JOBS if job != "ner_crf"])
def test_dumps_are_the_same(release, today, data, job, dump_format, tmp_path):
    flags = [*data_flags(job, data), *WINDOW, "--vocab_file", data / "vocab.txt"]
    old, new = tmp_path / "old", tmp_path / "new"
    for version, folder in [(release, old), (today, new)]:
        version.run("preprocess", *flags, "--dump_format", dump_format, "--output_dir", folder)
    assert_keeps_files(new, old, "report.json")
    dumps = contents(old, "[!r]*")
    assert {f"train.{dump_format}", f"dev.{dump_format}"} <= dumps.keys()
    assert [name for name in dumps if (new / name).read_bytes() != dumps[name]] == []


@every_job
def test_training_gives_the_same_losses_scores_and_weights(today, data, job, old_run):
    records = read(old_run / "seed_1/metrics.jsonl")
    assert records[-1]["epoch"] > 1 and read(old_run / "settings.json")["dropout"] > 0
    new_run = trained(today, job, data)
    if job == "squad2":  # its dev scores are now cross-fitted, and the earlier ones have new names
        old, new = (read(run / "seed_1/result.json") for run in (old_run, new_run))
        assert_keeps([new["em_at_saved"], new["f1_at_saved"]], [old["em"], old["f1"]])
        assert_keeps(losses(new_run), losses(old_run))
        new_run = trained(today, job, data, "--defaults=2")
    assert_keeps_files(new_run, old_run, "seed_1/metrics.jsonl")
    assert_same_ending(new_run, old_run)


@every_job
def test_a_half_done_run_resumes(release, today, data, job, old_run):
    folder = release.home / f"{job}_killed"
    assert not (run_in(folder) / "seed_1/result.json").exists()
    # Losses logged in pairs show which steps ran today: a fresh start would end the same too.
    today.run(*training_flags(job, data), "--log_interval", 2, folder=folder, cache=release.cache)

    records = read(old_run / "seed_1/metrics.jsonl")
    losses = {record["step"]: record["loss"] for record in records if "loss" in record}
    expected = []
    for record in records:
        step = record["step"]
        if step <= HALF or "loss" not in record:
            expected.append(record)
        elif step % 2 == 0:
            expected.append({**record, "loss": (losses[step - 1] + losses[step]) / 2})
    assert_keeps(read(run_in(folder) / "seed_1/metrics.jsonl"), expected)
    assert_same_ending(run_in(folder), old_run)


@pytest.mark.parametrize("folder_flags", [(), ("--output_dir", "runs/named/run")])
@pytest.mark.parametrize("job", ["squad2", "classify"])
def test_a_run_that_left_all_to_the_defaults_resumes_with_those_of_its_release(
    release, today, data, job, folder_flags, tmp_path, request
):
    """With no --task, the questions were DRCD's. And dev's examples were trained on."""
    task, name, _ = JOBS[job]
    flags = ["--task", task] if task == "classify" else []
    flags += ["--train_file", data / f"train_{name}", data / f"dev_{name}", *model_flags(data)]
    flags += ["--test_file", data / f"dev_{name}", "--seed", 1, "--threads", 1, "--save_steps", 1]
    if request.node.callspec.params["release"] == "4062157":
        flags += ["--precision", "float32"]  # where auto is bfloat16, that release rounds otherwise
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    whole.mkdir()
    first_step = "runs/*/*/seed_1/checkpoints/step_1"
    release.run(*flags, *folder_flags, folder=whole, once=first_step, copy_to=killed)
    assert not (run_in(killed) / "seed_1/result.json").exists()

    for _ in range(2):  # the second time, it reads what today's code has stored
        today.run(*flags, *folder_flags, folder=killed)
        assert_keeps_files(run_in(killed), run_in(whole), "settings.json", ignore=("versions",))
    assert "Resuming seed 1 at step 1" in (run_in(killed) / "log.txt").read_text("utf-8")
    assert_same_ending(run_in(killed), run_in(whole))


@every_job
def test_the_same_command_finds_its_run_finished(today, data, job, old_run, copied_run, tmp_path):
    for flags in (training_flags(job, data), ["--config", old_run / "settings.json"]):
        today.run(*flags, folder=tmp_path)
        assert list(tmp_path.glob("runs/*/*")) == [copied_run]
        assert contents(copied_run, "seed_1/**/*") == contents(old_run, "seed_1/**/*")
        assert_keeps_files(copied_run, old_run, "results.json", ignore=())


@every_job
def test_a_run_opens_in_report_compare_and_evaluate(release, today, data, job, old_run, copied_run):
    (copied_run / "report.html").unlink()
    today.run("report", copied_run)
    old_page, new_page = ((run / "report.html").read_text("utf-8") for run in (old_run, copied_run))
    # A page that cannot read part of the run leaves out that part's tables and charts.
    for element in ("<h2", "<table", "<svg"):
        assert new_page.count(element) >= old_page.count(element) > 0, element

    task, name, _ = JOBS[job]
    answers = ("--predictions", old_run / "seed_1/predictions.json")
    for words in [
        ("compare", old_run, copied_run, "--format", "json"),
        ("evaluate", "--task", task, "--dev_file", data / f"dev_{name}", *answers),
    ]:
        old, new = (json.loads(version.run(*words)) for version in (release, today))
        assert_keeps(new, old, words[0], ignore=("notes",))


@every_job
def test_a_run_gives_its_answers(today, data, job, old_run, old_answers, tmp_path):
    assert_same_answers(predict(today, old_run, job, data, tmp_path), old_answers)


@pytest.mark.parametrize("kind", ["model_folder", "checkpoint", "onnx"])
@pytest.mark.parametrize("job", HEADS)
def test_a_model_gives_its_answers(release, today, data, job, kind, old_run, old_answers, tmp_path):
    best = old_run / "seed_1/best"
    model = best if kind == "model_folder" else exported(release, best, kind)
    assert_same_answers(predict(today, model, job, data, tmp_path), old_answers)


@pytest.mark.parametrize("job", ["squad2"])
def test_an_int8_export_gives_its_answers(release, today, data, job, old_run, tmp_path):
    export = exported(release, old_run / "seed_1/best", "int8")
    old = predict(release, export, job, data, tmp_path / "old")
    assert_same_answers(predict(today, export, job, data, tmp_path / "new"), old)


@pytest.mark.parametrize("job", ["squad2"])
def test_a_saved_model_is_replaced_by_one_with_its_outputs(release, today, old_run, tmp_path):
    model = old_run / "seed_1/best"
    old, new = exported(release, model, "saved_model"), tmp_path / "export"
    shutil.copytree(old, new)
    today.run("export", "--model", model, *FORMATS["saved_model"], "--output_dir", new)
    assert_keeps(today.call("serve", new), today.call("serve", old))
    assert_keeps_files(new, old, "mrc_settings.json")


@pytest.mark.parametrize("job", ["squad2"])
def test_python_programs_get_the_same_results(release, today, data, old_run):
    model = old_run / "seed_1/best"
    passages = ["Ada left London in 1843.", "The Café wrote a bridge in Paris. " * 8]
    for arguments in [
        ("ask", model, "Ada left?", passages),
        ("classic_script", exported(release, model, "checkpoint"), data / "dev_english.json"),
    ]:
        assert_keeps(today.call(*arguments), release.call(*arguments), arguments[0])


def test_a_sweep_goes_on(release, today, data, tmp_path):
    flags = ["sweep", *training_flags("classify", data), "--space", "dropout=choice(0.1,0.2)"]
    flags += ["--sampler", "grid"]
    release.run(*flags, "--trials", 1, folder=tmp_path)
    sweep = run_in(tmp_path)
    first = contents(sweep, "trial_0/seed_1/**/*")
    shutil.copy(sweep / "best_settings.json", tmp_path / "best.json")

    today.run(*flags, "--trials", 1, folder=tmp_path)
    assert_keeps(read(sweep / "best_settings.json"), read(tmp_path / "best.json"))
    today.run("--config", tmp_path / "best.json", "--output_dir", sweep / "trial_0")
    today.run(*flags, folder=tmp_path)

    assert run_in(tmp_path) == sweep
    assert first and contents(sweep, "trial_0/seed_1/**/*") == first
    trials = sorted(sweep.glob("trial_*"))
    assert sorted(read(trial / "settings.json")["dropout"] for trial in trials) == [0.1, 0.2]
    assert read(trials[1] / "seed_1/metrics.jsonl")
