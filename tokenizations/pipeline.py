"""Convert a tokenizer's files to one description, in the format of tokenizer.json.

Where there is no tokenizer.json, it is made of the older files. Either way, the settings and
added tokens of the other files then apply, as they do in transformers.
"""

from __future__ import annotations

import re
from typing import Iterator, Mapping

from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from mrc_base.log import warn_once
from mrc_base.tokenizer_files import (
    ADDED_TOKENS,
    ALBERT_PIECES,
    BPE_VOCAB,
    DEBERTA_PIECES,
    MERGES,
    PIPELINE,
    SPECIAL_TOKENS,
    TOKENIZER_CONFIG,
    VOCAB,
    TokenizerFiles,
)
from tokenizations.sentencepiece import unigram_pipeline

Pipeline = JsonObject  # the content of a tokenizer.json

_ROLES = ("unk_token", "cls_token", "sep_token", "pad_token", "mask_token")
_BERT_SPECIALS = dict(zip(_ROLES, ("[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]")))
_ROBERTA_SPECIALS = dict(zip(_ROLES, ("<unk>", "<s>", "</s>", "<pad>", "<mask>")))

# transformers' classes whose whole work the older files describe.
_BUILT_FROM = {
    VOCAB: ("Bert", "ConvBert", "DistilBert", "Electra", "Ernie", "MobileBert", "SqueezeBert"),
    BPE_VOCAB: ("Roberta", "Bart", "Longformer"),
    ALBERT_PIECES: ("Albert",),
    DEBERTA_PIECES: ("DebertaV2",),
}
# These cut words with another program, of which a tokenizer.json says nothing.
_SEGMENTING_CLASSES = ("BertJapanese", "RoFormer")

# Keys of tokenizer_config.json, and their names in BERT's normalizer.
BERT_SWITCHES = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
_MATCHING = ("single_word", "lstrip", "rstrip", "normalized")


def describe(files: TokenizerFiles) -> Pipeline:
    source = files.source
    _refuse_other_classes(files, source)
    if source == PIPELINE:
        pipeline = files.object(PIPELINE)
        _warn_of_another_vocabulary(pipeline, files)
    else:
        build = {VOCAB: _word_piece, BPE_VOCAB: _byte_pairs}.get(source, _sentence_pieces)
        pipeline = build(files)
    # Windows are cut and padded here, and dropout would make the ids random.
    pipeline.update(truncation=None, padding=None)
    if pipeline["model"].get("dropout"):
        pipeline["model"]["dropout"] = None
    if has_bert_normalizer(pipeline):
        normalizer = pipeline["normalizer"]
        for key, name in BERT_SWITCHES.items():
            normalizer[name] = files.switch(key, normalizer.get(name))
    for step in byte_level_steps(pipeline):
        step["add_prefix_space"] = files.switch("add_prefix_space", step["add_prefix_space"])
    _add_tokens(pipeline, files)
    if not pipeline.get("post_processor") and has_bert_normalizer(pipeline):
        pipeline["post_processor"] = _layout("BertProcessing", pipeline, files)
    return pipeline


def has_bert_normalizer(pipeline: Pipeline) -> bool:
    return (pipeline.get("normalizer") or {}).get("type") == "BertNormalizer"


def byte_level_steps(pipeline: Pipeline) -> list[JsonObject]:
    whole = pipeline.get("pre_tokenizer") or {}
    return [step for step in whole.get("pretokenizers", [whole]) if step.get("type") == "ByteLevel"]


def token_ids_in(pipeline: Pipeline) -> dict[str, int]:
    vocab = pipeline["model"]["vocab"]
    own = vocab if isinstance(vocab, dict) else {piece: n for n, (piece, _) in enumerate(vocab)}
    return {**own, **{token["content"]: token["id"] for token in pipeline.get("added_tokens", [])}}


def special_tokens(files: TokenizerFiles, known: Mapping[str, int]) -> dict[str, str]:
    """Find the token for each role: the one that the files name, or a usual `known` one."""
    named = _settings(files)
    tokens = {}
    for role in _ROLES:
        usual = [_BERT_SPECIALS[role], _ROBERTA_SPECIALS[role]]
        if files.source == VOCAB:
            del usual[1:]
        default = next((token for token in usual if token in known), usual[0])
        tokens[role] = _as_token(named.get(role) or default)["content"]
    return tokens


def _settings(files: TokenizerFiles) -> JsonObject:
    config = files.object(TOKENIZER_CONFIG)
    # A config that lists the added tokens has replaced the older files.
    return (
        config if "added_tokens_decoder" in config else {**config, **files.object(SPECIAL_TOKENS)}
    )


def _refuse_other_classes(files: TokenizerFiles, source: str) -> None:
    config = files.object(TOKENIZER_CONFIG)
    named = config.get("tokenizer_class") or files.class_in_model_config or ""
    kind = re.sub("Tokenizer(Fast)?$", "", named)
    segmenter = config.get("word_tokenizer_type")
    if segmenter or kind in _SEGMENTING_CLASSES:
        what = f"{named or 'BertJapaneseTokenizer'}{f' with {segmenter}' if segmenter else ''}"
    elif source != PIPELINE and named and kind not in _BUILT_FROM[source]:
        what = f"{named} with no {PIPELINE}"
    elif source == VOCAB and not files.switch("do_basic_tokenize", True):
        what = "BertTokenizer with do_basic_tokenize off"
    else:
        return
    raise UserError(
        f"{files.paths.get(TOKENIZER_CONFIG, files.vocabulary_path)}: the model's tokenizer is "
        f"{what}, which run-mrc cannot reproduce. Any other would give the model wrong ids, so "
        "choose another model."
    )


def _warn_of_another_vocabulary(pipeline: Pipeline, files: TokenizerFiles) -> None:
    """Warn if vocab.txt was edited and the tokenizer.json beside it was not."""
    if VOCAB not in files.contents or pipeline["model"].get("type") != "WordPiece":
        return
    listed, own = dict(enumerate(listed_tokens(files))), pipeline["model"]["vocab"]
    # The library trims each line when it makes a tokenizer.json of a vocab.txt.
    differing = [n for token, n in own.items() if listed.get(n, "").strip() != token.strip()]
    differing += range(max(token_ids_in(pipeline).values()) + 1, len(listed))
    if differing:
        warn_once(
            f"{files.paths[VOCAB]}: disagrees with the {PIPELINE} beside it, first at line "
            f"{min(differing) + 1}. {PIPELINE} is used. To use {VOCAB}, move {PIPELINE} out of "
            "the folder."
        )


def _word_piece(files: TokenizerFiles) -> Pipeline:
    vocab = {token: index for index, token in enumerate(listed_tokens(files))}
    specials = special_tokens(files, vocab)
    missing = [specials[role] for role in _ROLES[:3] if specials[role] not in vocab]
    if missing:
        raise UserError(
            f"{files.paths[VOCAB]}: has no {' or '.join(missing)}, so it is not a BERT vocabulary "
            "(one token a line)"
        )
    return {
        "version": "1.0",
        "normalizer": {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "unk_token": specials["unk_token"],
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocab,
        },
    }


def _byte_pairs(files: TokenizerFiles) -> Pipeline:
    if MERGES not in files.contents:
        raise UserError(f"{files.paths[BPE_VOCAB]}: needs the {MERGES} that came with it")
    lines = files.text(MERGES).splitlines()
    merges = [line for line in lines if line and not line.startswith("#version")]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    pipeline = {
        "version": "1.0",
        "pre_tokenizer": byte_level,
        "decoder": dict(byte_level),
        "model": {"type": "BPE", "vocab": files.object(BPE_VOCAB), "merges": merges},
    }
    layout = _layout("RobertaProcessing", pipeline, files)
    return {**pipeline, "post_processor": {**byte_level, **layout}}


def _sentence_pieces(files: TokenizerFiles) -> Pipeline:
    pipeline = unigram_pipeline(files, files.source)
    _add_tokens(pipeline, files)
    ids = token_ids_in(pipeline)
    mask = special_tokens(files, ids)["mask_token"]
    if mask not in ids:  # DeBERTa's is no piece, and takes the next id
        pipeline["added_tokens"].append(_entry({"content": mask, "id": len(ids), "special": True}))
    return {**pipeline, "post_processor": _layout("BertProcessing", pipeline, files)}


def _layout(kind: str, pipeline: Pipeline, files: TokenizerFiles) -> JsonObject:
    ids = token_ids_in(pipeline)
    specials = special_tokens(files, ids)
    first, separator = specials["cls_token"], specials["sep_token"]
    if first not in ids or separator not in ids:
        raise UserError(
            f"{files.vocabulary_path}: has no token to open a window and close it, such as <s> and "
            "</s>, so it is not an encoder's vocabulary"
        )
    return {"type": kind, "cls": [first, ids[first]], "sep": [separator, ids[separator]]}


def _add_tokens(pipeline: Pipeline, files: TokenizerFiles) -> None:
    """Make each special or added token match as a whole. Its first definition wins."""
    ids = token_ids_in(pipeline)
    added = {token["content"]: token for token in pipeline.get("added_tokens", [])}
    for token in _declared_tokens(files, ids, bool(byte_level_steps(pipeline))):
        added.setdefault(token["content"], _entry(token))
    pipeline["added_tokens"] = sorted(added.values(), key=lambda token: token["id"])


def _entry(token: JsonObject) -> JsonObject:
    special = token.get("special", False)
    matching = {key: token.get(key, key == "normalized" and not special) for key in _MATCHING}
    return {"id": token["id"], "content": token["content"], **matching, "special": special}


def _declared_tokens(
    files: TokenizerFiles, ids: Mapping[str, int], spaces_are_tokens: bool
) -> Iterator[JsonObject]:
    settings = _settings(files)
    for number, token in settings.get("added_tokens_decoder", {}).items():
        yield {**token, "id": int(number)}
    numbered = {} if "added_tokens_decoder" in settings else files.object(ADDED_TOKENS)
    known = {**ids, **numbered}
    roles = special_tokens(files, known)
    further = [settings.get(f"{kind}_special_tokens") or [] for kind in ("additional", "extra")]
    specials = [settings.get(role) or token for role, token in roles.items()]
    specials += [x for each in further for x in (each.values() if isinstance(each, dict) else each)]
    for token in map(_as_token, specials):
        content = token["content"]
        if content in known:
            # A mask stands for a word together with the space before it.
            takes_space = spaces_are_tokens and content == roles["mask_token"]
            yield {"lstrip": takes_space, **token, "id": known[content], "special": True}
    for content, number in numbered.items():
        yield {"content": content, "id": number}


def _as_token(token: str | JsonObject) -> JsonObject:
    return token if isinstance(token, dict) else {"content": token}


def listed_tokens(files: TokenizerFiles) -> list[str]:
    # Not splitlines(): Chinese BERT has tokens that hold U+2028, and later ids would shift.
    tokens = files.text(VOCAB).replace("\r\n", "\n").split("\n")
    if not tokens[-1]:
        tokens.pop()
    if not tokens:
        raise UserError(f"{files.paths[VOCAB]}: the vocabulary is empty")
    return tokens


def as_listing(tokens: list[str]) -> str:
    """Format a vocab.txt. A token that holds a line break is spelled as its number."""
    return "".join(f"[{n}]\n" if "\n" in token else f"{token}\n" for n, token in enumerate(tokens))
