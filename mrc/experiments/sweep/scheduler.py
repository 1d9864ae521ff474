"""Keep every slot busy until the study has its trials, or the time is up."""

from __future__ import annotations

import socket
import time
from pathlib import Path
from typing import Sequence

from mrc.experiments.sweep.folder import TrialFolder
from mrc.experiments.sweep.outcome import UNFINISHED
from mrc.experiments.sweep.plan import Plan
from mrc.experiments.sweep.processes import Launcher
from mrc.experiments.sweep.running import RunningTrial
from mrc.experiments.sweep.slots import Slot
from mrc.experiments.sweep.study import Study, Trial
from mrc.experiments.sweep.summary import describe
from mrc.training.interrupts import Interrupts
from mrc_base.errors import UserError
from mrc_base.lock import Lock
from mrc_base.log import log

SECONDS_BETWEEN_LOOKS = 0.1
SECONDS_BETWEEN_IDLE_LOOKS = 2.0  # at the database, for a slot that found nothing to do


class Scheduler:
    def __init__(
        self, plan: Plan, study: Study, folder: Path, launcher: Launcher, trials: int
    ) -> None:
        self._plan, self._study, self._folder = plan, study, folder
        self._launcher, self._trials = launcher, trials
        self._running: dict[int, RunningTrial] = {}  # by the index of its slot

    def run(self, slots: Sequence[Slot], seconds: float | None = None) -> None:
        """Trials that are cut short stay unfinished in the study, and resume the next time."""
        started = next_look = time.monotonic()
        with Interrupts() as interrupts:
            try:
                while seconds is None or time.monotonic() - started < seconds:
                    if self._tend(interrupts) or time.monotonic() >= next_look:
                        self._fill(slots)
                        if not self._running and not self._unfinished_here():
                            return
                        next_look = time.monotonic() + SECONDS_BETWEEN_IDLE_LOOKS
                    time.sleep(SECONDS_BETWEEN_LOOKS)
                log.info("The time budget is spent. Run the same command again to go on.")
            finally:
                for running in self._running.values():
                    running.process.stop()  # all at once, since each takes time to save
                while self._running:
                    self._running.popitem()[1].release()

    def take(self) -> tuple[Trial, TrialFolder, Lock] | None:
        """Claim a trial that a kill left here, or else a new one if the study has room for it."""
        with self._study.storage.alone():
            for number in self._unfinished_here():
                folder = TrialFolder(self._folder, number)
                claim = folder.claim()
                if claim and number in self._unfinished_here():  # it may have ended just now
                    return self._placed(self._study.unfinished_trial(number), folder), folder, claim
                if claim:
                    claim.close()
            if len(self._study.outcomes()) >= self._trials:
                return None
            trial = self._study.new_trial()
            folder = TrialFolder(self._folder, trial.number)
            claim = folder.claim()
            if not claim:
                raise UserError(f"{folder.path}: another study's sweep is using this folder")
            return self._placed(trial, folder), folder, claim

    def _tend(self, interrupts: Interrupts) -> bool:
        """Whether a slot has come free."""
        ended = [slot for slot, running in self._running.items() if running.process.has_ended()]
        interrupts.check()  # a signal to the whole job ends trials too, which is no failure
        for slot in ended:
            self._running[slot].settle()
            self._running.pop(slot).release()
        for running in self._running.values():
            running.follow()
        return bool(ended)

    def _fill(self, slots: Sequence[Slot]) -> None:
        for index in sorted(set(range(len(slots))) - self._running.keys()):
            taken = self.take()
            if not taken:
                return
            trial, folder, _ = taken
            verb = "resumes" if folder.config.exists() else "starts"
            log.info(f"trial {trial.number} ({describe(trial.point)}) {verb}")
            self._running[index] = RunningTrial(self._plan, *taken, slots[index], self._launcher)

    def _unfinished_here(self) -> list[int]:
        """Those in this folder, and those whose sweep died before it gave them a folder."""
        return [
            each.number
            for each in self._study.outcomes()
            if each.state == UNFINISHED
            and (not each.record.place or TrialFolder(self._folder, each.number).path.exists())
        ]

    def _placed(self, trial: Trial, folder: TrialFolder) -> Trial:
        trial.record.place = f"{socket.gethostname()}:{folder.path.resolve()}"
        trial.save()
        return trial
