"""Search for the best settings, stopping weak trials early, or resume doing so."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Sequence

from mrc import machine
from mrc.commands import train
from mrc.commands.console import show
from mrc.commands.sweep import flags
from mrc_base.errors import UserError
from mrc_base.log import also_logging_to, log
from preprocess.published import sample_notice

if TYPE_CHECKING:
    from mrc.experiments.sweep.outcome import Outcome
    from mrc.experiments.sweep.plan import Plan
    from mrc.experiments.sweep.processes import Launcher


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_to(parser)
    train.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from mrc.experiments.sweep.folder import STUDY, bind_to_study
    from mrc.experiments.sweep.outcome import UNFINISHED, best_of
    from mrc.experiments.sweep.processes import Launcher
    from mrc.experiments.sweep.samplers import Search
    from mrc.experiments.sweep.scheduler import Scheduler
    from mrc.experiments.sweep.slots import slots_here
    from mrc.experiments.sweep.storage import Storage
    from mrc.experiments.sweep.study import Study
    from mrc.runs.adoption import default_path
    from mrc.runs.names import LOG

    plan, name = _plan(arguments), arguments.study_name
    search = Search(arguments.sampler, arguments.search_seed)
    trials = search.trials(plan.space, arguments.trials)
    slots = slots_here(plan.settings, arguments.parallel, arguments.np)
    identity = plan.identity()
    unnamed = default_path(plan.settings.task, "sweep", [identity, (search, name)])
    folder = Path(plan.settings.checkpoint_dir or unnamed)
    storage = Storage(arguments.storage, folder / STUDY)
    launcher = Launcher(arguments.np, storage.environment_for_trials())

    with storage.explaining_errors():
        study = Study(storage, name, plan, search, identity)
        bind_to_study(folder, study.id, f"{name} in {storage}")
    with also_logging_to([folder / LOG]), storage.explaining_errors():
        log.info(f"{trials} trial(s), {len(slots)} at a time, for study {name!r} in {storage}")
        Scheduler(plan, study, folder, launcher, trials).run(slots, arguments.time_budget)
        outcomes = study.outcomes()

    _sum_up(plan, outcomes, folder)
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
    from mrc.experiments.sweep.plan import Halving, make_plan
    from mrc.experiments.sweep.space import read_space

    launcher, _, copies = machine.launch()
    if copies > 1:
        raise UserError(f"start a sweep once, not under {launcher}; --np gives each trial ranks")
    space = read_space(
        [entry for flag in arguments.space or () for entry in flag], arguments.space_file
    )
    halving = Halving(arguments.grace_period, arguments.reduction_factor)
    return make_plan(
        *train.task_and_given(arguments),
        space,
        arguments.metric,
        halving if arguments.pruner == "asha" else None,
    )


def _sum_up(plan: Plan, outcomes: Sequence[Outcome], folder: Path) -> None:
    from mrc.experiments.sweep import summary
    from mrc.experiments.sweep.folder import BEST_SETTINGS, PAGE
    from mrc.experiments.sweep.outcome import best_of
    from mrc.experiments.sweep.plots import sweep_page
    from mrc_base.files import write_text

    show(summary.trial_table(plan, outcomes))
    for each in outcomes:
        if each.record.error:
            show(f"Trial {each.number} failed: {each.record.error}")
    if plan.halving:
        show(summary.savings(outcomes))
    title = f"{plan.settings.task} sweep · {folder.resolve().name}"
    write_text(folder / PAGE, sweep_page(title, plan, outcomes))
    show(f"Plots: {folder / PAGE}")
    best = best_of(outcomes)
    if best:
        summary.write_best_settings(folder / BEST_SETTINGS, plan, best)
        show(f"Best settings ({summary.describe(best.point)}): {folder / BEST_SETTINGS}")
    if plan.settings.sample:
        show(sample_notice(plan.settings.task))


def _retrain(plan: Plan, best: Outcome, folder: Path, launcher: Launcher) -> int:
    from mrc.experiments.sweep.folder import BEST_SETTINGS

    settings = plan.settings
    words = [
        f"--config={folder / BEST_SETTINGS}",
        f"--output_dir={folder / f'retrained_trial_{best.number}'}",
        *(["--gpu_ids", *settings.gpu_ids] if settings.gpu_ids else []),
        *(["--threads", settings.threads] if settings.threads else []),
    ]
    process = launcher.train(words)
    try:
        return process.wait()
    finally:
        process.stop()
        process.wait()
