"""fill-mask"""

from __future__ import annotations

from functools import cached_property
from typing import Any, ClassVar, List, Sequence, Union

from pydantic import BaseModel, Field

from mrc.serving.contracts.contract import MOST_LISTED, Contract, Fields, Texts, TopK
from mrc.serving.limits import Refusal
from mrc.tasks.pretrain import filling
from mrc.tasks.task import Voter
from mrc_base.errors import UserError
from preprocess.pretraining.blanks import MASK, Blanked
from preprocess.pretraining.store import mask_id

MOST_MASKS = 20  # each has a logit for every token there is, and its own copies of the text
_LONGEST_REPLY = 5_000_000


class FillParameters(Fields):
    top_k: TopK | None = None
    targets: Texts | None = Field(
        None, max_length=MOST_LISTED, description="Rank only the first token of each of these"
    )


class Filled(BaseModel):
    sequence: str
    score: float
    token: int | None = Field(description="Its id in the first model, if that has it")
    token_str: str


class FillContract(Contract):
    name = "fill-mask"
    Inputs, Parameters, Reply = str, FillParameters, Union[List[Filled], List[List[Filled]]]
    example = f"Paris is in {MASK}."
    settings: ClassVar = {"top_k": "n_best"}

    def answer(self, inputs: str, parameters: FillParameters, voters: Sequence[Voter]) -> Any:
        tokenizer = self.model.tokenizer
        text = inputs.replace(tokenizer.vocabulary[mask_id(tokenizer)], MASK)
        masks = text.count(MASK)
        if not masks:
            raise UserError(f"inputs: the text has no {MASK} to fill in")
        if masks > MOST_MASKS:
            raise Refusal(413, f"the text has {masks:,} masks, and the limit is {MOST_MASKS}")
        n_best, decoded = voters[0].settings.n_best, []
        if len(text) * masks * n_best > _LONGEST_REPLY:
            raise Refusal(
                413,
                f"each guess repeats the text, so the reply would pass {_LONGEST_REPLY:,} "
                "characters. Send less text, or lower top_k.",
            )
        for voter in voters:
            store, outputs = voter.read([Blanked("", text)])
            decoded.append(filling.decode(store, outputs["logits"], n_best, parameters.targets))
        lists = [
            [self._described(each, text, place, masks) for each in listed]
            for place, listed in enumerate(filling.vote(decoded, n_best)["nbest.json"][""])
        ]
        return lists if masks > 1 else lists[0]

    def _described(self, guess: Any, text: str, place: int, masks: int) -> dict[str, Any]:
        tokens = [guess["token"] if each == place else MASK for each in range(masks)]
        return {
            "sequence": filling.filled(text, tokens),
            "score": guess["probability"],
            "token": self._ids.get(guess["token"]),
            "token_str": guess["token"],
        }

    @cached_property
    def _ids(self) -> dict[str, int]:
        tokenizer = self.model.tokenizer
        return {filling.spelled(tokenizer, n): n for n in range(len(tokenizer.vocabulary))}


CONTRACT = FillContract
