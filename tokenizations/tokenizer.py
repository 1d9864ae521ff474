"""A model's own tokenizer, with each token's character range in the untouched text."""

from __future__ import annotations

import hashlib
import json
import re
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterable, Iterator

import numpy as np
import tokenizers

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.tokenizer_files import PIPELINE, TOKENIZER_CONFIG, VOCAB, TokenizerFiles
from tokenizations.casing import choose_lower_case
from tokenizations.inspection import cuts_like_bert, is_plain_bert, template_of, vocabulary_of
from tokenizations.pipeline import (
    BERT_SWITCHES,
    Pipeline,
    byte_level_steps,
    describe,
    has_bert_normalizer,
)
from tokenizations.runs import run_bounds
from tokenizations.simplified import simplify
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


class Tokenizer:
    """Gives the ids that transformers gives, and adds no special tokens: `template` has those.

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
        with _explained(source):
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
            self._join_lines = join_lines and not cuts_like_bert(pipeline)
            encode = encode_joining_lines if self._join_lines else encode_whole
            self._encode_chunk = encode_by_word if cuts_like_bert(pipeline) else encode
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
            run_bounds(np.concatenate([np.diff(chunk.bounds) for chunk in chunks])),
        )

    def ids_of(self, text: str) -> list[int]:
        """The ids of one text, without ranges."""
        line = on_one_line(text) if self._join_lines else text
        return self._backend.encode(self._prepare(line)).ids

    def text_of(self, index: int) -> str:
        """What a token stands for, without the mark that tells where in a word it goes."""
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
                "and only a BERT tokenizer can be told otherwise. Leave out --do_lower_case."
            )
        self.casing_reason = "the tokenizer decides"
        return own


@contextmanager
def _explained(files: TokenizerFiles) -> Iterator[None]:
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


def _config_of(pipeline: Pipeline, files: TokenizerFiles) -> dict[str, Any]:
    """The model's tokenizer_config.json, brought into line with what is run.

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
