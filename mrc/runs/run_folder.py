"""The run folder: whose it is, what it was made with, and its seeds. Only rank 0 touches it."""

from __future__ import annotations

import hashlib
import json
import platform
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Mapping, Sequence

from models.precision import fastest_precision
from mrc import __version__
from mrc.runs.names import FORMAT, PAGE, REPORT, RESULTS, SETTINGS, seed_path, seeds_in
from mrc.runs.seed_folder import SeedFolder
from mrc.settings import Settings
from mrc.training.job import Job
from mrc_base.errors import UserError
from mrc_base.files import read_versioned, remove, remove_drafts, write_json
from mrc_base.lock import Lock
from mrc_base.log import log

_DEFAULTS = Settings().as_json()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, job: Job) -> RunFolder:
        """The folder that the user named, or one named after all that makes the run what it is."""
        settings = job.settings
        if settings.checkpoint_dir:
            return cls(Path(settings.checkpoint_dir))
        # Defaults are left out, so that a release with a new setting finds the same folder.
        chosen = dict(item for item in settings.binding().items() if item not in _DEFAULTS.items())
        identity = json.dumps([chosen, _binding_hashes(job.hashes)], sort_keys=True)
        model = "sample" if settings.sample else Path(job.model.name).resolve().name
        digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
        return cls(Path("runs", settings.task, f"{model}_{digest}"))

    def seed(self, seed: int) -> SeedFolder:
        return SeedFolder(seed_path(self.path, seed))

    def seeds(self) -> list[int]:
        return seeds_in(self.path)

    def locked(self) -> Lock:
        """Hold the folder against other runs."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            return Lock(self.path / ".lock", wait=False)
        except BlockingIOError:
            raise UserError(
                f"{self.path}: another run is using this folder. Wait, or choose --checkpoint_dir."
            ) from None
        except OSError as error:
            raise UserError(f"{self.path}: cannot be a run folder: {error.strerror}") from None

    def adopt(self, job: Job) -> Settings:
        """Check that `job` may go on here, and store its settings, with the precision chosen."""
        settings = replace(job.settings, checkpoint_dir=str(self.path))
        stored = self._stored_settings()
        self._refuse_to_erase_inputs(job, stored)
        if stored and settings.overwrite:
            self._erase(stored)
        # A run that failed before its first step binds the folder to nothing.
        resuming = any(self.seed(seed).has_work() for seed in self.seeds())
        if settings.precision == "auto":
            chosen = stored["precision"] if resuming else fastest_precision()
            settings = replace(settings, precision=chosen)
        if resuming:
            self._refuse_differences(stored, settings, job.hashes)

        remove_drafts(self.path)
        record = {
            "format": FORMAT,
            **settings.as_json(),
            "ranks": job.cluster.size,
            "versions": _versions(job),
            "inputs": job.hashes,
        }
        for name in filter(None, [SETTINGS, settings.setting_file]):
            write_json(self.path / name, record)
        return settings

    def _stored_settings(self) -> dict[str, Any]:
        if (self.path / SETTINGS).exists():
            return read_versioned(self.path / SETTINGS, FORMAT)
        in_the_way = [
            *(path for name in (RESULTS, PAGE) for path in self.path.glob(name)),
            *(path for path in self.path.glob(REPORT) if not _is_our_report(path)),
            *(self.seed(seed).path for seed in self.seeds()),
        ]
        if in_the_way:
            raise UserError(
                f"{self.path}: has {in_the_way[0].name} but no {SETTINGS}, so it is not a run "
                "folder of ours. Choose another --checkpoint_dir."
            )
        return {}

    def _refuse_differences(
        self, stored: Mapping[str, Any], settings: Settings, hashes: Mapping[str, Any]
    ) -> None:
        # A setting that is newer than the folder had its default there.
        before = {**_DEFAULTS, **stored}
        differences = [
            f"  {name}: was {json.dumps(before[name])}, now {json.dumps(value)}"
            for name, value in settings.binding().items()
            if before[name] != value
        ] + [
            f"  {name}: the content differs"
            for name, value in _binding_hashes(hashes).items()
            if stored.get("inputs", {}).get(name) != value
        ]
        if differences:
            lines = [f"{self.path} holds a run with other settings or data:", *differences]
            advice = "Choose another --checkpoint_dir, or add --overwrite to replace that run."
            raise UserError("\n".join([*lines, advice]))
        if before["micro_batch"] != settings.micro_batch:
            log.warning(
                f"--micro_batch was {before['micro_batch']} and is now {settings.micro_batch}. "
                "The batches stay the same, but dropout falls differently from here on."
            )

    def _refuse_to_erase_inputs(self, job: Job, stored: Mapping[str, Any]) -> None:
        settings = job.settings
        if settings.overwrite:
            cause = "--overwrite"
            doomed = [path for seed in self.seeds() for path in self.seed(seed).own_paths()]
            doomed += self._own_files(stored)
        else:  # a seed that trains replaces its best/ and clears its checkpoints
            cause = "training an unfinished seed"
            waiting = [self.seed(seed) for seed in settings.seed if not self.seed(seed).result()]
            doomed = [path for seed in waiting for path in seed.own_paths()]
        model = filter(None, [job.model.weights, job.model.config, job.model.vocab])
        data = map(Path, [*settings.train_file, *settings.dev_file, *settings.test_file])
        for paths, use in [(model, "starts from"), (data, "reads")]:
            for path in paths:
                if _goes_with(path, doomed):
                    raise UserError(
                        f"{cause} would remove {path}, which this run {use}. "
                        "Move it, or choose another --checkpoint_dir."
                    )

    def _erase(self, stored: Mapping[str, Any]) -> None:
        for seed in self.seeds():
            self.seed(seed).erase()
        for path in self._own_files(stored):
            remove(path)

    def _own_files(self, stored: Mapping[str, Any]) -> list[Path]:
        # The log goes on: it may be a file that the user began.
        names = filter(None, [RESULTS, REPORT, PAGE, stored.get("setting_file")])
        paths = (self.path / name for name in names)
        return [p for p in paths if p.is_file() and self.path.resolve() in p.resolve().parents]


def _goes_with(path: Path, removed: Sequence[Path]) -> bool:
    """Whether the file, or a folder or link on the way to it, is among `removed`."""
    places = {each.parent.resolve() / each.name for each in removed}
    steps = (step for way in (path.absolute(), path.resolve()) for step in (way, *way.parents))
    return any(step.parent.resolve() / step.name in places for step in steps)


def _is_our_report(path: Path) -> bool:
    """`preprocess` may have written to the same folder."""
    try:
        return "task" in read_versioned(path, FORMAT)
    except UserError:
        return False


def _binding_hashes(hashes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in hashes.items() if name != "test_file"}


def _versions(job: Job) -> dict[str, str]:
    packages = ["tensorflow", "numpy", "tokenizers", *(["horovod"] if job.cluster.hvd else [])]
    versions = {name: import_module(name).__version__ for name in packages}
    return {"run-mrc": __version__, "python": platform.python_version(), **versions}
