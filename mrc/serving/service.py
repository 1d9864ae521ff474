"""Answer a request's inputs and parameters, in any thread. This knows no HTTP."""

from __future__ import annotations

from functools import partial
from typing import Callable, Sequence

from pydantic import TypeAdapter

from mrc.inference.model import Ensemble, Model
from mrc.inference.replies import reworded
from mrc.serving.batcher import Batcher
from mrc.serving.contracts import Contract, Fields
from mrc.serving.limits import Refusal
from mrc.tasks.base import Example, Result
from mrc_base.errors import UserError
from mrc_base.log import held_warnings
from preprocess.windows.shape import NoRoom


class Service:
    """Turns a request's inputs and parameters into its reply, with a loaded ensemble."""

    def __init__(
        self,
        contract: Contract,
        ensemble: Ensemble,
        max_windows: int,
        count_batch: Callable[[int], None],
    ) -> None:
        self.contract, self._models, self._max_windows = contract, ensemble.models, max_windows
        self._batchers = [Batcher(model, count_batch) for model in ensemble.models]

    def answer(self, inputs: object, parameters: Fields) -> tuple[object, list[str]]:
        """Return the reply's JSON, and the warnings that `predict` would have logged."""
        self._check_windows(self.contract.fewest_windows(inputs))
        with held_warnings() as warnings:
            try:
                models = [self._with_parameters(model, parameters) for model in self._models]
                answer = self.contract.answer(inputs, parameters, partial(self._run, models))
            except UserError as error:
                raise Refusal(400, self._reworded(str(error))) from error
        return answer, [self._reworded(warning) for warning in dict.fromkeys(warnings)]

    def warm_up(self) -> None:
        """Answer the contract's example, so that no client waits for the slow first batch."""
        inputs = TypeAdapter(self.contract.Inputs).validate_python(self.contract.example)
        try:
            self.answer(inputs, self.contract.Parameters())
        except Refusal as refusal:  # the limits may be too tight for the example alone
            if isinstance(refusal.__cause__, NoRoom):
                raise refusal.__cause__ from None
        except RuntimeError as error:  # the batcher's, for a model that can serve nobody
            raise UserError(str(error)) from None

    def _with_parameters(self, model: Model, parameters: Fields) -> Model:
        return model.with_settings(self.contract.overrides(parameters, model.settings))

    def _run(self, models: Sequence[Model], examples: Sequence[Example]) -> list[Result]:
        """Do as `Ensemble.run` does, in batches that other requests share."""
        results = []
        for model, batcher in zip(models, self._batchers):
            features = model.featurize(examples)
            self._check_windows(len(features))
            results.append(model.result(features, batcher.outputs_of(features)))
        return results

    def _check_windows(self, count: int) -> None:
        if count > self._max_windows:
            raise Refusal(
                413,
                f"the text needs {count:,} windows, and the server's --max_windows is "
                f"{self._max_windows:,}. Send less text at once.",
            )

    def _reworded(self, message: str) -> str:
        return reworded(message, self.contract.settings)
