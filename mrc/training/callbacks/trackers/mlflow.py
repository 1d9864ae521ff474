"""One MLflow run for a seed, in the store and experiment that MLflow's own variables name."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import Any, Sequence

from mrc.training.callbacks.trackers.protocol import PROJECT, MetricValue, TrackedSeed

_BATCH = 100  # MLflow takes no more parameters at once
_LONGEST_PARAMETER = 500  # some stores take no more


class Tracker:
    def __init__(self, seed: TrackedSeed) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow

        self._mlflow, self._client, self._seed = mlflow, mlflow.MlflowClient(), seed
        self._given = os.environ.get("MLFLOW_RUN_ID")
        run = self._earlier_run() or self._new_run()
        self._id = run.info.run_id
        seed.save_state("mlflow", run_id=self._id)
        if self._id != self._given:  # whoever started that one also ends it
            self._client.update_run(self._id, status="RUNNING")

        # MLflow can neither change a parameter nor take a point back.
        parameters = [
            mlflow.entities.Param(name, value[:_LONGEST_PARAMETER])
            for name, value in seed.parameters.items()
            if name not in run.data.params
        ]
        self._log("params", parameters)
        self._known = {
            MetricValue(name, metric.step, metric.value)
            for name in run.data.metrics
            for metric in self._client.get_metric_history(self._id, name)
        }

    def send(self, points: Sequence[MetricValue]) -> None:
        now, metric = int(time.time() * 1000), self._mlflow.entities.Metric
        new = [point for point in points if point not in self._known]
        self._log("metrics", [metric(name, value, now, step) for name, step, value in new])

    def close(self, ending: str) -> None:
        if self._id != self._given:
            self._client.set_terminated(self._id, ending)

    def _log(self, kind: str, entries: Sequence[object]) -> None:
        for start in range(0, len(entries), _BATCH):
            batch = {kind: entries[start : start + _BATCH]}
            self._client.log_batch(self._id, synchronous=True, **batch)

    def _earlier_run(self) -> Any:
        """Find the run that the seed began in, if this store still has it."""
        run_id = self._seed.load_state("mlflow").get("run_id")
        try:
            run = self._client.get_run(run_id) if run_id else None
        except self._mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return run if run and run.info.lifecycle_stage == "active" else None

    def _new_run(self) -> Any:
        client, seed = self._client, self._seed
        if not self._given:
            return client.create_run(self._experiment(), run_name=seed.name)
        given = client.get_run(self._given)
        # Several seeds, or a sweep's trials, would tangle their curves in one run.
        if len(seed.settings["seed"]) == 1 and self._claim():
            return given
        tags = {"mlflow.parentRunId": self._given}
        return client.create_run(given.info.experiment_id, tags=tags, run_name=seed.name)

    def _claim(self) -> bool:
        """Take the given run. A parameter can be set once, so only one seed succeeds."""
        try:
            folder = self._seed.folder[-_LONGEST_PARAMETER:]
            self._client.log_param(self._given, "seed_folder", folder, synchronous=True)
        except self._mlflow.MlflowException:
            return False
        return True

    def _experiment(self) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
        if not name and os.environ.get("MLFLOW_EXPERIMENT_ID"):
            return os.environ["MLFLOW_EXPERIMENT_ID"]
        name = name or PROJECT
        with suppress(self._mlflow.MlflowException):  # it may be there already
            return str(self._client.create_experiment(name))
        found = self._client.get_experiment_by_name(name)
        return str(found.experiment_id if found else self._client.create_experiment(name))
