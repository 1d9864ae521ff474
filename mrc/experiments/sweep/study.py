"""The Optuna study, which suggests points and prunes weak trials, and the ranking of trials."""

from __future__ import annotations

import uuid
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Sequence

from mrc.experiments.sweep.plan import Plan
from mrc.experiments.sweep.space import Search
from mrc.experiments.sweep.storage import Storage
from mrc.runs.resume import differences
from mrc.settings import SettingValues
from mrc_base import __version__
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, validate_format
from mrc_base.optional import require

if TYPE_CHECKING:
    import optuna

FINISHED, STOPPED, UNFINISHED, FAILED = "finished", "stopped early", "unfinished", "failed"

FORMAT = 1

_OURS = "run-mrc"  # the user attribute under which the study and its trials hold our data
_STATES = {"COMPLETE": FINISHED, "PRUNED": STOPPED, "FAIL": FAILED}


@dataclass
class TrialRecord:
    """A trial's data in the study, from which any machine can rank and draw it."""

    place: str = ""  # where it trains, as host:folder
    curve: list[list[float]] = field(default_factory=list)  # [step, score] at each evaluation
    scores: dict[str, float] = field(default_factory=dict)  # of the run's best step
    score: float | None = None  # the sweep's metric at that step
    steps: int = 0
    planned_steps: int = 0
    too_weak: bool = False  # the pruner stopped it. The name is a stored key.
    error: str | None = None
    kept_start: bool = False  # no step beat the starting model, so the scores are that model's


@dataclass(frozen=True)
class TrialOutcome:
    number: int
    state: str
    point: SettingValues
    record: TrialRecord


def ranked(outcomes: Sequence[TrialOutcome]) -> list[TrialOutcome]:
    """Sort trials by score, finished ones first. Of equals, the earlier wins."""

    def order(outcome: TrialOutcome) -> tuple[int, bool, float, float, int]:
        group = (FINISHED, STOPPED, UNFINISHED, FAILED).index(outcome.state)
        record, score = outcome.record, outcome.record.score
        # Trials that kept their start all have its score. The one that came nearest to it leads.
        trained = max(y for _, y in record.curve) if record.kept_start else score
        return group, score is None, -(score or 0.0), -(trained or 0.0), outcome.number

    return sorted(outcomes, key=order)


def best_of(outcomes: Sequence[TrialOutcome]) -> TrialOutcome | None:
    return next((each for each in ranked(outcomes) if each.state == FINISHED), None)


def steps_saved(outcomes: Sequence[TrialOutcome]) -> tuple[int, int]:
    """Count the steps that pruning saved, and all that there would have been without it."""
    stopped = [each.record for each in outcomes if each.state == STOPPED]
    saved = sum(max(0, record.planned_steps - record.steps) for record in stopped)
    trained = sum(each.record.steps for each in outcomes if each.state in (FINISHED, STOPPED))
    return saved, saved + trained


class Trial:
    def __init__(self, study: optuna.Study, trial: optuna.Trial, plan: Plan) -> None:
        self._study, self._trial = study, trial
        self.number: int = trial.number
        self.point = {name: each.suggest(trial, name) for name, each in plan.space.items()}
        self.record = TrialRecord(**trial.user_attrs.get(_OURS, {}))

    def report(self, step: int, score: float) -> bool:
        """Record the next evaluation, and return whether to prune the trial."""
        self.record.curve.append([step, score])
        self._trial.report(score, len(self.record.curve))
        return self._trial.should_prune()

    def save(self) -> None:
        self._trial.set_user_attr(_OURS, asdict(self.record))

    def end(self, state: str) -> None:
        self.save()
        name = next(name for name, ours in _STATES.items() if ours == state)
        score = self.record.score if state == FINISHED else None
        self._study.tell(self._trial, score, require("optuna", "this sweep").trial.TrialState[name])


class Study:
    def __init__(
        self, storage: Storage, name: str, plan: Plan, search: Search, identity: JsonObject
    ) -> None:
        self.storage, self._name, self._plan, self._search = storage, name, plan, search
        self._optuna = optuna = require("optuna", "this sweep")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        pruner = optuna.pruners.NopPruner()
        if plan.halving:
            pruner = optuna.pruners.SuccessiveHalvingPruner(
                min_resource=plan.halving.grace_period,
                reduction_factor=plan.halving.reduction_factor,
            )
        # Another order of the grid would try some points twice and others never.
        seed = {"search_seed": search.seed} if search.sampler == "grid" else {}
        how = {**identity["search"], "sampler": search.sampler, **seed}
        with storage.exclusive():
            self._database = storage.open()
            self._study = optuna.create_study(
                storage=self._database,
                study_name=name,
                direction="maximize",
                sampler=search.sampler_for(plan.space, 0),
                pruner=pruner,
                load_if_exists=True,
            )
            self.id = self._check_identity({**identity, "search": how})

    def outcomes(self) -> list[TrialOutcome]:
        return [
            TrialOutcome(
                trial.number,
                _STATES.get(trial.state.name, UNFINISHED),
                trial.params,
                TrialRecord(**trial.user_attrs.get(_OURS, {})),
            )
            for trial in self._study.get_trials()
        ]

    def new_trial(self) -> Trial:
        """Start a trial. Call it inside `Storage.exclusive`, or another may take its number."""
        number = len(self._study.get_trials(deepcopy=False))
        self._study.sampler = self._search.sampler_for(self._plan.space, number)
        return Trial(self._study, self._study.ask(), self._plan)

    def unfinished_trial(self, number: int) -> Trial:
        self._study.sampler = self._search.sampler_for(self._plan.space, number)
        study_id = self._database.get_study_id_from_name(self._name)
        trial_id = self._database.get_trial_id_from_study_id_trial_number(study_id, number)
        return Trial(self._study, self._optuna.Trial(self._study, trial_id), self._plan)

    def _check_identity(self, identity: JsonObject) -> str:
        """Check that this sweep may go on in the study, and return the study's own id."""
        stored, where = self._study.user_attrs.get(_OURS), f"{self.storage}: study {self._name!r}"
        advice = "Choose another --output_dir or, with --storage, another --study_name."
        if stored is None:
            if self._study.get_trials(deepcopy=False):
                raise UserError(f"{where} was not made by run-mrc. {advice}")
            stored = {"format": FORMAT, "version": __version__, "id": uuid.uuid4().hex, **identity}
            self._study.set_user_attr(_OURS, stored)
        validate_format(stored, FORMAT, where)
        before = {**stored["settings"], **stored["search"], "inputs": stored["inputs"]}
        now = {**identity["search"], **identity["settings"]}
        lines = differences(before, now, identity["inputs"])
        if lines:
            heading = f"{where} holds a sweep with another space, other settings or other data:"
            raise UserError("\n".join([heading, *lines, advice]))
        return stored["id"]
