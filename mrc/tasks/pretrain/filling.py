"""Fill in each [MASK] of a text. Ensembles average by token, so vocabularies may differ."""

from __future__ import annotations

from typing import NamedTuple, Sequence, cast

import numpy as np

from mrc.tasks.base import Predictions, Result
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from preprocess.pretraining.blanks import MASK, FillMaskWindows, MaskedText
from tokenizations.tokenizer import Tokenizer

_JOINS = "##"  # before a token that continues a word, however its own vocabulary shows that
_CANDIDATES = 20  # the tokens that count in an average, however many are listed


class Filling(NamedTuple):
    example: MaskedText
    masks: list[dict[str, float]]  # each one's likeliest tokens, with their probabilities
    rest: list[dict[str, float]]  # the next likeliest, where more are to be listed


def decode(result: Result, targets: Sequence[str] | None = None) -> list[Filling]:
    """Rank one model's tokens for each mask. With `targets`, only the first token of each."""
    store, n_best = cast(FillMaskWindows, result.features), result.settings.n_best
    outputs = result.outputs["logits"]
    wanted = sorted({_first_id(store.tokenizer, target) for target in targets or ()})
    fillings = [Filling(example, [], []) for example in store.examples]
    known = len(store.tokenizer.vocabulary)  # a model may have more embeddings than tokens
    count = min(max(n_best, _CANDIDATES), known)
    for example, masks, output in zip(store.example_index, store.mask_positions, outputs):
        for logits in output[: len(masks)].astype(np.float64):
            weights = np.exp(logits - logits.max())
            shares = weights / weights.sum()
            likeliest = np.argpartition(-shares[:known], count - 1)[:count]
            best = likeliest[np.lexsort((likeliest, -shares[likeliest]))].tolist()
            candidates, rest = (wanted, []) if wanted else (best[:_CANDIDATES], best[_CANDIDATES:])
            fillings[example].masks.append(_by_token(store.tokenizer, candidates, shares))
            fillings[example].rest.append(_by_token(store.tokenizer, rest, shares))
    return fillings


def _by_token(tokenizer: Tokenizer, ids: Sequence[int], shares: np.ndarray) -> dict[str, float]:
    listed: dict[str, float] = {}
    for index in ids:
        token = spelled(tokenizer, index)  # bytes of characters are spelled alike
        listed[token] = listed.get(token, 0.0) + float(shares[index])
    return listed


def average(decoded: Sequence[Sequence[Filling]], n_best: int) -> Predictions[str]:
    """Fill each mask with the token that has the highest mean probability over the models."""
    predictions, nbest = {}, {}
    for fillings in zip(*decoded):
        key, text, _ = fillings[0].example
        candidates, rests = (
            zip(*(each.masks for each in fillings)),
            zip(*(x.rest for x in fillings)),
        )
        nbest[key] = [_ranked(*of_mask)[:n_best] for of_mask in zip(candidates, rests)]
        predictions[key] = filled(text, [listed[0]["token"] for listed in nbest[key]])
    return Predictions(predictions, nbest)


def filled(text: str, tokens: Sequence[str]) -> str:
    """Put the tokens in place of the masks. One that continues a word joins it."""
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
    candidates: Sequence[dict[str, float]], rests: Sequence[dict[str, float]]
) -> list[JsonObject]:
    """Rank by mean probability, which is 0 where a token is not among a model's candidates.

    Other tokens follow: with a lone model's own probability, and in an ensemble with 0.
    """
    tokens = sorted({token for each in candidates for token in each})
    means = {
        token: sum(each.get(token, 0) for each in candidates) / len(candidates) for token in tokens
    }
    ranked = {token: means[token] for token in sorted(tokens, key=lambda token: -means[token])}
    for token, share in sorted((x for each in rests for x in each.items()), key=lambda x: -x[1]):
        ranked.setdefault(token, share if len(rests) == 1 else 0.0)
    return [{"token": token, "probability": round(ranked[token], 6)} for token in ranked]
