"""From NER's files to tagged windows, and back to the same entities."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluate.ner.tagging import decode
from mrc_base.errors import UserError
from preprocess.ner.build import build_store
from preprocess.ner.examples import from_words
from preprocess.ner.files import read_sentences
from preprocess.ner.tags import BIO, BIOES, BMES, chunks_of, labels_for, may_follow, tags_of
from tokenizations.wordpiece import Tokenizer


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    path = tmp_path_factory.mktemp("ner") / "vocab.txt"
    path.write_bytes("[PAD] [UNK] [CLS] [SEP] a b ##a ##b . 北 京 人".replace(" ", "\n").encode())
    return Tokenizer(path, do_lower_case=True)


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        (tmp_path / "data").write_bytes(content.encode(encoding))
        return read_sentences([tmp_path / "data"], encoding)

    return read


def mentions(sentence):
    return [(sentence.text[start:end], type_) for start, end, type_ in sentence.entities]


def recovered(store):
    """What a model finds that always gives the label."""
    labels = store.batch(np.arange(len(store)), store.lengths.max())["label_ids"]
    scores = np.eye(len(store.labels))[np.maximum(labels, 0)]
    return [tuple(each.probabilities) for each in decode(store, scores)]


@pytest.mark.parametrize(
    "tags",
    [
        "B-P I-P I-P B-P O B-L",
        "I-P I-P I-P B-P O I-L",
        "B-P I-P E-P S-P O S-L",
        "B-P M-P E-P S-P O S-L",
        "B_P I_P L_P U_P O U_L",
    ],
)
def test_every_scheme_gives_the_same_entities(read, tags):
    rows = [
        f"{word} NN {tag}"
        for word, tag in zip(["Ann", "B.", "Lee", "Bo", "in", "Rome"], tags.split())
    ]
    (sentence,) = read("\ufeff" + "\r\n".join(["-DOCSTART- -X- O", "", "# id = 7", *rows]))
    assert (sentence.text, sentence.repair) == ("Ann B. Lee Bo in Rome", "")
    assert mentions(sentence) == [("Ann B. Lee", "P"), ("Bo", "P"), ("Rome", "L")]


def test_odd_words_are_words(read):
    first, second = read("[\tO\n#\tO\n#tag\tB-X\nNew York\tB-L\n\t\n#\tO\n\u3000\tO\n\u2028x\tO\n")
    assert (first.text, second.text) == ("[ # #tag New York", "# \u3000 \u2028x")
    assert mentions(first) == [("#tag", "X"), ("New York", "L")]
    assert second.source.endswith("data, line 6")


def test_a_column_of_chinese_has_no_added_spaces(read):
    (sentence,) = read("北 B-L\n京 E-L\n  O\n人 O\n", "gb18030")
    assert (sentence.text, mentions(sentence)) == ("北京 人", [("北京", "L")])


def test_tags_that_break_their_scheme_are_counted(read, tokenizer):
    report = build_store(read("a B-P\n\nb O\na I-P\n"), tokenizer, 16, 8).report
    assert report["repaired_ids"] == ["1"]
    assert "line 3: word 2 has I-P, which is read as B-P" in report["first_faults"]["repaired"]


@pytest.mark.parametrize(
    "content, texts",
    [
        (" Ann took  vitamin B\n\nPlan B\n", [" Ann took  vitamin B", "Plan B"]),
        (
            "北京是一座城市。\n他住在北京。\n\n好的，谢谢你。",
            ["北京是一座城市。", "他住在北京。", "好的，谢谢你。"],
        ),
        ("Ann\nleft\n\nBo\n", ["Ann left", "Bo"]),
        ('{"text": "Ann"}\n{"tokens": ["Bo", "left"]}', ["Ann", "Bo left"]),
    ],
)
def test_unlabelled_text(read, content, texts):
    assert [(each.text, each.entities) for each in read(content)] == [(t, None) for t in texts]


def test_ids_run_through_the_files(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a O\n\nb O\n"))
    (tmp_path / "b").write_text('[{"text": "a"}, {"id": 1, "tokens": ["a"], "ner_tags": ["B-P"]}]')
    sentences = read_sentences([tmp_path / "a.gz", tmp_path / "b"])
    assert [each.id for each in sentences] == ["0", "1", "2", "1#2"]
    assert mentions(sentences[-1]) == [("a", "P")]


def test_cluener_and_all_that_cannot_be_learned_from_it(read, tokenizer):
    records = [
        {"text": "😀北京 北京", "label": {"L": {"北京": [[1, 2], [4, 5]]}}},
        {"text": "人北京", "label": {"L": {"北京": [[0, 1]]}}},
        {"text": "北京人", "label": {"L": {"北京": [[0, 1]]}, "P": {"北京人": [[0, 2]]}}},
        {"text": "aab b", "label": {"P": {"aa": [[0, 1]]}}},
        {"text": "", "label": {}},
        {"text": "人"},
    ]
    store = build_store(read("\n".join(map(json.dumps, records))), tokenizer, 16, 8, training=True)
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


@pytest.mark.parametrize(
    "content, cause",
    [
        (" \n", "the file is empty"),
        ("-DOCSTART- O\n", "holds no sentences"),
        ("a O\nb O\nc PER\n", "line 3: 'PER' is not a tag"),
        ("a O\nb\n", "line 2: 'b' needs a word and a tag"),
        ('{"text": "a"}\n{"sentence": "a"}', "line 2: has no 'text'"),
        ('{"text": "a", "label": "sport"}', "line 1: 'label' must be like"),
        ('{"text": "a", "label": {"P": {"a": [0, 0]}}}', r"must be \[first, last\]"),
        ('{"text": "a", "label": {"P": {"b": [[0, 0]]}}}', "'b' is not in the text"),
        ('{"tokens": ["a"], "tags": [3]}', "a name such as O or B-PER, not 3"),
        ('[{"tokens": ["a"], "tags": []}]', r"\[0\]: has 1 tokens and 0 tags"),
    ],
)
def test_bad_files_are_refused(read, content, cause):
    with pytest.raises(UserError, match=f"data.*{cause}"):
        read(content)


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
    store = build_store(sentences, tokenizer, length, stride, labels_for("PL", scheme))
    assert recovered(store) == [sentence.entities for sentence in sentences]
    assert store.lengths.max() <= length
    assert store.tables.owned.sum() == sum(map(len, rows))


@pytest.mark.parametrize("scheme", [BIO, BIOES, BMES])
def test_the_allowed_moves_are_those_that_a_scheme_can_write(scheme):
    chance, labels = np.random.RandomState(0), labels_for("PL", scheme)
    tags = tags_of(chunks_of(list(chance.choice(labels_for("PL", BIO), 3000))), 3000, scheme)
    allowed = {(a, b) for a in labels for b in labels if may_follow(a, b, scheme)}
    assert allowed == set(zip(tags, tags[1:]))


@pytest.mark.main_stack
def test_wnut17_has_its_published_sizes(public_data, tokenizer):
    for name, sizes in {"train": (3394, 1975), "dev": (1009, 836)}.items():
        sentences = read_sentences([public_data / "wnut17" / f"{name}.conll"])
        store = build_store(sentences, tokenizer, 32, 16)
        assert (store.report["sentences"], store.report["entities"]) == sizes
        assert recovered(store) == [sentence.entities for sentence in sentences]
