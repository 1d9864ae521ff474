"""From text to masked pairs of segments."""

import numpy as np
import pytest

from mrc_base.errors import UserError
from preprocess.pretraining.store import TextWindows, build_corpus, load_store
from preprocess.windows.cache import DataSource
from preprocess.windows.features import Draw
from preprocess.windows.shape import WindowShape
from tokenizations.tokenizer import Tokenizer

CLS, SEP, MASK, FIRST_WORD = 2, 3, 4, 5
WORDS, PER_DOCUMENT = 6000, 100


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    path = tmp_path_factory.mktemp("vocabulary") / "vocab.txt"
    words = [f"w{number}" for number in range(WORDS)]
    path.write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]))
    return Tokenizer(path, True)


def counting(first, *lengths):
    """Sentences whose words count upwards, so that a token tells where it came from."""
    bounds = first + np.cumsum([0, *lengths])
    return [" ".join(f"w{n}" for n in range(*pair)) for pair in zip(bounds, bounds[1:])]


@pytest.fixture(scope="module")
def store(tokenizer):
    chance, documents = np.random.RandomState(0), []
    for first in range(0, WORDS, PER_DOCUMENT):
        lengths = chance.multinomial(PER_DOCUMENT - 12, [1 / 12] * 12) + 1
        documents.append(counting(first, *lengths))
    return TextWindows(*build_corpus(documents, tokenizer, 37), tokenizer, 5)


def segments(fields, row):
    """The two segments' word numbers, with the masks undone."""
    ids = fields["input_ids"][row, : fields["input_mask"][row].sum()].copy()
    real = fields["masked_lm_positions"][row] > 0
    ids[fields["masked_lm_positions"][row, real]] = fields["masked_lm_ids"][row, real]
    middle, last = np.flatnonzero(ids == SEP)
    assert ids[0] == CLS and last == len(ids) - 1
    assert np.flatnonzero(fields["segment_ids"][row]).tolist() == [*range(middle + 1, last + 1)]
    return ids[1:middle] - FIRST_WORD, ids[middle + 1 : last] - FIRST_WORD


def test_every_token_is_in_one_window_or_counted(tokenizer):
    documents = [counting(0, 3, 4, 3, 25, 2, 2), ["\0"], counting(39, 1), counting(40, 5)]
    corpus, report = build_corpus(documents, tokenizer, 10)
    spans = list(zip(corpus.starts, corpus.ends))
    assert spans == [(0, 10), (10, 18), (18, 26), (26, 35), (35, 39), (40, 45)]
    assert corpus.cuts[0] in (3, 7) and corpus.cuts[4] == 37
    assert ((corpus.starts < corpus.cuts) & (corpus.cuts < corpus.ends)).all()
    assert (report["tokens"], report["sentences_cut"], report["tokens_dropped"]) == (45, 2, 1)


def test_the_label_says_whether_the_second_segment_follows(store):
    windows, labels = np.arange(len(store)), []
    for batch in range(5):
        fields = store.batch(windows, 40, Draw(1, batch))
        assert (fields["input_mask"].sum(axis=1) == store.lengths).all()
        for row, label in enumerate(fields["next_sentence_labels"]):
            first, second = segments(fields, row)
            if label:
                assert first[0] // PER_DOCUMENT != second[0] // PER_DOCUMENT
            else:
                assert (np.diff([*first, *second]) == 1).all()
        labels.append(fields["next_sentence_labels"])
    assert 0.45 < np.mean(labels) < 0.55 and (labels[0] != labels[1]).any()


def test_one_document_lends_itself_false_segments(tokenizer):
    store = TextWindows(*build_corpus([counting(0, *[4] * 40)], tokenizer, 8), tokenizer, 5)
    fields = store.batch(np.arange(20), 11)
    follows = [
        second[0] == first[-1] + 1 for first, second in map(segments, [fields] * 20, range(20))
    ]
    assert follows == (fields["next_sentence_labels"] == 0).tolist() and 0 < sum(follows) < 20


def test_masks_follow_the_recipe(store):
    windows, shown, hidden = np.arange(len(store)), [], []
    counts = np.clip(np.rint(0.15 * store.lengths), 1, 5)
    assert counts.min() < 5 < np.rint(0.15 * store.lengths).max()
    assert store.loss_counts(windows) == [counts.sum(), len(store)]
    for batch in range(10):
        fields = store.batch(windows, 40, Draw(1, batch))
        positions = fields["masked_lm_positions"]
        assert [len(set(row) - {0}) for row in positions] == counts.tolist()
        shown += np.take_along_axis(fields["input_ids"], positions, 1)[positions > 0].tolist()
        hidden += fields["masked_lm_ids"][positions > 0].tolist()
    assert min(hidden) >= FIRST_WORD
    assert np.mean(np.equal(shown, MASK)) == pytest.approx(0.8, abs=0.015)
    assert np.mean(np.equal(shown, hidden)) == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("draw", [None, Draw(2**32 - 1, 7)])
def test_a_window_depends_on_the_draw_and_not_on_its_company(store, draw):
    together, alone = (store.fields(np.array(each), 40, draw) for each in ([3, 9, 5], [5]))
    for name in alone:
        np.testing.assert_array_equal(together[name][2], alone[name][0])
    for other in (Draw(2**32 - 1, 8), Draw(1, 7)):
        positions = store.fields(np.array([5]), 40, other)["masked_lm_positions"]
        assert (positions != alone["masked_lm_positions"]).any()


@pytest.mark.parametrize(
    "text, length, message",
    [
        (" \n", 16, "corpus: the file is empty"),
        ("w1 w2", 16, "corpus: 2 tokens make 1 window"),
        ("w1 w2", 4, "--max_seq_length 4 leaves no room"),
        ('{"context": "w1", "question": ', 16, "corpus, line 1.*cut short"),
    ],
)
def test_refusals(tokenizer, tmp_path, text, length, message):
    (tmp_path / "corpus").write_text(text)
    with pytest.raises(UserError, match=message):
        load_store(DataSource([tmp_path / "corpus"]), tokenizer, WindowShape(length), 5)
