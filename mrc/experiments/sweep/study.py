"""The Optuna study: it hands out points, hears scores and says which trials are too weak."""

from __future__ import annotations

import uuid
from dataclasses import asdict
from typing import Any, Mapping

from mrc.experiments.sweep.outcome import (
    FAILED,
    FINISHED,
    STOPPED,
    UNFINISHED,
    TrialOutcome,
    TrialRecord,
)
from mrc.experiments.sweep.plan import Plan
from mrc.experiments.sweep.samplers import Search
from mrc.experiments.sweep.storage import Storage
from mrc.runs.adoption import differences
from mrc_base.errors import UserError
from mrc_base.files import of_known_format
from mrc_base.optional import require

FORMAT = 1

_OURS = "run-mrc"  # the user attribute under which the study and its trials hold our data
_STATES = {"COMPLETE": FINISHED, "PRUNED": STOPPED, "FAIL": FAILED}


class Trial:
    def __init__(self, study: Any, trial: Any, plan: Plan) -> None:
        self._study, self._trial = study, trial
        self.number: int = trial.number
        self.point = {name: each.suggest(trial, name) for name, each in plan.space.items()}
        self.record = TrialRecord(**trial.user_attrs.get(_OURS, {}))

    def report(self, step: int, score: float) -> bool:
        """Note the next evaluation, and return whether the trial is too weak to go on."""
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
        self, storage: Storage, name: str, plan: Plan, search: Search, identity: Mapping[str, Any]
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
        with storage.alone():
            self._database = storage.open()
            self._study = optuna.create_study(
                storage=self._database,
                study_name=name,
                direction="maximize",
                sampler=search.sampler_for(plan.space, 0),
                pruner=pruner,
                load_if_exists=True,
            )
            self.id = self._adopt({**identity, "search": how})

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
        """Call this `alone` on the storage, so that the trial gets the number we expect."""
        number = len(self._study.get_trials(deepcopy=False))
        self._study.sampler = self._search.sampler_for(self._plan.space, number)
        return Trial(self._study, self._study.ask(), self._plan)

    def unfinished_trial(self, number: int) -> Trial:
        self._study.sampler = self._search.sampler_for(self._plan.space, number)
        study_id = self._database.get_study_id_from_name(self._name)
        trial_id = self._database.get_trial_id_from_study_id_trial_number(study_id, number)
        return Trial(self._study, self._optuna.Trial(self._study, trial_id), self._plan)

    def _adopt(self, identity: Mapping[str, Any]) -> str:
        """Check that this sweep may go on in the study, and return the study's own id."""
        stored, where = self._study.user_attrs.get(_OURS), f"{self.storage}: study {self._name!r}"
        advice = "Choose another --output_dir or, with --storage, another --study_name."
        if stored is None:
            if self._study.get_trials(deepcopy=False):
                raise UserError(f"{where} was not made by run-mrc. {advice}")
            stored = {"format": FORMAT, "id": uuid.uuid4().hex, **identity}
            self._study.set_user_attr(_OURS, stored)
        of_known_format(stored, FORMAT, where)
        before = {**stored["settings"], **stored["search"], "inputs": stored["inputs"]}
        now = {**identity["search"], **identity["settings"]}
        lines = differences(before, now, identity["inputs"])
        if lines:
            heading = f"{where} holds a sweep with another space, other settings or other data:"
            raise UserError("\n".join([heading, *lines, advice]))
        return stored["id"]
