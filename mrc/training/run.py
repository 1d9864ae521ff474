"""A whole run: take the folder, train each seed that is not finished, and sum up."""

from __future__ import annotations

import platform
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from typing import Any

from models.precision import fastest_precision
from mrc_base import __version__
from mrc.runs.adoption import RunIdentity, adopt, folder_for
from mrc.runs.names import LOG, RESULTS
from mrc.runs.results import summarise, test_data_of
from mrc.runs.run_folder import RunFolder
from mrc.runs.seed_folder import SeedFolder
from mrc.runs.warnings import keeping_warnings
from mrc.settings import Settings
from mrc.training.folds import cross_validate
from mrc.training.job import Job
from mrc.training.prediction import answer_test_questions
from mrc.training.seed import train_seed
from mrc.training.teaching.lessons import taught
from mrc_base.files import write_json
from mrc_base.log import also_logging_to, log


def train(job: Job) -> RunFolder:
    """Its results.json then holds every finished seed of the folder, asked for or not."""
    cluster, folder = job.cluster, folder_for(_identity(job))
    with ExitStack() as held:
        job = replace(job, settings=cluster.from_chief(lambda: _take(folder, job, held)))
        results = cluster.from_chief(lambda: _finished_seeds(folder))
        waiting = [seed for seed in job.settings.seed if seed not in results]
        if not waiting:
            log.info("Every seed is finished already; --overwrite would train them again")
        for seed in list(results):
            results[seed] = _with_test(job, folder.seed(seed), results[seed])
        step, train_one = job.settings.resume_step, cross_validate if job.folds else train_seed
        job = taught(job) if waiting and not job.folds else job  # each fold has its own lessons
        # --resume_step is about the seed that was under way, so that one goes first.
        for seed in cluster.from_chief(lambda: _under_way_first(folder, waiting)):
            results[seed] = train_one(job, seed, folder.seed(seed), step)
            results[seed] = _with_test(job, folder.seed(seed), results[seed])
            if cluster.is_chief and not job.settings.save_best:
                folder.seed(seed).remove_models()
            _sum_up(job, folder, results)
            step = None
        _sum_up(job, folder, results)
    return folder


def _take(folder: RunFolder, job: Job, held: ExitStack) -> Settings:
    held.enter_context(folder.locked())
    notes = {"ranks": job.cluster.size, "versions": _versions(job)}
    if job.model.revision:
        notes["model_revision"] = job.model.revision
    settings = adopt(folder, _identity(job), fastest_precision, notes, job.data_report)
    held.enter_context(
        also_logging_to({folder.path / (settings.log_file or LOG), folder.path / LOG})
    )
    held.enter_context(keeping_warnings(folder.path))
    cluster = job.cluster
    device = f"{cluster.threads} CPU thread(s)" if cluster.gpu is None else "one GPU"
    log.info(
        f"Training in {settings.precision} on {cluster.size} rank(s) with {device} each; "
        f"batches of {settings.n_batch} in micro-batches of {settings.micro_batch}\n"
        f"Run folder: {folder.path}"
    )
    return settings


def _identity(job: Job) -> RunIdentity:
    return RunIdentity(job.settings, job.model, job.hashes)


def _versions(job: Job) -> dict[str, str]:
    packages = ["tensorflow", "numpy", "tokenizers", *(["horovod"] if job.cluster.hvd else [])]
    versions = {name: import_module(name).__version__ for name in packages}
    return {"run-mrc": __version__, "python": platform.python_version(), **versions}


def _finished_seeds(folder: RunFolder) -> dict[int, dict[str, Any]]:
    finished = folder.finished()
    for seed in finished:
        folder.seed(seed).tidy()  # a kill may have come between the result and this
    return finished


def _under_way_first(folder: RunFolder, seeds: list[int]) -> list[int]:
    def has_checkpoints(seed: int) -> bool:
        return any(each.checkpoints.steps() for each in folder.seed(seed).trainings())

    return sorted(seeds, key=has_checkpoints, reverse=True)


def _with_test(job: Job, folder: SeedFolder, result: dict[str, Any]) -> dict[str, Any]:
    """`result` with the test files answered, unless these very examples have been."""
    hashes, limit = job.hashes["test_file"], job.settings.max_test_examples
    asked = {"test_sha256": hashes, **({"max_test_examples": limit} if limit else {})}
    if not hashes or test_data_of(result) == asked:
        return result
    result = {key: result[key] for key in result if key not in ("test", *test_data_of(result))}
    if not job.cluster.from_chief(folder.best.exists):
        log.warning(f"{folder.best} is not there, so this seed cannot answer --test_file")
        return result
    scores = answer_test_questions(job, folder, result["tuned"])
    result.update({"test": scores} if scores else {}, **asked)
    if job.cluster.is_chief:
        folder.finish(result)
    return result


def _sum_up(job: Job, folder: RunFolder, results: dict[int, dict[str, Any]]) -> None:
    asked = [seed for seed in job.settings.seed if seed in results]
    ordered = [results[seed] for seed in [*sorted(results.keys() - set(asked)), *asked]]
    summary = summarise(job.settings, job.task.metrics, ordered)
    job.cluster.from_chief(lambda: write_json(folder.path / RESULTS, summary))
