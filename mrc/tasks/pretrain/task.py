"""The pre-training task. A run scores held-out masks, and `predict` fills in the user's own."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from evaluate.tally import Tally
from mrc.settings import Settings
from mrc.tasks.pretrain import filling
from mrc.tasks.pretrain.data import PretrainData
from mrc.tasks.pretrain.guesses import Guesses, guesses_in, masked_ids, read_guesses, tally_guesses
from mrc.tasks.pretrain.review import review
from mrc.tasks.pretrain.sample import write_sample
from mrc.tasks.review import Review
from mrc.tasks.base import BY_WINDOW, POSITIONS, Outputs, Signature
from mrc.tasks.task import Evaluation, Task, Tuned, Voter
from mrc_base.errors import UserError
from preprocess.pretraining.blanks import MASK, Blanked, BlankWindows
from preprocess.pretraining.masked import MaskedWindows

if TYPE_CHECKING:
    from models.heads.network import Network


class PretrainTask(Task):
    architecture = "ForPreTraining"
    metrics = ("mlm_accuracy",)
    also_logged = ("masked_loss", "nsp_accuracy")
    noun = "text"
    examples_depend_on = (
        "dev_file",  # in its order, since a window's number seeds its masks
        "vocabulary",
        "do_lower_case",
        "to_simplified",
        "max_seq_length",
        "max_predictions_per_seq",
    )
    data = PretrainData()
    signature = Signature(
        outputs={"logits": (*POSITIONS, "vocabulary")},
        labels={
            "masked_lm_ids": POSITIONS,
            "masked_rows": ("masks",),
            "next_sentence_labels": BY_WINDOW,
        },
        more_inputs={"masked_lm_positions": POSITIONS},
    )
    write_sample = staticmethod(write_sample)

    @property
    def network(self) -> Network:
        from models.heads.pretraining import PretrainingNetwork

        return PretrainingNetwork()

    def decode(
        self, store: BlankWindows, outputs: Outputs, settings: Settings
    ) -> list[filling.Filling]:
        return filling.decode(store, outputs["logits"], settings.n_best)

    def vote(self, decoded: Sequence[Any], tuned: Sequence[Tuned], n_best: int) -> dict[str, Any]:
        return filling.vote(decoded, n_best)

    def best_of(self, listed: list[Any], top_k: int | None) -> list[Any]:
        return [of_mask[:top_k] for of_mask in listed]

    def answer_typed(self, typed: Mapping[str, Any], voters: Sequence[Voter]) -> dict[str, Any]:
        text, *more = typed["text"]
        if more or MASK not in text:
            raise UserError(f'--text takes one text, in quotes, such as "Paris is in {MASK}."')
        decoded = [voter.decode([Blanked("", text)]) for voter in voters]
        files = filling.vote(decoded, voters[0].settings.n_best)
        return {"text": files["predictions.json"][""], "nbest": files["nbest.json"][""]}

    # Masks depend on the vocabulary, so a run's predictions are their own labelled examples.

    def answered(
        self, files: Sequence[str], path: Path, settings: Settings
    ) -> tuple[Sequence[Guesses], Mapping[str, Any]]:
        return read_guesses(path, files), {}

    def tally(self, labelled: Sequence[Guesses], predictions: Mapping[str, Any]) -> Tally:
        return tally_guesses(labelled)

    def review(
        self, files: Sequence[str], seed_folder: Path, settings: Settings, limit: int | None
    ) -> Review:
        return review(read_guesses(seed_folder / "predictions.json", files))

    def baselines(self, store: MaskedWindows) -> dict[str, dict[str, Any]]:
        counts = masked_ids(store).values()
        accuracy = 100 * max(counts, default=0) / max(sum(counts), 1)
        return {"the commonest token": {"mlm_accuracy": accuracy}}

    def evaluate(
        self,
        store: MaskedWindows,
        outputs: Outputs,
        settings: Settings,
        tuned: Tuned | None = None,
        cross_fit: bool = True,
    ) -> Evaluation:
        found = guesses_in(store, outputs)
        predictions = {key: each._asdict() for key, each in zip(store.ids(), found)}
        return Evaluation(tally_guesses(found).scores(), {}, {"predictions.json": predictions})

    def score_file(self, path: Path, settings: Settings) -> dict[str, Any]:
        return tally_guesses(read_guesses(path, settings.dev_file)).scores()


FAMILY = PretrainTask
