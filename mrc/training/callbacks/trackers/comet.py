"""One Comet experiment for a seed. It gets the settings and the metrics, and nothing else."""

from __future__ import annotations

import os
import uuid
from typing import Sequence

from mrc.training.callbacks.trackers.protocol import (
    PROJECT,
    MetricValue,
    TrackedSeed,
    TrackerFailed,
)

_DISABLED = (
    "auto_log_co2",
    "auto_metric_logging",
    "auto_output_logging",
    "auto_param_logging",
    "log_code",
    "log_env_details",  # which would also ask the clouds' metadata services about this machine
    "log_git_metadata",
    "log_git_patch",
    "log_graph",
    "parse_args",
)


class Tracker:
    def __init__(self, seed: TrackedSeed) -> None:
        os.environ["COMET_DISABLE_AUTO_LOGGING"] = "1"
        os.environ.setdefault("COMET_ERROR_TRACKING_ENABLE", "false")
        import comet_ml

        config = comet_ml.get_config()
        self._online = config["comet.start.online"] is not False
        if self._online and not config["comet.api_key"]:
            if not os.environ.get("COMET_OFFLINE_DIRECTORY"):
                raise TrackerFailed("set COMET_API_KEY, or COMET_START_ONLINE=0 to work offline")
            self._online = False

        earlier = seed.load_state("comet")
        self._seed, self._key = seed, earlier.get("key") or uuid.uuid4().hex
        self._delivered = earlier.get("delivered", {})  # the last step of each metric
        seed.save_state("comet", key=self._key, delivered=self._delivered)
        self._experiment = comet_ml.start(
            project=config["comet.project_name"] or PROJECT,
            experiment_key=self._key,
            mode="get_or_create",
            online=self._online,
            experiment_config=comet_ml.ExperimentConfig(
                name=seed.name, **dict.fromkeys(_DISABLED, False)
            ),
        )
        if not self._experiment.alive:  # Comet would only log this, and drop all that follows
            raise TrackerFailed("Comet could not start an experiment. `comet check` may say why.")
        self._experiment.log_parameters(seed.parameters)

    def send(self, points: Sequence[MetricValue]) -> None:
        for name, step, value in points:
            if step > self._delivered.get(name, -1):
                self._experiment.log_metric(name, value, step=step)
                self._delivered[name] = step

    def close(self, ending: str) -> None:
        self._experiment.log_other("ending", ending)
        if self._online and not self._experiment.flush():
            raise TrackerFailed("Comet could not deliver the last values")
        self._experiment.end()
        self._seed.save_state("comet", key=self._key, delivered=self._delivered)
