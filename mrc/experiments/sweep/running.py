"""A trial under way: its process trains, and its metrics go to the study."""

from __future__ import annotations

import subprocess

from mrc.experiments.sweep.folder import TrialFolder
from mrc.experiments.sweep.outcome import FAILED, FINISHED, STOPPED
from mrc.experiments.sweep.plan import Plan
from mrc.experiments.sweep.processes import Launcher
from mrc.experiments.sweep.slots import Slot
from mrc.experiments.sweep.study import Trial
from mrc.experiments.sweep.summary import describe
from mrc.runs.failure import FAILURE_VARIABLE
from mrc.runs.names import FORMAT
from mrc.runs.results import highest_scoring
from mrc_base.files import remove, write_json
from mrc_base.lock import Lock
from mrc_base.log import log


class RunningTrial:
    def __init__(
        self,
        plan: Plan,
        trial: Trial,
        folder: TrialFolder,
        claim: Lock,
        slot: Slot,
        launcher: Launcher,
    ) -> None:
        self.plan, self.trial, self.folder, self.slot = plan, trial, folder, slot
        self._claim, self._size_read = claim, 0
        devices = {"device": plan.settings.device, "gpu_ids": slot.gpu_ids, "threads": slot.threads}
        write_json(folder.config, {"format": FORMAT, **plan.trial_settings(trial.point), **devices})
        remove(folder.failure)
        with folder.output.open("wb") as output:  # log.txt keeps the earlier attempts
            self.process = launcher.train(
                [f"--config={folder.config}", f"--output_dir={folder.path}"],
                slot.cores,
                {FAILURE_VARIABLE: str(folder.failure)},
                stdout=output,
                stderr=subprocess.STDOUT,
                pass_fds=[claim.fileno()],  # after a kill, nobody resumes it until it has ended
            )
        if trial.record.too_weak:  # a kill came between the verdict and the trial's end
            self.process.stop()

    def follow(self) -> None:
        size = self.folder.metrics_size()
        if size != self._size_read:
            self._size_read = size
            hear_metrics(self.plan, self.trial, self.folder)
            if self.trial.record.too_weak:
                self.process.stop()

    def settle(self) -> None:
        """Tell the study how the trial ended."""
        code, record = self.process.wait(), self.trial.record
        hear_metrics(self.plan, self.trial, self.folder)
        if code == 0 and record.score is not None:
            state, detail = FINISHED, ""
        elif record.too_weak:
            state, detail = STOPPED, f" at step {record.steps} of {record.planned_steps}"
        else:
            record.error = self.folder.cause_of_failure(code) if code else "it has no dev score"
            state, detail = FAILED, f": {record.error} (see {self.folder.output})"
        self.trial.end(state)
        if state == STOPPED:
            for seed in self.folder.seeds().values():
                seed.tidy()
        score = "" if state == FAILED else f" with {self.plan.metric} {record.score:.2f}"
        log.info(f"trial {self.trial.number} ({describe(self.trial.point)}) {state}{detail}{score}")

    def release(self) -> None:
        self.process.stop()
        self.process.wait()
        self._claim.close()


def hear_metrics(plan: Plan, trial: Trial, folder: TrialFolder) -> None:
    """Bring the trial's record up to date with its metrics.jsonl."""
    folds, record = plan.settings.folds, trial.record
    evaluations = folder.evaluations(plan.metrics, folds)
    record.steps = max(record.steps, folder.steps())
    record.planned_steps = record.planned_steps or folder.planned_steps()
    news = evaluations[len(record.curve) :]
    if not news:
        return
    for line in news:
        too_weak = trial.report(line["step"], plan.score(line))
        if too_weak and record.steps != record.planned_steps:  # else there is nothing left to save
            record.too_weak = True
    candidates = evaluations[-1:] if folds else [*folder.start(), *evaluations]
    best = highest_scoring(candidates, plan.metrics)
    record.kept_start = not best["step"] and bool(record.planned_steps)
    record.scores, record.score = {name: best[name] for name in plan.metrics}, plan.score(best)
    trial.save()
