"""TensorBoard, MLflow and Comet, read back with their own readers and from their own files."""

import os
from collections import defaultdict

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from mrc.settings import Settings
from mrc.training.callbacks.trackers import tracking

RECORDS = [
    {"step": 1, "loss": 2.5, "epoch": 0.5},
    {"step": 2, "loss": 0.1, "epoch": 1.0},
    {"step": 2, "em": 50.0, "f1": 200 / 3, "epoch": 1.0},
]
NO_NETWORK = """import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        with open(__file__ + ".attempts", "a") as file:
            print(event, arguments, file=file)
        raise OSError("a tracker tried to use the network")
if "-c" in getattr(sys, "orig_argv", ()):
    sys.addaudithook(refuse)
"""


@pytest.fixture(autouse=True)
def nothing_is_sent_out(tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "COMET_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("COMET_ERROR_TRACKING_ENABLE", "false")
    monkeypatch.setenv("COMET_START_ONLINE", "0")
    guard = tmp_path_factory.mktemp("guard")
    (guard / "sitecustomize.py").write_text(NO_NETWORK)
    monkeypatch.setenv("PYTHONPATH", str(guard), prepend=os.pathsep)
    yield
    assert [path.read_text() for path in guard.glob("*.attempts")] == []


def curves(records, kind=float):
    found = defaultdict(dict)
    for record in records:
        for name in record.keys() - {"step"}:
            found[name][record["step"]] = kind(record[name])
    return {name: list(points.items()) for name, points in found.items()}


def in_event_files(seed_folder):
    found = defaultdict(list)
    for path in (seed_folder / "tensorboard").iterdir():
        for event in tf.train.summary_iterator(str(path)):
            for value in event.summary.value:
                found[value.tag].append((event.step, value.simple_value))
    return found


def track_all(folder, *trackers, earlier=(), records=RECORDS):
    with tracking(Settings(tracker=trackers), 1, folder, earlier) as track:
        for record in records:
            track(record)


def test_events_are_written_at_once_and_rewound_with_the_checkpoint(tmp_path):
    track_all(tmp_path)
    with tracking(Settings(), 1, tmp_path, RECORDS[:1]) as track:
        assert in_event_files(tmp_path) == curves(RECORDS[:1], np.float32)
        track(RECORDS[1])
        track(RECORDS[2])
        assert in_event_files(tmp_path) == curves(RECORDS, np.float32)
