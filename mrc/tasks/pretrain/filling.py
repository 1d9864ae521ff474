"""Fill in each [MASK] of a text. Models vote on tokens, so their vocabularies may differ."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.pretraining.blanks import MASK, Blanked, BlankWindows
from tokenizations.tokenizer import Tokenizer

_JOINS = "##"  # before a token that continues a word, however its own vocabulary shows that


class Filling(NamedTuple):
    example: Blanked
    masks: list[dict[str, float]]  # each one's likeliest tokens, with their probabilities


def decode(
    store: BlankWindows,
    outputs: Sequence[np.ndarray],
    n_best: int,
    targets: Sequence[str] | None = None,
) -> list[Filling]:
    """With `targets`, only the first token of each is listed."""
    wanted = sorted({_first_id(store.tokenizer, target) for target in targets or ()})
    fillings = [Filling(example, []) for example in store.examples]
    known = len(store.tokenizer.vocabulary)  # a model may have more embeddings than tokens
    for example, masks, output in zip(store.example_index, store.mask_positions, outputs):
        for logits in output[: len(masks)].astype(np.float64):
            weights = np.exp(logits - logits.max())
            best = np.argpartition(-weights[:known], min(n_best, known) - 1)[:n_best]
            best = np.array(wanted) if wanted else best
            tokens = [spelled(store.tokenizer, index) for index in best.tolist()]
            chances = (weights[best] / weights.sum()).tolist()
            listed = dict.fromkeys(tokens, 0.0)
            for token, chance in zip(tokens, chances):  # bytes of characters are spelled alike
                listed[token] += chance
            fillings[example].masks.append(listed)
    return fillings


def vote(decoded: Sequence[Sequence[Filling]], n_best: int) -> dict[str, Any]:
    predictions, nbest = {}, {}
    for fillings in zip(*decoded):
        key, text, _ = fillings[0].example
        nbest[key] = [_ranked(votes)[:n_best] for votes in zip(*(each.masks for each in fillings))]
        predictions[key] = filled(text, [listed[0]["token"] for listed in nbest[key]])
    return {"predictions.json": predictions, "nbest.json": nbest}


def filled(text: str, tokens: Sequence[str]) -> str:
    """A token that continues a word joins it."""
    result, *rests = text.split(MASK)
    for token, rest in zip(tokens, rests):
        joins = token.startswith(_JOINS)
        result = (result.rstrip() + token[len(_JOINS) :] if joins else result + token) + rest
    return result


def spelled(tokenizer: Tokenizer, index: int) -> str:
    joins = tokenizer.template.continues_word(tokenizer.vocabulary[index])
    return _JOINS * joins + tokenizer.text_of(index)


def _first_id(tokenizer: Tokenizer, target: str) -> int:
    known = tokenizer.token_ids.get(target)
    ids = tokenizer.ids_of(target) if known is None else [known]
    if not ids:
        raise UserError(f"the target {target!r} has no token")
    return ids[0]


def _ranked(votes: Sequence[dict[str, float]]) -> list[dict[str, Any]]:
    """By mean probability, which is 0 where a model omits a token."""
    tokens = sorted({token for each in votes for token in each})
    means = {token: sum(each.get(token, 0) for each in votes) / len(votes) for token in tokens}
    ranked = sorted(tokens, key=lambda token: -means[token])
    return [{"token": token, "probability": round(means[token], 6)} for token in ranked]
