"""A model's own tokenizer, with each token's character range in the untouched text."""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from contextlib import contextmanager
from pathlib import Path
from typing import Iterable, Iterator, Sequence

import numpy as np
import tokenizers

from mrc_base.errors import UserError
from mrc_base.files import JsonObject, PathLike
from mrc_base.tokenizer_files import PIPELINE, TOKENIZER_CONFIG, VOCAB, TokenizerFiles
from tokenizations.pipeline import (
    BERT_SWITCHES,
    Pipeline,
    byte_level_steps,
    describe,
    has_bert_normalizer,
    listed_tokens,
    special_tokens,
    token_ids_in,
)
from tokenizations.ragged import row_splits
from tokenizations.simplified import simplify
from tokenizations.template import NO_TOKEN, Template
from tokenizations.tokens import (
    Tokens,
    encode_by_word,
    encode_joining_lines,
    encode_whole,
    on_one_line,
)

_CHUNK_CHARACTERS = 500_000  # bounds the working memory
# OpenCC stops at a NUL and neither library takes a lone surrogate. BERT ignores U+FFFD.
_UNREADABLE, _IGNORED = re.compile("[\0\ud800-\udfff]"), "\ufffd"

_BERT_SPECIALS = {"[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"}
_MOST_TOKENS = 2**24

_SPECIAL_TOKEN = re.compile(r"\[.+\]|<.+>")
_STRAY_SHARE = 0.01  # of a vocabulary: so few tokens say nothing about how it was made


class Tokenizer:
    """Encodes text to the ids that transformers gives, without `template`'s special tokens.

    `source` may be a bare vocab.txt. `saved_lower_case` is what we stored with a trained model.
    With `spaced_words`, the first word of a text gets the tokens that it would get after a space.
    With `join_lines`, a line break or tab is read as a space, as BERT reads it.
    """

    def __init__(
        self,
        source: TokenizerFiles | PathLike,
        do_lower_case: bool | None = None,
        to_simplified: bool = False,
        *,
        saved_lower_case: bool | None = None,
        spaced_words: bool = False,
        join_lines: bool = False,
    ) -> None:
        if not isinstance(source, TokenizerFiles):
            source = TokenizerFiles.read({VOCAB: Path(source)})
        self.files, self.vocab_file = source, source.vocabulary_path
        self.to_simplified = bool(to_simplified)
        with _as_user_error(source):
            pipeline = describe(source)
            self.vocabulary = vocabulary_of(pipeline, source)
            self.token_ids = {token: index for index, token in enumerate(self.vocabulary)}
            if has_bert_normalizer(pipeline):
                normalizer = pipeline["normalizer"]
                normalizer["lowercase"], self.casing_reason = choose_lower_case(
                    self.vocabulary, do_lower_case, saved_lower_case, normalizer["lowercase"]
                )
            for step in byte_level_steps(pipeline):
                step["add_prefix_space"] |= spaced_words
            description = json.dumps(pipeline, ensure_ascii=False)
            self._backend = tokenizers.Tokenizer.from_str(description)
            self.template = template_of(self._backend, pipeline, source)
            self._join_lines = join_lines and not splits_like_bert(pipeline)
            encode = encode_joining_lines if self._join_lines else encode_whole
            self._encode_chunk = encode_by_word if splits_like_bert(pipeline) else encode
            plain = is_plain_bert(pipeline, source, self.template)
        self._backend.post_processor = tokenizers.processors.ByteLevel(trim_offsets=False)
        self.do_lower_case = self._lower_cases(pipeline, do_lower_case)

        # A vocab.txt that says it all is saved and hashed alone, so stored runs keep their names.
        whole = {**source.contents, PIPELINE: description.encode("utf-8")}
        whole.pop(TOKENIZER_CONFIG, None)
        self.saved_files = {VOCAB: source.contents[VOCAB]} if plain else whole
        self.saved_config = (
            {"do_lower_case": self.do_lower_case} if plain else _config_of(pipeline, source)
        )
        hashes = {name: _sha256(content) for name, content in sorted(source.contents.items())}
        self.identity = hashes[VOCAB] if plain else _sha256(json.dumps(hashes).encode())
        choices = [self.identity, self.do_lower_case, self.to_simplified, spaced_words]
        choices += ["joined lines"] if self._join_lines else []
        self.fingerprint = _sha256(json.dumps(choices).encode())  # of all that shapes the ids

    def encode(self, texts: Iterable[str]) -> Tokens:
        """Tokenise many texts at once, which is far quicker than one by one."""
        prepared = _chunks(map(self._prepare, texts))
        chunks = [self._encode_chunk(self._backend, chunk) for chunk in prepared]
        return Tokens(
            np.concatenate([chunk.ids for chunk in chunks]),
            np.concatenate([chunk.ranges for chunk in chunks]),
            row_splits(np.concatenate([np.diff(chunk.bounds) for chunk in chunks])),
        )

    def ids_of(self, text: str) -> list[int]:
        """Encode one text, without character ranges."""
        line = on_one_line(text) if self._join_lines else text
        return self._backend.encode(self._prepare(line)).ids

    def text_of(self, index: int) -> str:
        """Decode one token, without its word mark, such as ## or ▁."""
        token, mark = self.vocabulary[index], self.template.continuation_mark
        if mark:
            return token[len(mark) :] if token.startswith(mark) else token
        return self._backend.decode([index], skip_special_tokens=False).lstrip(" ")

    def _prepare(self, text: str) -> str:
        readable = _UNREADABLE.sub(_IGNORED, text)
        return simplify(readable) if self.to_simplified else readable

    def _lower_cases(self, pipeline: Pipeline, wanted: bool | None) -> bool:
        if has_bert_normalizer(pipeline):
            return pipeline["normalizer"]["lowercase"]
        normalizer = self._backend.normalizer
        own = normalizer is not None and "a" in normalizer.normalize_str("A")
        if wanted not in (None, own):
            raise UserError(
                f"{self.vocab_file}: this tokenizer {'always' if own else 'never'} lower-cases, "
                "and only a BERT tokenizer has a choice. Leave out --do_lower_case."
            )
        self.casing_reason = "the tokenizer decides"
        return own


@contextmanager
def _as_user_error(files: TokenizerFiles) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the library raises nothing narrower
        raise UserError(
            f"{files.paths[files.source]}: tokenizers "
            f"{tokenizers.__version__} cannot make a tokenizer of this and the files beside it "
            f"({type(error).__name__}: {str(error)[:200]}). A file is damaged, or needs a newer "
            "release of that library; Python 3.7 has none after 0.20."
        ) from None


def _config_of(pipeline: Pipeline, files: TokenizerFiles) -> JsonObject:
    """Update the model's tokenizer_config.json to match the pipeline that is run.

    transformers lets it overrule tokenizer.json. Without a class, it takes the model family's.
    """
    config = files.object(TOKENIZER_CONFIG)
    if has_bert_normalizer(pipeline):
        config.update({key: pipeline["normalizer"][name] for key, name in BERT_SWITCHES.items()})
    else:
        config.setdefault("tokenizer_class", files.class_in_model_config)
    for step in byte_level_steps(pipeline):
        config["add_prefix_space"] = step["add_prefix_space"]
    return config


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = 0
    for text in texts:
        if size > _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
        chunk.append(text)
        size += len(text)
    yield chunk


def vocabulary_of(pipeline: Pipeline, files: TokenizerFiles) -> list[str]:
    """List the tokens by id. An unused id is spelled as its number."""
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
    """Infer the layout of special tokens from the encodings of one text and of a pair."""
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


def splits_like_bert(pipeline: Pipeline) -> bool:
    """Check that no token can cross a space, a punctuation mark or an ideograph's edge."""
    return (
        has_bert_normalizer(pipeline)
        and pipeline["normalizer"]["clean_text"]
        and pipeline["normalizer"]["handle_chinese_chars"]
        and pipeline.get("pre_tokenizer") == {"type": "BertPreTokenizer"}
        and all(map(_is_bracketed_word, pipeline["added_tokens"]))
    )


def is_plain_bert(pipeline: Pipeline, files: TokenizerFiles, template: Template) -> bool:
    """Check that vocab.txt and the casing describe the tokenizer completely."""
    if VOCAB not in files.contents or not splits_like_bert(pipeline):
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


def _is_bracketed_word(token: JsonObject) -> bool:
    looks_around = token["lstrip"] or token["rstrip"] or token["single_word"]
    return not looks_around and re.fullmatch(r"\[\w+\]", token["content"], re.ASCII) is not None


def choose_lower_case(
    vocabulary: Sequence[str], flag: bool | None, saved: bool | None, declared: bool | None
) -> tuple[bool, str]:
    """Decide whether a BERT tokenizer lower-cases, and give the reason.

    The user's `flag` comes first, then our `saved` setting, then what the model `declared`.
    """
    if flag is not None:
        return flag, "set by --do_lower_case"
    if saved is not None:
        return saved, "saved with the model"
    has_capitals = any(map(_has_capital, vocabulary))
    # Chinese BERT declares itself cased, yet every capital would become [UNK].
    if not has_capitals and (declared or not _needs_marks(vocabulary, declared is False)):
        return True, "the vocabulary has no capitals"
    if declared is not None:
        return declared, "set by the model's tokenizer_config.json or tokenizer.json"
    if has_capitals:
        return False, "the vocabulary has capitals"
    return False, "that would strip marks which the vocabulary's script needs"


def _has_capital(token: str) -> bool:
    return token != token.lower() and not _SPECIAL_TOKEN.fullmatch(token)


def _needs_marks(vocabulary: Sequence[str], declared_cased: bool) -> bool:
    """Check whether lower-casing, which strips accents and splits Hangul, would lose tokens.

    In a script that has capitals, keeping the marks would lose those, so the model must ask for it.
    """
    lost = sum(
        _has_marks(token) and (declared_cased or token == token.upper())
        for token in vocabulary
        if not token.isascii()
    )
    return lost > _STRAY_SHARE * len(vocabulary)


def _has_marks(token: str) -> bool:
    apart = unicodedata.normalize("NFD", token)
    return apart != token or "Mn" in map(unicodedata.category, apart)
