"""What a family's file declares."""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple

from models.families.design import Design
from mrc_base.errors import UserError

Values = Mapping[str, Any]  # a config's, by key

TIED = "tie_word_embeddings"
# Keys that shape nothing here, but that transformers needs in a saved config.
CARRIED = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", TIED])


class Family(NamedTuple):
    name: str
    classes: Mapping[str, str]  # for each model_type, how the names of transformers' classes begin
    design: Callable[[Values], Design]  # from `BertConfig`'s fields and the `own` keys

    # Tensors. A # stands for a layer's number.
    prefix: str  # of the encoder's, where a head is stored with it
    tensors: Mapping[str, str]  # transformers' name for each of the graph's
    with_head: Mapping[str, Mapping[str, str]] = {}  # those that differ in one of its classes
    also_read: Mapping[str, str] = {}  # the names in other people's checkpoints

    # The config
    defaults: Mapping[str, Any] = {}  # of `BertConfig`'s fields
    keys: Mapping[str, str | None] = {}  # what config.json calls a field; None if it has no key
    own: Mapping[str, Any] = {}  # its other keys. A default gives the type; None allows any.
    fixed: Mapping[str, Any] = {}  # keys that may be absent, but may have no other value
    read: Callable[[Values], Values] = dict  # brings a config's other spellings to these keys

    google_checkpoints: bool = False  # whether Google's BERT code can run it


def without_usual_tie(values: Values) -> Values:
    """For the families whose stored configs speak of the tie only to deny it."""
    return {key: value for key, value in values.items() if key != TIED or value is False}


def require(values: Values, key: str, supported: Any) -> None:
    if values.get(key) not in (supported, None):
        only = "none" if supported is None else repr(supported)
        raise UserError(
            f"{key} is {values[key]!r}, which makes this an architecture that is not supported "
            f"(the supported one has {only})"
        )
