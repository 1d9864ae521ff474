"""Labels, token ids and the size of the store, on whole public data sets."""

from functools import lru_cache

import pytest

from mrc_base.model_files import find_model
from preprocess.reading.store import load_store
from preprocess.windows.cache import DataSource
from preprocess.windows.shape import WindowShape
from tests.unit.preprocess.toy import labelled_ranges
from tokenizations.tokenizer import Tokenizer

CHINESE, ENGLISH = "google-bert/bert-base-chinese", "google/bert_uncased_L-2_H-128_A-2"
MODEL_OF = {
    "cmrc2018/cmrc2018_train.json": CHINESE,
    "cmrc2018/cmrc2018_dev.json": CHINESE,
    "layouts/cmrc2018_dev_original.json": CHINESE,
    "layouts/dureader_robust_dev.json": CHINESE,
    "layouts/covid_qa.json": ENGLISH,
    "layouts/mrqa_squad_dev.jsonl.gz": ENGLISH,
}


@lru_cache(maxsize=None)
def tokenizer_of(model):
    return Tokenizer(find_model(model, weights=False).vocab, do_lower_case=True)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("features")


@pytest.fixture
def load(public_data, cache):
    def load_file(name):
        tokenizer, shape = tokenizer_of(MODEL_OF[name]), WindowShape(512, 128, 64)
        source = DataSource([public_data / name], training=True, cache_dir=cache / name)
        return load_store(source, tokenizer, shape, unanswerable=False)

    return load_file


def folded(text):
    return " ".join(text.lower().split())


@pytest.mark.parametrize("name", MODEL_OF)
def test_every_answer_in_its_passage_becomes_a_tight_label(load, name):
    store = load(name)
    for question in store.examples:
        if question.id in store.report["dropped_ids"]:
            assert not any(folded(text) in folded(question.context) for text, _ in question.answers)

    windows, labels = store.start_positions.nonzero()[0], labelled_ranges(store)
    first_ends = store.char_ranges(windows, store.start_positions[windows])[:, 1]
    last_starts = store.char_ranges(windows, store.end_positions[windows])[:, 0]
    for (index, start, end), first_end, last_start in zip(labels, first_ends, last_starts):
        question = store.examples[index]
        # The label holds a gold answer, and would not without its first or its last token.
        whole, *shorter = (
            folded(question.context[left:right])
            for left, right in ((start, end), (first_end, end), (start, last_start))
        )
        golds = [folded(text.strip("\u200b\u200e\ufeff")) for text, _ in question.answers]
        assert any(gold in whole and all(gold not in part for part in shorter) for gold in golds), (
            question.id
        )
    unlabelled = store.report["dropped"] + store.report["longer_than_window"]
    assert len({index for index, _, _ in labels}) == len(store.examples) - unlabelled


@pytest.mark.parametrize("name", MODEL_OF)
def test_token_ids_equal_those_of_transformers(load, name):
    import transformers

    theirs = transformers.AutoTokenizer.from_pretrained(MODEL_OF[name], do_lower_case=True)
    texts = sorted({text for each in load(name).examples for text in (each.text, each.context)})
    expected = theirs(texts, add_special_tokens=False, verbose=False)["input_ids"]
    ids, _, bounds = tokenizer_of(MODEL_OF[name]).encode(texts)
    assert [ids[top:bottom].tolist() for top, bottom in zip(bounds, bounds[1:])] == expected


def test_cmrc_has_its_known_repairs_and_takes_under_a_kilobyte_a_window(load, cache):
    name = "cmrc2018/cmrc2018_train.json"
    store = load(name)
    assert (store.report["repaired"], store.report["dropped"]) == (21, 0)
    assert load("cmrc2018/cmrc2018_dev.json").report["repaired"] == 3
    assert (store.answer_lengths > 50).sum() == 692
    assert sum(path.stat().st_size for path in (cache / name).rglob("*")) < 1000 * len(store)
