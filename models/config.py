"""The shape of a BERT, as Google's bert_config.json and Hugging Face's config.json give it."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, fields
from typing import Any, Mapping, NamedTuple

from mrc_base.errors import UserError
from mrc_base.files import PathLike, read_json
from mrc_base.log import log

ACTIVATIONS = ("gelu", "gelu_new", "relu", "tanh")  # gelu uses erf; gelu_new is the tanh form
_ACTIVATION_ALIASES = {
    "gelu_python": "gelu",
    "gelu_fast": "gelu_new",
    "gelu_pytorch_tanh": "gelu_new",
}
_DISTILBERT_KEYS = {  # what DistilBERT's config.json calls each field
    "vocab_size": "vocab_size",
    "hidden_size": "dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_act": "activation",
    "hidden_dropout_prob": "dropout",
    "attention_probs_dropout_prob": "attention_dropout",
    "max_position_embeddings": "max_position_embeddings",
    "initializer_range": "initializer_range",
}
_DISTILBERT_DEFAULTS = {"num_hidden_layers": 6, "type_vocab_size": 0}


class Head(NamedTuple):
    architecture: str  # the end of the name of transformers' class
    labels: tuple[str, ...] = ()

    @classmethod
    def from_json_file(cls, json_file: PathLike) -> Head:
        """What a config says of its head. Google's say nothing: `architecture` is then empty."""
        values = read_json(json_file)
        try:
            found = re.search(r"For[A-Z]\w*$", (values.get("architectures") or [""])[0])
            architecture = found.group() if found else ""
            if not architecture.endswith("Classification"):
                return cls(architecture)
            # transformers leaves out the names that it made up itself.
            count = values.get("num_labels", values.get("_num_labels", 2))
            named = values.get("id2label") or {str(n): f"LABEL_{n}" for n in range(count)}
            labels = tuple(str(named[str(n)]) for n in range(len(named)))
        except (AttributeError, KeyError, TypeError):
            raise UserError(
                f"{json_file}: architectures must be a list of names, and id2label must name "
                "every label from 0 on"
            ) from None
        if values.get("problem_type") == "multi_label_classification":
            architecture = "ForMultiLabelClassification"  # no task's: its scores are sigmoids
        return cls(architecture, labels)

    def to_dict(self, kind: str = "Bert") -> dict[str, Any]:
        values: dict[str, Any] = {"architectures": [kind + self.architecture]}
        if self.labels:
            values["id2label"] = {str(index): label for index, label in enumerate(self.labels)}
            values["label2id"] = {label: index for index, label in enumerate(self.labels)}
        return values


SPAN_HEAD = Head("ForQuestionAnswering")


@dataclass
class BertConfig:
    """Google's fields and defaults, and Hugging Face's `layer_norm_eps`.

    DistilBERT is BERT without segment embeddings: its `type_vocab_size` is 0.
    """

    vocab_size: int
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: str = "gelu"
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    max_position_embeddings: int = 512
    type_vocab_size: int = 16
    initializer_range: float = 0.02
    layer_norm_eps: float = 1e-12

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type == "int":
                _check_size(field.name, value, least=0 if field.name == "type_vocab_size" else 1)
            elif field.type == "float":
                _check_fraction(field.name, value)
        self.hidden_act = _ACTIVATION_ALIASES.get(str(self.hidden_act), self.hidden_act)
        if self.hidden_act not in ACTIVATIONS:
            raise UserError(
                f"hidden_act is {self.hidden_act!r}; only {', '.join(ACTIVATIONS)} are supported"
            )
        if self.hidden_size % self.num_attention_heads:
            raise UserError(
                f"hidden_size {self.hidden_size} is not a multiple of "
                f"num_attention_heads {self.num_attention_heads}"
            )
        if self.is_distilbert and self.layer_norm_eps != BertConfig.layer_norm_eps:
            raise UserError(
                f"layer_norm_eps is {self.layer_norm_eps}, but type_vocab_size 0 means DistilBERT, "
                f"where it is always {BertConfig.layer_norm_eps}"
            )

    @property
    def is_distilbert(self) -> bool:
        return self.type_vocab_size == 0

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> BertConfig:
        """Refuse other architectures; pass over keys that do not shape the encoder."""
        if values.get("model_type") == "distilbert":
            values = _from_distilbert(values)
        _refuse_other_architectures(values)
        if "vocab_size" not in values:
            raise UserError("has no vocab_size, so it is not a BERT config")
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    @classmethod
    def from_json_file(cls, json_file: PathLike) -> BertConfig:
        values = read_json(json_file)
        if not isinstance(values, dict):
            raise UserError(f"{json_file}: is not a JSON object, so it is not a BERT config")
        try:
            return cls.from_dict(values)
        except UserError as error:
            raise UserError(f"{json_file}: {error}") from None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_hugging_face(self, head: Head = SPAN_HEAD) -> dict[str, Any]:
        """A model folder's config.json."""
        if self.is_distilbert:
            values = {theirs: getattr(self, ours) for ours, theirs in _DISTILBERT_KEYS.items()}
            kind = "DistilBert"
        else:
            values, kind = self.to_dict(), "Bert"
        return {**values, "model_type": kind.lower(), **head.to_dict(kind)}

    def to_json_string(self) -> str:
        return json.dumps(self.to_dict(), indent=2, sort_keys=True) + "\n"

    def check_fits(self, vocabulary_size: int, max_seq_length: int) -> None:
        """Stop if an input could index past one of the three embedding tables."""
        sizes = (
            f"the vocabulary has {vocabulary_size} entries and the model has "
            f"{self.vocab_size} word embeddings"
        )
        if vocabulary_size > self.vocab_size:
            raise UserError(f"{sizes}. Use the vocab.txt that came with the model.")
        if max_seq_length > self.max_position_embeddings:
            raise UserError(
                f"--max_seq_length is {max_seq_length} and the model has only "
                f"{self.max_position_embeddings} positions. Lower --max_seq_length."
            )
        if self.type_vocab_size == 1:
            raise UserError(
                f"the model's type_vocab_size is {self.type_vocab_size}, and telling the question "
                "from the passage takes 2. Choose another model."
            )
        if vocabulary_size < self.vocab_size:
            log.warning(f"{sizes}; check that they belong together")


def _from_distilbert(values: Mapping[str, Any]) -> dict[str, Any]:
    """Sinusoidal positions need nothing here, since they are stored like learnt ones."""
    keys = {**_DISTILBERT_KEYS, "pruned_heads": "pruned_heads"}
    renamed = {ours: values[theirs] for ours, theirs in keys.items() if theirs in values}
    return {**_DISTILBERT_DEFAULTS, **renamed}


def _check_size(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise UserError(f"{name} must be a whole number, {least} or more, not {value!r}")


def _check_fraction(name: str, value: Any) -> None:
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    if not (is_number and 0 <= value < 1):
        raise UserError(f"{name} must be a number from 0 to below 1, not {value!r}")


def _refuse_other_architectures(values: Mapping[str, Any]) -> None:
    # What each key says, if it is there at all, when the model is a plain BERT encoder.
    plain_bert = {
        "model_type": "bert",
        "position_embedding_type": "absolute",
        "use_relative_position": False,  # NEZHA
        "embedding_size": values.get("hidden_size", BertConfig.hidden_size),  # ALBERT, ELECTRA
        "num_hidden_groups": None,  # ALBERT shares its layers
        "ln_type": "postln",
        "is_decoder": False,
        "add_cross_attention": False,
        "pruned_heads": {},
    }
    for key, plain in plain_bert.items():
        if values.get(key) not in (plain, None):
            raise UserError(
                f"{key} is {values[key]!r}, which makes this another architecture than BERT "
                f"(that has {'none' if plain is None else repr(plain)}). "
                "Only BERT and DistilBERT are supported."
            )
