"""What kind of tokenizer a pipeline is: its vocabulary, its template, and how near to BERT's."""

from __future__ import annotations

import re
from typing import Any

import tokenizers

from mrc_base.errors import UserError
from mrc_base.tokenizer_files import VOCAB, TokenizerFiles
from tokenizations.pipeline import (
    Pipeline,
    byte_level_steps,
    has_bert_normalizer,
    special_tokens,
    token_ids_in,
)
from tokenizations.template import NO_TOKEN, Template
from tokenizations.vocabulary import listed_tokens

_BERT_SPECIALS = {"[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"}
_MOST_TOKENS = 2**24


def vocabulary_of(pipeline: Pipeline, files: TokenizerFiles) -> list[str]:
    """The token that has each id. An id that has none is spelled as its number."""
    spelled = {index: token for token, index in token_ids_in(pipeline).items()}
    if files.source == VOCAB:  # it may list a token twice, and then only the later id is used
        listed = dict(enumerate(listed_tokens(files)))
        spelled = {**listed, **spelled}
    if not 0 <= min(spelled) <= max(spelled) < _MOST_TOKENS:
        raise ValueError(f"ids run from {min(spelled)} to {max(spelled)}")
    return [spelled.get(index, f"[{index}]") for index in range(max(spelled) + 1)]


def template_of(
    backend: tokenizers.Tokenizer, pipeline: Pipeline, files: TokenizerFiles
) -> Template:
    """Read the layout off what the tokenizer makes of one text and of a pair."""
    for token in pipeline["added_tokens"]:
        if backend.token_to_id(token["content"]) != token["id"]:
            raise UserError(
                f"{files.vocabulary_path}: the added token {token['content']!r} is said to have "
                f"the id {token['id']}, but would get {backend.token_to_id(token['content'])}. "
                "The tokenizer's files do not belong together."
            )
    ids, model = token_ids_in(pipeline), pipeline["model"]
    roles = {role: ids.get(token, NO_TOKEN) for role, token in special_tokens(files, ids).items()}
    text = backend.encode("a", add_special_tokens=False).ids
    single, pair = backend.encode("a"), backend.encode("a", "a")
    template = Template(
        first=single.ids[0],
        separator=single.ids[-1],
        gap=len(pair) - len(single) - len(text),
        second_type=pair.type_ids[-1],
        padding=max(roles["pad_token"], 0),
        unknown=ids.get(model.get("unk_token"), model.get("unk_id") or roles["unk_token"]),
        mask=roles["mask_token"],
        continuation_mark=model.get("continuing_subword_prefix") or "",
        word_mark="Ġ" if byte_level_steps(pipeline) else "▁",
    )
    made = [[each.ids, each.type_ids] for each in (single, pair)]
    fits = template.gap > 0 and template.second_type in (0, 1)
    if not fits or made != [[x.tolist() for x in template.joined([text] * n)] for n in (1, 2)]:
        raise UserError(
            f"{files.paths[files.source]}: this tokenizer lays out the pair "
            f"'a', 'a' as {' '.join(pair.tokens)}, with segment ids {pair.type_ids}. run-mrc needs "
            "one special token before the texts, and one kind of separator after each."
        )
    return template


def cuts_like_bert(pipeline: Pipeline) -> bool:
    """Whether no token can cross a space, a punctuation mark or the edge of an ideograph."""
    return (
        has_bert_normalizer(pipeline)
        and pipeline["normalizer"]["clean_text"]
        and pipeline["normalizer"]["handle_chinese_chars"]
        and pipeline.get("pre_tokenizer") == {"type": "BertPreTokenizer"}
        and all(map(_is_bracketed_word, pipeline["added_tokens"]))
    )


def is_plain_bert(pipeline: Pipeline, files: TokenizerFiles, template: Template) -> bool:
    """Whether vocab.txt and the choice of casing are all that there is to the tokenizer."""
    if VOCAB not in files.contents or not cuts_like_bert(pipeline):
        return False
    normalizer, model = pipeline["normalizer"], pipeline["model"]
    vocab = {token: index for index, token in enumerate(listed_tokens(files))}
    usual = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "vocab": vocab}
    return (
        normalizer["strip_accents"] in (None, normalizer["lowercase"])
        and all(model.get(key) == value for key, value in usual.items())
        and (template.first, template.separator) == (vocab.get("[CLS]"), vocab.get("[SEP]"))
        and (template.gap, template.second_type) == (1, 1)
        and model.get("max_input_chars_per_word") == 100
        and {token["content"] for token in pipeline["added_tokens"]} == _BERT_SPECIALS & set(vocab)
    )


def _is_bracketed_word(token: dict[str, Any]) -> bool:
    looks_around = token["lstrip"] or token["rstrip"] or token["single_word"]
    return not looks_around and re.fullmatch(r"\[\w+\]", token["content"], re.ASCII) is not None
