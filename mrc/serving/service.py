"""From a request's inputs and parameters to its answer, in any thread. It knows no HTTP."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Sequence

from pydantic import TypeAdapter

from mrc.inference.loaded import LoadedModel, Read
from mrc.inference.trained import TrainedModel
from mrc.serving.batcher import Batcher
from mrc.serving.contracts.contract import Contract
from mrc.serving.limits import Refusal
from mrc.settings import Settings, layered
from mrc.tasks.task import Voter
from mrc_base.errors import UserError
from mrc_base.log import held_warnings


class Service:
    def __init__(
        self,
        contract: Contract,
        models: Sequence[LoadedModel],
        max_windows: int,
        count_batch: Callable[[int], None],
    ) -> None:
        self.contract, self._max_windows = contract, max_windows
        self._batchers = [(loaded.model, Batcher(loaded, count_batch)) for loaded in models]

    def answer(self, inputs: Any, parameters: Any) -> tuple[Any, list[str]]:
        """The reply's JSON, and the warnings that `predict` would have logged."""
        self._check_windows(self.contract.fewest_windows(inputs))
        with held_warnings() as warnings:
            try:
                voters = [self._voter(*each, parameters) for each in self._batchers]
                answer = self.contract.answer(inputs, parameters, voters)
            except UserError as error:
                raise Refusal(400, self._reworded(str(error))) from None
        return answer, [self._reworded(warning) for warning in dict.fromkeys(warnings)]

    def warm_up(self) -> None:
        """A network's first batch is slow, and no client should pay for that."""
        inputs = TypeAdapter(self.contract.Inputs).validate_python(self.contract.example)
        try:
            with suppress(Refusal):  # the limits may be too tight for the example
                self.answer(inputs, self.contract.Parameters())
        except RuntimeError as error:  # the batcher's, for a model that can serve nobody
            raise UserError(str(error)) from None

    def _voter(self, model: TrainedModel, batcher: Batcher, parameters: Any) -> Voter:
        changes = self.contract.changes(parameters, model.settings)
        settings = Settings(**layered(vars(model.settings), changes)) if changes else model.settings
        return Voter(
            model.task, settings, model.tuned, partial(self._read, model, batcher, settings)
        )

    def _read(
        self, model: TrainedModel, batcher: Batcher, settings: Settings, examples: Sequence[Any]
    ) -> Read:
        store = model.task.data.windows_of(examples, model.tokenizer, settings)
        self._check_windows(len(store))
        return store, batcher.outputs_of(store)

    def _check_windows(self, count: int) -> None:
        if count > self._max_windows:
            raise Refusal(
                413,
                f"the text needs {count:,} windows, and the server's --max_windows is "
                f"{self._max_windows:,}. Send less text at once.",
            )

    def _reworded(self, message: str) -> str:
        """Messages speak of flags, and a client knows them as parameters."""
        names = {setting: name for name, setting in self.contract.settings.items()}
        return re.sub(r"--(\w+)", lambda flag: names.get(flag[1], flag[0]), message)
