"""What a sweep searches and how, checked before any trial starts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Mapping, NamedTuple

from mrc import pretrained, resolve
from mrc.experiments.sweep.space import Space
from mrc.plugins.loading import source_hashes
from mrc.registry import load_task, task_for
from mrc.settings import OF_MACHINE, Settings, SettingValues, layered
from mrc.settings.parsing import parse_settings
from mrc.tasks.protocols import formats_of
from mrc.tasks.splits import files_of
from mrc.training.callbacks.trackers import require_trackers
from mrc.training.distillation import open_teachers, teacher_fingerprint
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, sha256_of
from mrc_base.log import log

_NOT_PASSED_ON = ("checkpoint_dir", *OF_MACHINE)


class Halving(NamedTuple):
    grace_period: int  # in evaluations, since steps differ with the batch size
    reduction_factor: int


@dataclass(frozen=True)
class Plan:
    given: SettingValues  # the settings that the user fixed
    settings: Settings  # those of one point of the space, with every default filled in
    space: Space
    metric: str  # one of the task's, or several joined by "+"
    halving: Halving | None

    @property
    def metrics(self) -> tuple[str, ...]:
        return load_task(self.settings.task).metrics

    def score(self, scores: Mapping[str, float]) -> float:
        return sum(scores[name] for name in self.metric.split("+"))

    def settings_at(self, point: SettingValues) -> SettingValues:
        """Return what `train --config` needs to train `point` over all seeds."""
        fixed = {name: value for name, value in self.given.items() if name not in _NOT_PASSED_ON}
        fixed.update(seed=self.settings.seed, defaults=self.settings.defaults)
        return {"task": self.settings.task, **layered(fixed, point)}

    def trial_settings(self, point: SettingValues) -> SettingValues:
        """Return a trial's settings: it trains one seed, and never sees the test data."""
        return {**self.settings_at({"seed": self.settings.seed[0], **point}), "test_file": None}

    def identity(self) -> JsonObject:
        """Return all that must stay the same for the trials of a study to be comparable."""
        fixed = {**self.settings.binding(), "seed": self.settings.seed[0]}
        return {
            "settings": {name: value for name, value in fixed.items() if name not in self.space},
            "search": {
                "space": "; ".join(f"{name}={each}" for name, each in self.space.items()),
                "metric": self.metric,
                "pruner": "asha" if self.halving else "none",
                **(self.halving._asdict() if self.halving else {}),
            },
            "inputs": self._hashes(),
        }

    def _hashes(self) -> dict[str, list[str]]:
        hashes, fingerprint = {}, formats_of(load_task(self.settings.task)).fingerprint
        for name in ("train_file", "dev_file", *["unlabelled_file"] * bool(self.settings.teacher)):
            files = self.space[name].values if name in self.space else getattr(self.settings, name)
            hashes[name] = list(map(fingerprint, files))
        if self.settings.teacher:
            teachers = open_teachers(self.settings, task_for(self.settings))
            hashes["teacher"] = [teacher_fingerprint(x, x.weights_fingerprint()) for x in teachers]
        model = pretrained.find_model_files(self.settings, weights=True)
        vocabulary = pretrained.open_tokenizer(self.settings, model).identity
        parts = [sha256_of(model.config), vocabulary, model.weights_fingerprint()]
        return {**hashes, "model": parts, **self._source_hashes()}

    def _source_hashes(self) -> dict[str, list[str]]:
        """Hash the user's code, with every loss and callback that a trial may draw."""
        hashes = source_hashes(self.settings)
        for name in sorted(self.space.keys() & {"loss", "callbacks"}):
            points = (parse_settings({name: value}) for value in self.space[name].values)
            drawn = [replace(self.settings, **point) for point in points]
            for settings in drawn:
                resolve.require_registered(settings)
            key = f"{name} source"
            hashes[key] = [each for settings in drawn for each in source_hashes(settings)[key]]
        return hashes


def make_plan(
    task: str, given: SettingValues, space: Space, metric: str | None, halving: Halving | None
) -> Plan:
    for name in ("overwrite", "resume_step"):
        if given.get(name):
            raise UserError(
                f"--{name} is not for sweeps. To start afresh, choose a new --output_dir."
            )
    for name in sorted(given.keys() & space.keys()):
        log.warning(f"{name} is searched, so its fixed value is not used")
    given = {name: value for name, value in given.items() if name not in space}

    settings = _at_a_corner(task, given, space)
    require_trackers(settings.tracker)  # or every trial would fail, and none is tried again
    if not files_of(settings, "dev"):
        raise UserError("a sweep needs a --dev_file, --dev_share or --folds to score its trials")
    if "train_epochs" in space and given.get("max_steps", settings.max_steps) is not None:
        raise UserError("train_epochs is searched, but --max_steps would override it")
    return Plan(given, settings, space, _checked_metric(task, metric), halving)


def _at_a_corner(task: str, given: SettingValues, space: Space) -> Settings:
    """Resolve at one end of the space, or else at the other: some points may be invalid."""

    def resolved(end: int) -> Settings:
        point = parse_settings({name: each.values[end] for name, each in space.items()})
        settings = resolve.with_defaults(task, layered(given, point), to_train=True)
        resolve.require_data(settings)
        return settings

    try:
        return resolved(0)
    except UserError:
        return resolved(-1)


def _checked_metric(task: str, metric: str | None) -> str:
    known = load_task(task).metrics
    asked = metric.lower().split("+") if metric else known
    if not set(asked) <= set(known):
        raise UserError(f"--metric: {task} has {', '.join(known)}, not {metric!r}")
    return "+".join(name for name in known if name in asked)
