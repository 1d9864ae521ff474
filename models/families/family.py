"""The declaration of a family of encoders."""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple

from models.families.design import Design
from mrc_base.errors import UserError

Values = Mapping[str, Any]  # a config's values, by key

TIED = "tie_word_embeddings"
# Keys that shape nothing here, but that transformers needs in a saved config.
CARRIED = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", TIED])


class Family(NamedTuple):
    name: str
    classes: Mapping[str, str]  # the prefix of transformers' class names, by model_type
    design: Callable[[Values], Design]  # from `BertConfig`'s fields and the `own` keys

    # Tensors. A # stands for a layer's number.
    prefix: str  # of the encoder's tensors, in a model that is stored with a head
    tensors: Mapping[str, str]  # transformers' name for each of the graph's
    with_head: Mapping[str, Mapping[str, str]] = {}  # names that differ, by `Head.architecture`
    also_read: Mapping[str, str] = {}  # the names in other people's checkpoints

    # The config
    defaults: Mapping[str, Any] = {}  # values of `BertConfig`'s fields
    keys: Mapping[str, str | None] = {}  # what config.json calls a field; None if it has no key
    own: Mapping[str, object] = {}  # its other keys. A default gives the type; None allows any.
    fixed: Mapping[str, object] = {}  # keys that may be absent, but may have no other value
    read: Callable[[Values], Values] = dict  # converts a config's other spellings to these keys

    google_checkpoints: bool = False  # whether Google's BERT code can run it


def without_default_tie(values: Values) -> Values:
    """Drop tie_word_embeddings unless it is false, the only value that these store."""
    return {key: value for key, value in values.items() if key != TIED or value is False}


def require(values: Values, key: str, supported: object) -> None:
    if values.get(key) not in (supported, None):
        only = "none" if supported is None else repr(supported)
        raise UserError(
            f"{key} is {values[key]!r}, which makes this an architecture that is not supported "
            f"(the supported one has {only})"
        )
