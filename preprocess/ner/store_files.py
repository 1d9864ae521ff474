"""Tagged windows as an entry of the cache."""

from __future__ import annotations

from typing import Sequence

from mrc_base.files import PathLike
from preprocess.ner.build import build_store
from preprocess.ner.examples import Entity, Sentence
from preprocess.ner.files import read_sentences
from preprocess.ner.store import Tables, TaggedStore
from preprocess.windows.cache import Built, cached
from preprocess.windows.entries import Entry, pack_json, unpack_json
from preprocess.windows.features import at_most
from tokenizations.wordpiece import Tokenizer


def load_store(
    paths: Sequence[PathLike],
    tokenizer: Tokenizer,
    max_seq_length: int,
    doc_stride: int,
    labels: Sequence[str] = (),
    training: bool = False,
    limit: int | None = None,
    encoding: str | None = None,
    cache_dir: PathLike | None = None,
) -> TaggedStore:
    def build() -> Built:
        sentences = at_most(limit, read_sentences(paths, encoding))
        store = build_store(sentences, tokenizer, max_seq_length, doc_stride, labels, training)
        packed = pack_json([(each.id, each.text, each.entities, each.source) for each in sentences])
        about = {"labels": store.labels, "report": store.report}
        return {**store.tables._asdict(), "sentences": packed}, about

    key = ["ner", max_seq_length, doc_stride, labels, training, limit, encoding]
    entry = cached(paths, tokenizer, key, build, cache_dir)
    report = entry.about["report"]
    faults = {kind: entry.renamed(fault) for kind, fault in report["first_faults"].items()}
    return TaggedStore(
        Tables(*(entry.arrays[name] for name in Tables._fields)),
        entry.about["labels"],
        {**report, "first_faults": faults},
        lambda: _unpack_sentences(entry),
    )


def _unpack_sentences(entry: Entry) -> list[Sentence]:
    return [
        Sentence(
            id_,
            text,
            None if entities is None else tuple(map(Entity._make, entities)),
            entry.renamed(source),
        )
        for id_, text, entities, source in unpack_json(entry.arrays["sentences"])
    ]
