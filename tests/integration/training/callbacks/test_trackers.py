"""TensorBoard, MLflow and Comet, read back with their own readers and from their own files."""

import json
import os
import signal
import sys
import time
import zipfile
from collections import defaultdict
from dataclasses import asdict

import numpy as np
import pytest

from mrc.settings import Settings
from mrc.training.callbacks.trackers import mlflow as tracker_mlflow
from mrc.training.callbacks.trackers import process as tracker_process
from mrc.training.callbacks.trackers import tracking
from mrc.training.callbacks.trackers.protocol import MetricValue, TrackedSeed
from mrc_base.errors import Interrupted
from tests import ranks
from tests.stacks.training.callbacks import test_trackers as in_stacks
from tests.stacks.training.callbacks.test_trackers import (
    RECORDS,
    curves,
    in_event_files,
    track_all,
)
from tests.toy import metrics, run_here, saved_steps

nothing_is_sent_out = in_stacks.nothing_is_sent_out


@pytest.fixture
def store(tmp_path_factory, monkeypatch):
    import mlflow

    address = f"sqlite:///{tmp_path_factory.getbasetemp()}/mlflow.db"  # making one is slow
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    monkeypatch.chdir(tmp_path_factory.getbasetemp())
    return mlflow.MlflowClient(address)


def tensorboard(seed_folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(seed_folder / "tensorboard"))


def in_tensorboard(reader):
    tags = reader.Reload().Tags()["scalars"]
    return {tag: [(each.step, each.value) for each in reader.Scalars(tag)] for tag in tags}


def in_mlflow(store, run_id):
    return {
        name: sorted((each.step, each.value) for each in store.get_metric_history(run_id, name))
        for name in store.get_run(run_id).data.metrics
    }


def test_an_open_tensorboard_forgets_what_was_rewound(tmp_path):
    track_all(tmp_path)
    reader = tensorboard(tmp_path)
    assert in_tensorboard(reader) == curves(RECORDS, np.float32)
    track_all(tmp_path, earlier=RECORDS[:1], records=RECORDS[1:])
    assert in_tensorboard(reader) == curves(RECORDS, np.float32)


def test_after_a_kill_tensorboard_and_mlflow_equal_the_metrics(
    toy, store, tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "killed")
    short = ["--num_layers", 1, "--micro_batch", 12, "--max_steps", 24, "--save_steps", 5]
    flags = [*toy, *short, "--tracker", "mlflow", "--output_dir", tmp_path]
    with ranks.started(flags) as job:
        assert job.wait_until(lambda: "step 7/24" in job.said()), job.said()
        job.signal(signal.SIGKILL)  # training alone: its tracker then ends by itself
        deadline = time.monotonic() + 60
        while not store.search_runs(
            [each.experiment_id for each in store.search_experiments()], "status = 'KILLED'"
        ):
            assert time.monotonic() < deadline
            time.sleep(0.3)
    assert saved_steps(tmp_path)

    said = run_here(capsys, *flags, "--keep_checkpoints", 1).err
    assert "Resuming seed 1" in said and "stopped tracking" not in said
    records = metrics(tmp_path)
    assert {"loss", "lr", "em", "f1"} <= curves(records).keys()
    assert in_tensorboard(tensorboard(tmp_path / "seed_1")) == curves(records, np.float32)
    (run,) = store.search_runs([store.get_experiment_by_name("killed").experiment_id])
    assert in_mlflow(store, run.info.run_id) == curves(records)
    assert (run.info.status, run.info.run_name) == ("FINISHED", f"{tmp_path.name}/seed_1")
    assert (run.data.params["lr"], run.data.params["seed"]) == ("0.001", "1")


def send_to_mlflow(folder, seeds=(1,)):
    seed = TrackedSeed(1, str(folder), asdict(Settings(seed=seeds)))
    tracker = tracker_mlflow.Tracker(seed)
    tracker.send([MetricValue("loss", 1, 2.5)])
    tracker.close("FINISHED")
    return seed.load_state("mlflow")["run_id"]


def test_a_given_mlflow_run_takes_one_seed_and_adopts_others(store, tmp_path, monkeypatch):
    given = store.create_run(store.create_experiment("azure")).info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", given)
    one_of_two = send_to_mlflow(tmp_path / "a", seeds=(1, 2))
    assert send_to_mlflow(tmp_path / "b") == send_to_mlflow(tmp_path / "b") == given
    another_trial = send_to_mlflow(tmp_path / "c")
    for child in (one_of_two, another_trial):
        assert store.get_parent_run(child).info.run_id == given
    for run_id in (given, one_of_two, another_trial):
        assert in_mlflow(store, run_id) == {"loss": [(1, 2.5)]}
    assert store.get_run(given).info.status == "RUNNING"


def test_a_lost_mlflow_run_is_replaced(store, tmp_path):
    deleted = send_to_mlflow(tmp_path)
    store.delete_run(deleted)
    assert send_to_mlflow(tmp_path) != deleted
    TrackedSeed(1, str(tmp_path), {}).save_state("mlflow", run_id="0" * 32)
    run = store.get_run(send_to_mlflow(tmp_path))
    assert store.get_experiment(run.info.experiment_id).name == "run-mrc"


def test_comet_offline_has_a_resumed_seed_as_one_experiment(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("COMET_OFFLINE_DIRECTORY", str(tmp_path / "comet"))
    monkeypatch.setattr(tracker_process, "SECONDS_TO_STOP", 60)  # the machine may be busy
    with pytest.raises(Interrupted), tracking(
        Settings(tracker=["comet"]), 1, tmp_path, RECORDS[:2]
    ):
        raise Interrupted(signal.SIGTERM)
    track_all(tmp_path, "comet", earlier=RECORDS[:1], records=RECORDS[1:])
    assert not caplog.messages

    keys, messages = set(), []
    for path in sorted((tmp_path / "comet").iterdir(), key=os.path.getmtime):
        with zipfile.ZipFile(path) as archive:
            assert sorted(archive.namelist()) == ["experiment.json", "messages.json"]
            keys.add(json.loads(archive.read("experiment.json"))["offline_id"])
            messages += map(json.loads, archive.read("messages.json").splitlines())
    assert len(keys) == 1
    assert {message["type"] for message in messages} == {"log_other", "metric_msg", "parameter_msg"}
    found, parameters = defaultdict(list), {}
    for payload in (message["payload"] for message in messages):
        if payload.get("metric"):
            point = payload["metric"]
            found[point["metricName"]].append((point["step"], point["metricValue"]))
        if payload.get("param"):
            parameters[payload["param"]["paramName"]] = payload["param"]["paramValue"]
    del found["process duration"]  # Comet's own
    assert found == curves(RECORDS)
    assert parameters["lr"] == "3e-05"


@pytest.mark.parametrize(
    "library, cause",
    [
        ("raise OSError('no postgresql://me:se@cret@db/x')", "OSError: no postgresql://***db/x"),
        ("import os; os._exit(9)", "its process ended with code 9"),
        ("import os, signal; os.kill(os.getpid(), signal.SIGSTOP)", "did not finish within 1 s"),
    ],
    ids=["fails", "crashes", "hangs"],
)
def test_a_broken_tracker_costs_one_warning(tmp_path, monkeypatch, caplog, library, cause):
    (tmp_path / "mlflow.py").write_text(library)
    monkeypatch.syspath_prepend(tmp_path)
    if "SIGSTOP" in library:
        monkeypatch.setattr(tracker_process, "SECONDS_TO_FINISH", 1)
    records = [{"step": step, "loss" * 200: 1.0} for step in range(400)]  # more than a pipe holds
    track_all(tmp_path, "mlflow", records=records)
    (warning,) = caplog.messages
    assert "mlflow has stopped tracking seed 1" in warning and cause in warning
    assert in_event_files(tmp_path) == curves(records)


def test_unwritable_events_cost_one_warning_and_hide_no_error(tmp_path, caplog):
    (tmp_path / "tensorboard").write_text("in the way")
    with pytest.raises(ZeroDivisionError), tracking(Settings(), 1, tmp_path, RECORDS) as track:
        track({"step": 3, "loss": 1.0})
        raise ZeroDivisionError
    (warning,) = caplog.messages
    assert "TensorBoard has stopped tracking seed 1" in warning


@pytest.mark.parametrize("verb", [["train"], ["sweep", "--space", "dropout=choice(0)"]])
def test_a_missing_extra_gives_the_install_command(verb, toy, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "comet_ml", None)
    flags = [*verb, *toy, "--tracker", "comet", "--output_dir", tmp_path]
    assert 'pip install ".[comet]"' in run_here(capsys, *flags, expect=2).err
    assert not list(tmp_path.iterdir())
