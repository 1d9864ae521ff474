"""ALBERT's and DeBERTa's SentencePiece models, in the format of tokenizer.json."""

from __future__ import annotations

import base64
import struct
from typing import Any, Iterator

from mrc_base.errors import UserError
from mrc_base.tokenizer_files import ALBERT_PIECES, TokenizerFiles

# Numbers of fields and of their values, from SentencePiece's sentencepiece_model.proto.
_PIECES, _TRAINER, _NORMALIZER = 1, 2, 3
_TEXT, _SCORE, _KIND = 1, 2, 3
_ALGORITHM, _CHARACTER_MAP = 3, 2
_UNIGRAM, _UNKNOWN, _CONTROL = 1, 2, 3
# The protobuf wire types that are not of a fixed width, and the widths of the others.
_NUMBER, _BYTES, _WIDTHS = 0, 2, {1: 8, 5: 4}

_METASPACE = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}


def unigram_pipeline(files: TokenizerFiles, name: str) -> dict[str, Any]:
    fields = list(_fields(files.contents[name]))
    pieces = [dict(_fields(value)) for number, value in fields if number == _PIECES]
    trainer, normalizer = (dict(_fields(dict(fields)[part])) for part in (_TRAINER, _NORMALIZER))
    if trainer.get(_ALGORITHM, _UNIGRAM) != _UNIGRAM:
        raise UserError(f"{files.paths[name]}: is a SentencePiece model, but not a Unigram one")
    vocab = [
        (piece[_TEXT].decode("utf-8"), *struct.unpack("<f", piece.get(_SCORE, bytes(4))))
        for piece in pieces
    ]
    kinds = [piece.get(_KIND) for piece in pieces]
    encoded = base64.b64encode(normalizer.get(_CHARACTER_MAP, b"")).decode("ascii")
    mapping = [{"type": "Precompiled", "precompiled_charsmap": encoded}] if encoded else []
    normalizers, cutters = (_albert if name == ALBERT_PIECES else _deberta)(files, mapping)
    whole = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": vocab[index][0], **whole, "special": True}
            for index, kind in enumerate(kinds)
            if kind == _CONTROL
        ],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*cutters, _METASPACE]},
        "decoder": _METASPACE,
        "model": {"type": "Unigram", "unk_id": kinds.index(_UNKNOWN), "vocab": vocab},
    }


def _albert(files: TokenizerFiles, mapping: list[Any]) -> tuple[list[Any], list[Any]]:
    """The steps that normalise text, and those that cut it before the pieces are looked up."""
    steps = [_replace("String", quotes, '"') for quotes in ("``", "''")]
    if not files.switch("keep_accents"):
        steps += [{"type": "NFKD"}, {"type": "StripAccents"}]
    if files.switch("do_lower_case", True):
        steps.append({"type": "Lowercase"})
    return [*steps, *mapping], [{"type": "WhitespaceSplit"}]


def _deberta(files: TokenizerFiles, mapping: list[Any]) -> tuple[list[Any], list[Any]]:
    casing = [{"type": "Lowercase"}] if files.switch("do_lower_case") else []
    strip = {"type": "Strip", "strip_left": False, "strip_right": True}
    if mapping:
        steps = [*mapping, strip, _replace("Regex", " {2,}", " ")]
    else:
        steps = [_replace("Regex", r"\s{2,}|[\n\r\t]", " "), {"type": "NFC"}, strip]
    punctuation = {"type": "Punctuation", "behavior": "Isolated"}
    return [*casing, *steps], [punctuation] if files.switch("split_by_punct") else []


def _replace(kind: str, pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """A protobuf message's field numbers and values. The library would need the whole schema."""
    at = 0
    while at < len(message):
        key, at = _number(message, at)
        field, wire_type = divmod(key, 8)
        size, at = (
            _number(message, at) if wire_type in (_NUMBER, _BYTES) else (_WIDTHS[wire_type], at)
        )
        if wire_type == _NUMBER:
            yield field, size
        elif at + size > len(message):
            raise ValueError("the file is cut short")
        else:
            yield field, message[at : at + size]
            at += size


def _number(message: bytes, start: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    raise ValueError("a number has no end")
