"""Convert ALBERT's and DeBERTa's SentencePiece models to the format of tokenizer.json.

They are parsed with protobuf. The sentencepiece package would not do: its processor does not give
the normaliser's character map, and its generated classes need a newer protobuf than TensorFlow 2.15
allows.
"""

from __future__ import annotations

import base64
from functools import lru_cache
from typing import Any, List

from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from mrc_base.tokenizer_files import ALBERT_PIECES, TokenizerFiles

_Steps = List[JsonObject]  # of a normalizer or a pre-tokenizer

# The fields that we read of sentencepiece_model.proto, with its enums as numbers.
_SCHEMA = """
name: "sentencepiece_subset.proto"
message_type {
  name: "ModelProto"
  field {
    name: "pieces" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".SentencePiece"
  }
  field {
    name: "trainer" number: 2 label: LABEL_REQUIRED type: TYPE_MESSAGE type_name: ".Trainer"
  }
  field {
    name: "normalizer" number: 3 label: LABEL_REQUIRED type: TYPE_MESSAGE type_name: ".Normalizer"
  }
}
message_type {
  name: "SentencePiece"
  field { name: "piece" number: 1 label: LABEL_REQUIRED type: TYPE_BYTES }
  field { name: "score" number: 2 label: LABEL_OPTIONAL type: TYPE_FLOAT }
  field { name: "type" number: 3 label: LABEL_OPTIONAL type: TYPE_INT32 }
}
message_type {
  name: "Trainer"
  field { name: "model_type" number: 3 label: LABEL_OPTIONAL type: TYPE_INT32 default_value: "1" }
}
message_type {
  name: "Normalizer"
  field { name: "precompiled_charsmap" number: 2 label: LABEL_OPTIONAL type: TYPE_BYTES }
}
"""
_UNIGRAM = 1  # a model_type
_UNKNOWN, _CONTROL = 2, 3  # types of piece

_METASPACE = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}


def unigram_pipeline(files: TokenizerFiles, name: str) -> JsonObject:
    model = _model_proto().FromString(files.contents[name])
    if not model.IsInitialized():  # a file that is cut between two fields still parses
        raise ValueError("the file is cut short")
    if model.trainer.model_type != _UNIGRAM:
        raise UserError(f"{files.paths[name]}: is a SentencePiece model, but not a Unigram one")
    vocab = [(each.piece.decode("utf-8"), each.score) for each in model.pieces]
    kinds = [each.type for each in model.pieces]
    encoded = base64.b64encode(model.normalizer.precompiled_charsmap).decode("ascii")
    mapping = [{"type": "Precompiled", "precompiled_charsmap": encoded}] if encoded else []
    normalizers, pre_tokenizers = (_albert if name == ALBERT_PIECES else _deberta)(files, mapping)
    whole = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": vocab[index][0], **whole, "special": True}
            for index, kind in enumerate(kinds)
            if kind == _CONTROL
        ],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*pre_tokenizers, _METASPACE]},
        "decoder": _METASPACE,
        "model": {"type": "Unigram", "unk_id": kinds.index(_UNKNOWN), "vocab": vocab},
    }


def _albert(files: TokenizerFiles, mapping: _Steps) -> tuple[_Steps, _Steps]:
    """Return ALBERT's normalizers and pre-tokenizers."""
    steps = [_replace("String", quotes, '"') for quotes in ("``", "''")]
    if not files.switch("keep_accents"):
        steps += [{"type": "NFKD"}, {"type": "StripAccents"}]
    if files.switch("do_lower_case", True):
        steps.append({"type": "Lowercase"})
    return [*steps, *mapping], [{"type": "WhitespaceSplit"}]


def _deberta(files: TokenizerFiles, mapping: _Steps) -> tuple[_Steps, _Steps]:
    casing = [{"type": "Lowercase"}] if files.switch("do_lower_case") else []
    strip = {"type": "Strip", "strip_left": False, "strip_right": True}
    if mapping:
        steps = [*mapping, strip, _replace("Regex", " {2,}", " ")]
    else:
        steps = [_replace("Regex", r"\s{2,}|[\n\r\t]", " "), {"type": "NFC"}, strip]
    punctuation = {"type": "Punctuation", "behavior": "Isolated"}
    return [*casing, *steps], [punctuation] if files.switch("split_by_punct") else []


def _replace(kind: str, pattern: str, content: str) -> JsonObject:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


@lru_cache(maxsize=None)
def _model_proto() -> Any:
    """Build the message class at run time, since no generated code suits every protobuf release."""
    from google.protobuf import descriptor_pb2, message_factory, text_format  # slow to import

    schema = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([schema])["ModelProto"]
