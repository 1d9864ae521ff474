"""The shape of an encoder, as Google's bert_config.json and Hugging Face's config.json give it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field, fields, replace
from typing import Mapping, NamedTuple, Sequence

from typing_extensions import TypeGuard

from models.families import FAMILIES
from models.families.design import Design, Rotary
from models.families.family import Family, Values, require
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, PathLike, read_json
from mrc_base.log import warn_once

ACTIVATIONS = ("gelu", "gelu_new", "relu", "tanh")  # gelu uses erf; gelu_new is the tanh form
_ACTIVATION_ALIASES = {
    "gelu_python": "gelu",
    "gelu_fast": "gelu_new",
    "gelu_pytorch_tanh": "gelu_new",
}
_ENCODER_ONLY = {"is_decoder": False, "add_cross_attention": False, "pruned_heads": {}}
# Each is far beyond any published encoder.
MOST_LAYERS, LARGEST_SIZE, MOST_WEIGHTS = 256, 2**22, 10**10


class Head(NamedTuple):
    architecture: str  # the end of the name of transformers' class
    labels: tuple[str, ...] = ()

    @classmethod
    def from_json_file(cls, json_file: PathLike) -> Head:
        """Read the head from a config. Google's name none, so `architecture` is then empty."""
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

    def to_dict(self, kind: str = "Bert") -> JsonObject:
        values: JsonObject = {"architectures": [kind + self.architecture]}
        if self.labels:
            values["id2label"] = {str(index): label for index, label in enumerate(self.labels)}
            values["label2id"] = {label: index for index, label in enumerate(self.labels)}
        return values


SPAN_HEAD = Head("ForQuestionAnswering")


class LayerSize(NamedTuple):
    num_attention_heads: int
    intermediate_size: int


@dataclass
class BertConfig:
    """Google's fields and defaults, Hugging Face's `layer_norm_eps`, and the model's family."""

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
    model_type: str = "bert"
    own: Values = field(default_factory=dict)  # the keys that only its family has
    layer_sizes: tuple[LayerSize, ...] = ()  # of a pruned model, whose heads keep their size

    def __post_init__(self) -> None:
        self.model_type = _model_type(vars(self))
        self.own = _own_keys(self.own, self.family)
        for name, kind in _FIELDS.items():
            value = getattr(self, name)
            if kind == "int":
                _check_size(name, value, least=0 if name == "type_vocab_size" else 1)
            elif kind == "float":
                _check_fraction(name, value)
            if self.family.keys.get(name, name) is None and value != self.family.defaults[name]:
                always = self.family.defaults[name]
                raise UserError(f"{name} is {value}, but in {self.family.name} always {always}")
        self.hidden_act = _activation("hidden_act", self.hidden_act)
        if self.hidden_size % self.num_attention_heads:
            raise UserError(
                f"hidden_size {self.hidden_size} is not a multiple of "
                f"num_attention_heads {self.num_attention_heads}"
            )
        self._check_layer_sizes()
        self._check_weight_count()

    @property
    def family(self) -> Family:
        return FAMILIES[self.model_type]

    @property
    def design(self) -> Design:
        return self.family.design({**vars(self), **self.own})

    @property
    def embedding_size(self) -> int:
        return self.design.projected_from or self.hidden_size

    @property
    def longest_window(self) -> int:
        return self.max_position_embeddings - self.design.first_position

    @property
    def fits_googles_code(self) -> bool:
        return self.family.google_checkpoints and not self.layer_sizes

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads

    @property
    def sizes(self) -> tuple[LayerSize, ...]:
        """The size of each layer, whether or not the model was pruned."""
        usual = LayerSize(self.num_attention_heads, self.intermediate_size)
        return self.layer_sizes or (usual,) * self.num_hidden_layers

    def with_sizes(self, sizes: Sequence[LayerSize]) -> BertConfig:
        """Return the config of these layers, in a form that transformers opens if there is one."""
        if len(set(sizes)) == 1 and sizes[0].num_attention_heads == self.num_attention_heads:
            width = sizes[0].intermediate_size
            return replace(
                self, num_hidden_layers=len(sizes), intermediate_size=width, layer_sizes=()
            )
        return replace(self, num_hidden_layers=len(sizes), layer_sizes=tuple(sizes))

    @classmethod
    def from_dict(cls, values: Values) -> BertConfig:
        """Read a config, refusing other architectures and ignoring keys that shape nothing."""
        model_type = _model_type(values)
        family = FAMILIES[model_type]
        try:
            values = family.read(values)
        except (AttributeError, KeyError, TypeError) as error:
            raise UserError(f"is not laid out as a {family.name} config ({error!r})") from None
        for key, supported in {**_ENCODER_ONLY, **family.fixed}.items():
            require(values, key, supported)
        if "vocab_size" not in values:
            raise UserError("has no vocab_size, so it is not a BERT config")
        # Without a model_type of the family's, a config has Google's keys.
        keys = family.keys if values.get("model_type") == model_type else {}
        given = {name: values[key] for name, key in _keyed(keys).items() if key in values}
        sizes = _read_layer_sizes(values.get("layer_sizes"))
        return cls(
            **{**family.defaults, **given}, model_type=model_type, own=values, layer_sizes=sizes
        )

    @classmethod
    def from_json_file(cls, json_file: PathLike) -> BertConfig:
        values = read_json(json_file)
        if not isinstance(values, dict):
            raise UserError(f"{json_file}: is not a JSON object, so it is not a BERT config")
        try:
            return cls.from_dict(values)
        except UserError as error:
            raise UserError(f"{json_file}: {error}") from None

    def to_dict(self) -> JsonObject:
        """Give values that `from_dict` reads back, with Google's keys if those suffice."""
        googles = {name: getattr(self, name) for name in _FIELDS}
        if self.fits_googles_code and _model_type(googles) == self.model_type:
            return googles
        return self._under_familys_keys()

    def to_hugging_face(self, head: Head = SPAN_HEAD) -> JsonObject:
        """Give the content of a model folder's config.json."""
        of_head = self.stored_head(head).to_dict(self.family.classes[self.model_type])
        return {**self._under_familys_keys(), **of_head}

    def stored_head(self, head: Head) -> Head:
        """Give the head as this family's transformers class names it."""
        masked_alone = head.architecture == "ForPreTraining" and not self.design.next_sentence
        return Head("ForMaskedLM") if masked_alone else head

    def to_json_string(self) -> str:
        return json.dumps(self.to_dict(), indent=2, sort_keys=True) + "\n"

    def validate_input_sizes(self, vocabulary_size: int, max_seq_length: int) -> None:
        """Raise an error if an input could index past an embedding table."""
        sizes = (
            f"the vocabulary has {vocabulary_size} entries and the model has "
            f"{self.vocab_size} word embeddings"
        )
        if vocabulary_size > self.vocab_size:
            raise UserError(f"{sizes}. Use the tokenizer that came with the model.")
        if max_seq_length > self.longest_window:
            raise UserError(
                f"--max_seq_length is {max_seq_length} and the model has only "
                f"{self.longest_window} positions. Lower --max_seq_length."
            )
        if vocabulary_size < self.vocab_size:
            warn_once(f"{sizes}; check that they belong together")

    def validate_kept_layers(self, layers: Sequence[int]) -> None:
        """Refuse --layers that this model lacks, or that could not work in their new places."""
        attention, name = self.design.attention, self.family.name
        if layers and self.design.shared_layers:
            raise UserError(f"--layers: {name}'s layers are all the same, so give --num_layers")
        for place, layer in enumerate(layers):
            if layer >= self.num_hidden_layers:
                raise UserError(
                    f"--layers {layer}: the model's are 0 to {self.num_hidden_layers - 1}"
                )
            if self.design.norm_first and (layer == 0) != (place == 0):
                raise UserError(f"--layers: {name}'s layer 0 is unlike the rest, and must be first")
            every = attention.global_every if isinstance(attention, Rotary) else 1
            if (layer % every == 0) != (place % every == 0):
                raise UserError(
                    f"--layers {layer}: in {name} one layer in {every} sees the whole window, and "
                    f"the rest only nearby tokens. In place {place}, it would change its kind."
                )

    def _under_familys_keys(self) -> JsonObject:
        values = {key: getattr(self, name) for name, key in _keyed(self.family.keys).items()}
        if self.layer_sizes:
            values["layer_sizes"] = [size._asdict() for size in self.layer_sizes]
        return {**values, **self.own, "model_type": self.model_type}

    def _check_layer_sizes(self) -> None:
        if self.layer_sizes and len(self.layer_sizes) != self.num_hidden_layers:
            raise UserError(
                f"layer_sizes has {len(self.layer_sizes)} entries, and the model has "
                f"{self.num_hidden_layers} layers"
            )
        for index, size in enumerate(self.layer_sizes):
            for name, value in size._asdict().items():
                _check_size(f"{name} of layer {index}", value, least=1, most=getattr(self, name))

    def _check_weight_count(self) -> None:
        if self.num_hidden_layers > MOST_LAYERS:
            raise UserError(
                f"num_hidden_layers is {self.num_hidden_layers}, and the limit is {MOST_LAYERS}"
            )
        rows = self.vocab_size + self.max_position_embeddings + self.type_vocab_size
        layer = self.hidden_size * (4 * self.hidden_size + 2 * self.intermediate_size)
        layers = 1 if self.design.shared_layers else self.num_hidden_layers
        count = rows * self.embedding_size + layers * layer
        if count > MOST_WEIGHTS:
            raise UserError(
                f"its sizes make about {count:,} weights, and the limit is {MOST_WEIGHTS:,}"
            )


_FIELDS = {
    each.name: each.type
    for each in fields(BertConfig)
    if each.name not in ("model_type", "own", "layer_sizes")
}


def _read_layer_sizes(listed: Sequence[Values] | None) -> tuple[LayerSize, ...]:
    try:
        return tuple(LayerSize(**size) for size in listed or ())
    except TypeError:
        keys = " and ".join(LayerSize._fields)
        raise UserError(f"layer_sizes must be a list of objects with {keys}") from None


def _keyed(keys: Mapping[str, str | None]) -> dict[str, str]:
    """Map each field to its key in config.json, leaving out those that have none."""
    return {name: keys.get(name) or name for name in _FIELDS if keys.get(name, name)}


def _model_type(values: Values) -> str:
    """Detect the family. A config that names none is BERT's, unless its keys show another."""
    named = values.get("model_type")
    if named is None and "num_hidden_groups" in values:
        return "albert"
    if named in (None, "bert"):
        return "distilbert" if values.get("type_vocab_size") == 0 else "bert"
    if not isinstance(named, str) or named not in FAMILIES:
        raise UserError(f"model_type is {named!r}; only {', '.join(FAMILIES)} are supported")
    if named not in FAMILIES[named].classes:
        raise UserError(
            f"the family that is registered as {named!r} has no such key in `classes`, only "
            f"{', '.join(FAMILIES[named].classes) or 'none'}. Add it, with the prefix of its "
            "class names in transformers."
        )
    return named


def _own_keys(values: Values, family: Family) -> JsonObject:
    own = {}
    for key, default in family.own.items():
        value = default if values.get(key) is None else values[key]
        if key.endswith(("_act", "_activation")):
            value = _activation(key, value)
        elif type(default) is int:
            _check_size(key, value, least=min(default, 0 if key.endswith("_id") else 1))
        elif type(default) is float:
            if not (_is_number(value) and 0 < value < 1e30):
                raise UserError(f"{key} must be a number above 0, not {value!r}")
        elif default is not None and type(value) is not type(default):
            raise UserError(f"{key} must be a value such as {json.dumps(default)}, not {value!r}")
        if value is not None:
            own[key] = value
    return own


def _activation(name: str, value: object) -> str:
    known = _ACTIVATION_ALIASES.get(str(value), value)
    if known not in ACTIVATIONS:
        raise UserError(f"{name} is {value!r}; only {', '.join(ACTIVATIONS)} are supported")
    return str(known)


def _check_size(name: str, value: object, least: int, most: int = LARGEST_SIZE) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise UserError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _check_fraction(name: str, value: object) -> None:
    if not (_is_number(value) and 0 <= value < 1):
        raise UserError(f"{name} must be a number from 0 to below 1, not {value!r}")
