"""Run trials in parallel, on shares of this machine, until the study or the time is complete."""

from __future__ import annotations

import math
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import NamedTuple, Sequence

from mrc import machine
from mrc.devices.choice import gpus_for_trials
from mrc.experiments.sweep.folder import TrialFolder
from mrc.experiments.sweep.plan import Plan
from mrc.experiments.sweep.processes import Launcher
from mrc.experiments.sweep.study import FAILED, FINISHED, STOPPED, UNFINISHED, Study, Trial
from mrc.experiments.sweep.summary import describe
from mrc.plugins.loading import require_same_plugins
from mrc.runs.files import FAILURE_VARIABLE, FORMAT
from mrc.runs.results import highest_scoring, with_scores
from mrc.settings import Settings
from mrc.training.interrupts import Interrupts
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, remove, write_json
from mrc_base.lock import Lock
from mrc_base.log import log

POLL_SECONDS = 0.1
IDLE_POLL_SECONDS = 2.0  # of the database, for a slot that found nothing to do


class Slot(NamedTuple):
    """One trial's hardware. With no `cores` it runs on any; with no `gpu_ids` `train` chooses."""

    cores: Sequence[int]
    gpu_ids: Sequence[int]
    threads: int  # that each rank of the trial may use


def slots_here(settings: Settings, parallel: int, ranks: int) -> list[Slot]:
    """Share this machine's GPUs and cores among the trials that run at once."""
    gpus = gpus_for_trials(settings, parallel, ranks)
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    threads = settings.threads or machine.threads_per_rank(parallel * ranks)
    return share_out(cores, gpus, parallel, ranks, threads)


def share_out(
    cores: Sequence[int], gpus: Sequence[int], parallel: int, ranks: int, threads: int
) -> list[Slot]:
    if gpus and len(gpus) < parallel * ranks:
        raise UserError(
            f"{parallel} trial(s) at once with {ranks} rank(s) each need {parallel * ranks} GPUs, "
            f"and there are {len(gpus)} to use. Lower --parallel or --np, or name a GPU more than "
            "once in --gpu_ids to share it between trials."
        )
    enough = parallel * ranks * threads <= len(cores)
    if cores and not enough:
        log.warning(f"{parallel * ranks * threads} threads will share {len(cores)} core(s)")
    each = len(cores) // parallel if enough and parallel > 1 else 0
    return [
        Slot(cores[i * each : (i + 1) * each], gpus[i * ranks : (i + 1) * ranks], threads)
        for i in range(parallel)
    ]


class Scheduler:
    def __init__(
        self, plan: Plan, study: Study, folder: Path, launcher: Launcher, trials: int
    ) -> None:
        self._plan, self._study, self._folder = plan, study, folder
        self._launcher, self._trials = launcher, trials
        self._running: dict[int, RunningTrial] = {}  # by the index of its slot

    def run(self, slots: Sequence[Slot], seconds: float | None = None) -> None:
        """Keep the slots busy. Trials that are cut short stay unfinished, and resume next time."""
        started = next_poll = time.monotonic()
        with Interrupts() as interrupts:
            try:
                while seconds is None or time.monotonic() - started < seconds:
                    if self._poll(interrupts) or time.monotonic() >= next_poll:
                        self._fill(slots)
                        if not self._running and not self._unfinished_here():
                            return
                        next_poll = time.monotonic() + IDLE_POLL_SECONDS
                    time.sleep(POLL_SECONDS)
                log.info("The time budget is spent. Run the same command again to go on.")
            finally:
                for running in self._running.values():
                    running.process.stop()  # all at once, since each takes time to save
                while self._running:
                    self._running.popitem()[1].release()

    def take(self) -> tuple[Trial, TrialFolder, Lock] | None:
        """Claim a trial that a kill left here, or else a new one if the study has room for it."""
        with self._study.storage.exclusive():
            for number in self._unfinished_here():
                folder = TrialFolder(self._folder, number)
                claim = folder.claim()
                if claim and number in self._unfinished_here():  # it may have ended just now
                    return (
                        self._record_place(self._study.unfinished_trial(number), folder),
                        folder,
                        claim,
                    )
                if claim:
                    claim.close()
            if len(self._study.outcomes()) >= self._trials:
                return None
            trial = self._study.new_trial()
            folder = TrialFolder(self._folder, trial.number)
            claim = folder.claim()
            if not claim:
                raise UserError(f"{folder.path}: another study's sweep is using this folder")
            return self._record_place(trial, folder), folder, claim

    def _poll(self, interrupts: Interrupts) -> bool:
        """Report the running trials' progress, and return whether a slot has come free."""
        ended = [slot for slot, running in self._running.items() if running.process.has_ended()]
        interrupts.check()  # a signal to the whole job ends trials too, which is no failure
        for slot in ended:
            self._running[slot].finish()
            self._running.pop(slot).release()
        for running in self._running.values():
            running.report_progress()
        return bool(ended)

    def _fill(self, slots: Sequence[Slot]) -> None:
        for index in sorted(set(range(len(slots))) - self._running.keys()):
            require_same_plugins()  # each trial reads them again
            taken = self.take()
            if not taken:
                return
            trial, folder, _ = taken
            action = "resumes" if folder.config.exists() else "starts"
            log.info(f"trial {trial.number} ({describe(trial.point)}) {action}")
            self._running[index] = RunningTrial(self._plan, *taken, slots[index], self._launcher)

    def _unfinished_here(self) -> list[int]:
        """List this folder's unfinished trials, and those that never got a folder."""
        return [
            each.number
            for each in self._study.outcomes()
            if each.state == UNFINISHED
            and (not each.record.place or TrialFolder(self._folder, each.number).path.exists())
        ]

    def _record_place(self, trial: Trial, folder: TrialFolder) -> Trial:
        trial.record.place = f"{socket.gethostname()}:{folder.path.resolve()}"
        trial.save()
        return trial


class RunningTrial:
    """A trial whose process is training, and whose metrics go to the study."""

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

    def report_progress(self) -> None:
        size = self.folder.metrics_size()
        if size != self._size_read:
            self._size_read = size
            update_record(self.plan, self.trial, self.folder)
            if self.trial.record.too_weak:
                self.process.stop()

    def finish(self) -> None:
        """Tell the study how the trial ended."""
        code, record = self.process.wait(), self.trial.record
        update_record(self.plan, self.trial, self.folder)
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


def update_record(plan: Plan, trial: Trial, folder: TrialFolder) -> None:
    """Bring the trial's record up to date with its metrics.jsonl."""
    folds, record = plan.settings.folds, trial.record
    evaluations = _with_finite_scores(plan, folder.evaluations(plan.metrics, folds))
    record.steps = max(record.steps, folder.steps())
    record.planned_steps = record.planned_steps or folder.planned_steps()
    new = evaluations[len(record.curve) :]
    if not new:
        return
    for line in new:
        too_weak = trial.report(line["step"], plan.score(line))
        if too_weak and record.steps != record.planned_steps:  # else there is nothing left to save
            record.too_weak = True
    start = _with_finite_scores(plan, folder.start())
    candidates = evaluations[-1:] if folds else [*start, *evaluations]
    best = highest_scoring(candidates, plan.metrics)
    assert best is not None
    record.kept_start = not best["step"] and bool(record.planned_steps)
    record.scores, record.score = {name: best[name] for name in plan.metrics}, plan.score(best)
    trial.save()


def _with_finite_scores(plan: Plan, lines: Sequence[JsonObject]) -> list[JsonObject]:
    """Drop evaluations that cannot be ranked: constant predictions have a correlation of NaN."""
    scored = with_scores(lines, plan.metrics)
    return [line for line in scored if all(math.isfinite(line[name]) for name in plan.metrics)]
