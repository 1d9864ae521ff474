"""Sentences as tagged windows, from which their entities can be recovered."""

import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluate.ner.tagging import decode
from preprocess.ner.examples import from_words
from preprocess.ner.files import read_sentences
from preprocess.ner.store import build_store
from preprocess.ner.tags import BIO, BIOES, BMES, labels_for
from preprocess.windows.shape import WindowShape


def recovered(store):
    """What a model finds that always gives the label."""
    labels = store.batch(np.arange(len(store)), store.lengths.max())["label_ids"]
    scores = np.eye(len(store.labels))[np.maximum(labels, 0)]
    return [tuple(each.probabilities) for each in decode(store, scores)]


def test_tags_that_break_their_scheme_are_counted(read, tokenizer):
    store = build_store(read("a B-P\n\nb O\na I-P\n"), tokenizer, WindowShape(16, 8))
    assert store.report["repaired_ids"] == ["1"]
    assert "line 3: word 2 has I-P, which is read as B-P" in store.faults.first_of_kind["repaired"]


def test_cluener_and_all_that_cannot_be_learned_from_it(read, tokenizer):
    records = [
        {"text": "😀北京 北京", "label": {"L": {"北京": [[1, 2], [4, 5]]}}},
        {"text": "人北京", "label": {"L": {"北京": [[0, 1]]}}},
        {"text": "北京人", "label": {"L": {"北京": [[0, 1]]}, "P": {"北京人": [[0, 2]]}}},
        {"text": "aab b", "label": {"P": {"aa": [[0, 1]]}}},
        {"text": "", "label": {}},
        {"text": "人"},
    ]
    store = build_store(
        read("\n".join(map(json.dumps, records))), tokenizer, WindowShape(16, 8), training=True
    )
    assert recovered(store) == [
        ((1, 3, "L"), (4, 6, "L")),
        ((1, 3, "L"),),
        ((0, 3, "P"),),
        ((0, 3, "P"),),
        (),
        (),
    ]
    kinds = ("repaired", "overlapping", "unaligned", "dropped")
    assert [store.report[f"{kind}_ids"] for kind in kinds] == [["1"], ["2"], ["3"], ["5"]]
    assert (len(store), store.report["entities"]) == (5, 6)


WORDS = st.sampled_from(["a", "Abba", "a.b", "北京", "?", "\u200b", "abababab"])
TAGS = st.sampled_from(["O", "B-P", "I-P", "I-P", "I-L"])


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.tuples(WORDS, TAGS), min_size=1, max_size=20), min_size=1, max_size=3),
    st.sampled_from([BIO, BIOES, BMES]),
    st.integers(3, 14),
    st.integers(1, 16),
)
def test_windows_lose_no_entity(tokenizer, rows, scheme, length, stride):
    sentences = [from_words(str(n), *zip(*row), "") for n, row in enumerate(rows)]
    store = build_store(sentences, tokenizer, WindowShape(length, stride), labels_for("PL", scheme))
    assert recovered(store) == [sentence.entities for sentence in sentences]
    assert store.lengths.max() <= length
    assert store.arrays["owned"].sum() == sum(map(len, rows))


def test_wnut17_has_its_published_sizes(public_data, tokenizer):
    for name, sizes in {"train": (3394, 1975), "dev": (1009, 836)}.items():
        sentences = read_sentences([public_data / "wnut17" / f"{name}.conll"])
        store = build_store(sentences, tokenizer, WindowShape(32, 16))
        assert (store.report["sentences"], store.report["entities"]) == sizes
        assert recovered(store) == [sentence.entities for sentence in sentences]
