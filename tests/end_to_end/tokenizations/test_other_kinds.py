"""Byte-level BPE and SentencePiece tokenizers in every task's windows."""

import io
import json

import numpy as np
import pytest
from hypothesis import given, settings

from evaluate.reading.ceiling import ceiling
from evaluate.reading.spans import decode
from evaluate.scoring import SQUAD
from models.config import BertConfig
from models.weights.folder import describe_model
from mrc.registry import load_task
from mrc.settings import Settings
from mrc.tasks.base import Result
from mrc_base.errors import UserError
from mrc_base.model_files import find_model
from preprocess.classify import store as classify
from preprocess.classify.examples import Text
from preprocess.ner.build import tokenise
from preprocess.ner.examples import Sentence, from_words
from preprocess.pretraining import store as pretraining
from preprocess.pretraining.blanks import FillMaskWindows, MaskedText
from preprocess.reading import dumps
from preprocess.reading.dumps import write_features
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.store import build_store
from preprocess.windows.cache import DataSource
from preprocess.windows.shape import WindowShape
from tests.unit.tokenizations.published import ALBERT, MODERNBERT, ROBERTA, XLM_R, ours, theirs
from tests.unit.tokenizations.toy import hard_text
from tokenizations.tokenizer import Tokenizer

SHAPE = WindowShape(64, 16, 16)
PASSAGE = "It opened  in 1784.\n\nIts name: 鬱金 香, or   Tulip. "
ANSWERS = ["It", "in 1784.", "Its name", "鬱金", "香", "Tulip"]

each_model = pytest.mark.parametrize("model", [ROBERTA, MODERNBERT, ALBERT])


def windows_for(model, answers, shape=SHAPE):
    questions = [
        Question(text, "What is it?", PASSAGE, (GoldAnswer(text, PASSAGE.index(text)),), "")
        for text in answers
    ]
    return build_store(questions, ours(model), shape, training=True, unanswerable=False)


def their_batch(model, *texts):
    batch = theirs(model)(*texts, padding="max_length", max_length=64, return_token_type_ids=True)
    return [batch[name] for name in ("input_ids", "attention_mask", "token_type_ids")]


def first_row(store):
    batch = store.batch(np.array([0]), 64)
    return [batch[name][0].tolist() for name in ("input_ids", "input_mask", "segment_ids")]


@each_model
def test_padded_windows_are_those_of_transformers(model):
    assert first_row(windows_for(model, ["It"])) == their_batch(model, "What is it?", PASSAGE)
    for parts in [(PASSAGE,), ("A pair", PASSAGE)]:
        store = classify.build_store([Text("0", parts, "a", "")], ours(model), SHAPE, ["a"])
        assert first_row(store) == their_batch(model, *parts)
        assert store.report["pairs"] == len(parts) - 1


@each_model
@pytest.mark.parametrize("shape", [SHAPE, WindowShape(24, 3, 8)])
def test_labels_decode_to_their_answers(model, shape):
    store = windows_for(model, ANSWERS, shape)
    logits = np.zeros((len(store), 64, 2))
    logits[np.arange(len(store)), store.start_positions, 0] = 9
    logits[np.arange(len(store)), store.end_positions, 1] = 9
    decoded = decode(store, logits, n_best=500, max_ans_length=30, unanswerable=False)
    assert list(decoded.answers().values()) == ANSWERS
    for text, start, end, _ in decoded.found["It"]:
        assert text == PASSAGE[start:end] == text.strip() != ""
    assert ceiling(store, SQUAD, max_ans_length=30, unanswerable=False)["em"] == 100


@each_model
@settings(max_examples=40)
@given(hard_text)
def test_ranges_stay_in_order_and_off_white_space(model, text):
    ids, ranges, bounds = ours(model).encode([" a ", text])
    own = ranges[bounds[1] :]
    assert ids[bounds[1] :].tolist() == ours(model).ids_of(text)
    assert (np.diff(own, axis=0) >= 0).all()
    for start, end in own:
        assert 0 <= start <= end <= len(text)
        assert text[start:end] == text[start:end].strip()


def test_the_compact_dump_tells_a_layout_that_is_not_berts(monkeypatch):
    monkeypatch.setattr(dumps, "MAX_PADDED_BYTES", 0)
    file = io.BytesIO()
    dumps.write_npy(windows_for(ROBERTA, ["It"]), file)
    file.seek(0)
    assert np.load(file)[["gap", "passage_segment"]].tolist() == [(2, 0)]


@each_model
def test_given_words_get_their_leading_space(model, tmp_path):
    from transformers import AutoTokenizer

    words = ["Alden", "built", "鬱", "Tulipville", "."]
    text = " ".join(words)
    ranges = [(text.index(word), text.index(word) + len(word)) for word in words]
    tokenizer = ours(model, spaced_words=True)
    (sentence,) = tokenise([Sentence("0", text, None, "", ranges)], tokenizer)

    describe_model(tmp_path, BertConfig(len(tokenizer.vocabulary)), tokenizer, {})
    (tmp_path / "config.json").write_bytes(find_model(model, weights=False).config.read_bytes())
    reading_ours = AutoTokenizer.from_pretrained(tmp_path)
    for peer, space in [(theirs(model), " "), (reading_ours, "")]:
        given = [space + word for word in words]
        expected = peer(given, is_split_into_words=True, add_special_tokens=False)
        assert sentence.ids.tolist() == expected["input_ids"]
        assert sentence.firsts.tolist() == list(map(expected.word_ids().index, range(len(words))))
    reopened = Tokenizer(find_model(str(tmp_path), weights=False).tokenizer)
    assert (reopened.template, reopened.ids_of(text)) == (
        tokenizer.template,
        tokenizer.ids_of(text),
    )


@each_model
def test_running_text_is_cut_into_words_at_spaces_punctuation_and_ideographs(model):
    text = "  Tulipville,  鬱 金\n\nis near."
    (sentence,) = tokenise([Sentence("0", text, None, "")], ours(model, spaced_words=True))
    words = [text[start:end] for start, end in sentence.ranges]
    assert words == ["Tulipville", ",", "鬱", "金", "is", "near", "."]


@pytest.mark.parametrize("model", [ROBERTA, XLM_R])
def test_running_text_gets_the_tokens_of_a_column_of_its_words(model):
    texts = {
        "我在北京大学读书": list("我在北京大学读书"),
        "To Paris,  then": ["To", "Paris", ",", "then"],
    }
    for text, words in {**texts, "": [], " ": []}.items():
        both = [Sentence("0", text, None, ""), from_words("1", words, None, "")]
        running, column = tokenise(both, ours(model, spaced_words=True))
        assert [text[start:end] for start, end in running.ranges] == words
        assert running.ids.tolist() == column.ids.tolist()
        assert running.firsts.tolist() == column.firsts.tolist()


def test_classic_features_have_the_models_own_padding(tmp_path):
    source, *outputs = (tmp_path / name for name in ("in.jsonl", "examples", "features"))
    source.write_text(json.dumps({"question": "What?", "context": "This"}))
    write_features(source, outputs, ours(ROBERTA), max_query_length=4, max_seq_length=9)
    (window,) = json.loads(outputs[1].read_text())
    assert window["tokens"][-3:] == ["</s>", "<pad>", "<pad>"]
    assert (window["input_ids"][-3:], window["input_mask"][-3:]) == ([2, 1, 1], [1, 0, 0])


@each_model
def test_a_blank_is_the_models_own_mask_and_is_filled_with_text(model):
    tokenizer = ours(model)
    store = FillMaskWindows([MaskedText("0", "the [MASK] is play[MASK] <mask>")], tokenizer, SHAPE)
    batch = store.batch(np.array([0]), 64)
    hidden = batch["input_ids"][0, batch["masked_lm_positions"][0]]
    assert hidden.tolist() == [tokenizer.template.mask] * 2
    logits = np.zeros((2, len(tokenizer.vocabulary)))
    logits[[0, 1], [tokenizer.ids_of("a band")[-1], tokenizer.token_ids["ing"]]] = 9
    result = Result(load_task("pretrain"), store, {"logits": [logits]}, Settings(n_best=3))
    predictions = result.task.decode([result]).files()["predictions.json"]
    assert predictions == {"0": "the band is playing <mask>"}


def test_pretraining_hides_text_alone_in_robertas_layout(tmp_path):
    (tmp_path / "text.txt").write_text("One two three.\nFour five six.\n\n" * 20)
    source = DataSource([tmp_path / "text.txt"], cache_dir=tmp_path)
    fields = pretraining.load_store(source, ours(ROBERTA), SHAPE, 5).fields(np.arange(20), 14)
    assert (fields["input_ids"][:, [0, 5, 6, 11, 12, 13]] == [0, 2, 2, 2, 1, 1]).all()
    assert not fields["segment_ids"].any()
    assert set(fields["masked_lm_positions"].ravel()) == {0, 1, 2, 3, 4, 7, 8, 9, 10}
    assert 50264 in fields["input_ids"]


def test_casing_is_not_for_the_user_to_change():
    with pytest.raises(UserError, match="never lower-cases"):
        Tokenizer(ours(ROBERTA).files, do_lower_case=True)
    assert ours(ALBERT).do_lower_case
