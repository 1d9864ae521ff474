"""Run a sweep: plan it, run its trials, and write its best settings."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Sequence

from mrc import machine, resolve
from mrc.commands import flags
from mrc.commands.console import show
from mrc.commands.doctor.diagnosis import require_tensorflow
from mrc.experiments.sweep import summary
from mrc.experiments.sweep.folder import (
    BEST_SETTINGS,
    PAGE,
    STUDY,
    SweepFiles,
    bind_to_study,
    default_folder,
)
from mrc.experiments.sweep.plan import Halving, Plan, make_plan
from mrc.experiments.sweep.processes import Launcher
from mrc.experiments.sweep.scheduler import Scheduler, slots_here
from mrc.experiments.sweep.space import Search, read_space
from mrc.experiments.sweep.storage import Storage
from mrc.experiments.sweep.study import UNFINISHED, Study, TrialOutcome, best_of
from mrc.experiments.sweep.summary import sweep_page
from mrc.runs.files import LOG
from mrc_base.errors import UserError
from mrc_base.files import write_text
from mrc_base.log import also_logging_to, log
from preprocess.files.read_once import forget_files
from preprocess.published import sample_notice


def sweep(arguments: argparse.Namespace) -> int:
    plan, name = _plan(arguments), arguments.study_name
    search = Search(arguments.sampler, arguments.search_seed)
    trials = search.trials(plan.space, arguments.trials)
    slots = slots_here(plan.settings, arguments.parallel, arguments.np)
    identity = plan.identity()
    forget_files()  # each trial reads them in a process of its own
    unnamed = default_folder(plan.settings.task, identity, search, name)
    folder = Path(plan.settings.checkpoint_dir or unnamed)
    SweepFiles(folder, plan).check_folder()
    storage = Storage(arguments.storage, folder / STUDY)
    launcher = Launcher(arguments.np, storage.environment_for_trials())
    require_tensorflow()  # else every trial would be spent on the same failure

    with storage.explaining_errors():
        study = Study(storage, name, plan, search, identity)
        bind_to_study(folder, study.id, f"{name} in {storage}")
    with also_logging_to([folder / LOG]), storage.explaining_errors():
        log.info(f"{trials} trial(s), {len(slots)} at a time, for study {name!r} in {storage}")
        Scheduler(plan, study, folder, launcher, trials).run(slots, arguments.time_budget)
        outcomes = study.outcomes()

    _summarize(plan, outcomes, folder)
    best = best_of(outcomes)
    if best is None:
        log.error("no trial has finished, so there are no best settings")
        return 1
    if not arguments.retrain_best:
        return 0
    if arguments.time_budget is None and any(each.state == UNFINISHED for each in outcomes):
        log.info("Other sweeps have trials under way, so --retrain_best is left to the last one.")
        return 0
    return _retrain(plan, best, folder, launcher)


def _plan(arguments: argparse.Namespace) -> Plan:
    launcher, _, copies = machine.launch()
    if copies > 1:
        raise UserError(f"start a sweep once, not under {launcher}; --np gives each trial ranks")
    space = read_space(
        [entry for flag in arguments.space or () for entry in flag], arguments.space_file
    )
    halving = Halving(arguments.grace_period, arguments.reduction_factor)
    given = flags.training_flags(arguments)
    return make_plan(
        *resolve.given_by_user(arguments.task, given, arguments.config, searched=space.keys()),
        space,
        arguments.metric,
        halving if arguments.pruner == "asha" else None,
    )


def _summarize(plan: Plan, outcomes: Sequence[TrialOutcome], folder: Path) -> None:
    show(summary.trial_table(plan, outcomes))
    for each in outcomes:
        if each.record.error:
            show(f"Trial {each.number} failed: {each.record.error}")
    if plan.halving:
        show(summary.savings(outcomes))
    title = f"{plan.settings.task} sweep · {folder.resolve().name}"
    best = best_of(outcomes)
    with SweepFiles(folder, plan).replacing() as draft:
        write_text(draft / PAGE, sweep_page(title, plan, outcomes))
        if best:
            summary.write_best_settings(draft / BEST_SETTINGS, plan, best)
    show(f"Plots: {folder / PAGE}")
    if best:
        show(f"Best settings ({summary.describe(best.point)}): {folder / BEST_SETTINGS}")
    if best and best.record.kept_start:
        show("The best trial does not beat the model that it started from: keep that model.")
    if plan.settings.sample:
        show(sample_notice(plan.settings.task))


def _retrain(plan: Plan, best: TrialOutcome, folder: Path, launcher: Launcher) -> int:
    settings = plan.settings
    words = [
        f"--config={folder / BEST_SETTINGS}",
        f"--output_dir={folder / f'retrained_trial_{best.number}'}",
        f"--device={settings.device}",
        *(["--gpu_ids", *settings.gpu_ids] if settings.gpu_ids else []),
        *(["--threads", settings.threads] if settings.threads else []),
    ]
    process = launcher.train(words)
    try:
        return process.wait()
    finally:
        process.stop()
        process.wait()
