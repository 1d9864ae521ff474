"""Fill in each [MASK] of a text. Models vote on tokens, so their vocabularies may differ."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.pretraining.blanks import MASK, Blanked, BlankWindows
from tokenizations.tokenizer import Tokenizer

_JOINS = "##"  # before a token that continues a word, however its own vocabulary shows that
_CANDIDATES = 20  # the tokens that a model votes for, however many are listed


class Filling(NamedTuple):
    example: Blanked
    masks: list[dict[str, float]]  # each one's likeliest tokens, with their probabilities
    rest: list[dict[str, float]]  # the next likeliest, where more are to be listed


def decode(
    store: BlankWindows,
    outputs: Sequence[np.ndarray],
    n_best: int,
    targets: Sequence[str] | None = None,
) -> list[Filling]:
    """With `targets`, only the first token of each is listed."""
    wanted = sorted({_first_id(store.tokenizer, target) for target in targets or ()})
    fillings = [Filling(example, [], []) for example in store.examples]
    known = len(store.tokenizer.vocabulary)  # a model may have more embeddings than tokens
    count = min(max(n_best, _CANDIDATES), known)
    for example, masks, output in zip(store.example_index, store.mask_positions, outputs):
        for logits in output[: len(masks)].astype(np.float64):
            weights = np.exp(logits - logits.max())
            chances = weights / weights.sum()
            likeliest = np.argpartition(-chances[:known], count - 1)[:count]
            best = likeliest[np.lexsort((likeliest, -chances[likeliest]))].tolist()
            candidates, rest = (wanted, []) if wanted else (best[:_CANDIDATES], best[_CANDIDATES:])
            fillings[example].masks.append(_by_token(store.tokenizer, candidates, chances))
            fillings[example].rest.append(_by_token(store.tokenizer, rest, chances))
    return fillings


def _by_token(tokenizer: Tokenizer, ids: Sequence[int], chances: np.ndarray) -> dict[str, float]:
    listed: dict[str, float] = {}
    for index in ids:
        token = spelled(tokenizer, index)  # bytes of characters are spelled alike
        listed[token] = listed.get(token, 0.0) + float(chances[index])
    return listed


def vote(decoded: Sequence[Sequence[Filling]], n_best: int) -> dict[str, Any]:
    predictions, nbest = {}, {}
    for fillings in zip(*decoded):
        key, text, _ = fillings[0].example
        votes, rests = zip(*(each.masks for each in fillings)), zip(*(x.rest for x in fillings))
        nbest[key] = [_ranked(*of_mask)[:n_best] for of_mask in zip(votes, rests)]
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


def _ranked(
    votes: Sequence[dict[str, float]], rests: Sequence[dict[str, float]]
) -> list[dict[str, Any]]:
    """By mean probability, which is 0 where a token is not among a model's candidates.

    Other tokens follow: with a lone model's own probability, and in an ensemble with 0.
    """
    tokens = sorted({token for each in votes for token in each})
    means = {token: sum(each.get(token, 0) for each in votes) / len(votes) for token in tokens}
    ranked = {token: means[token] for token in sorted(tokens, key=lambda token: -means[token])}
    for token, chance in sorted((x for each in rests for x in each.items()), key=lambda x: -x[1]):
        ranked.setdefault(token, chance if len(rests) == 1 else 0.0)
    return [{"token": token, "probability": round(ranked[token], 6)} for token in ranked]
