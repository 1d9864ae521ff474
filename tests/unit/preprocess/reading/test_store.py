import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mrc_base.errors import UserError
from preprocess.windows.shape import WindowShape
from tests.unit.preprocess.toy import ask, labelled_ranges, store_of, tokenizer
from tests.unit.preprocess.windows.test_shape import slide
from tests.unit.tokenizations.toy import hard_text


@settings(max_examples=60)
@given(hard_text, hard_text, st.integers(1, 12), st.integers(1, 20))
@example("", "", 1, 1)
def test_a_window_is_the_question_and_a_part_of_the_passage(context, text, least_room, stride):
    shape = WindowShape(7 + least_room, stride, 4)
    store = store_of(ask("b"), ask(context, text=text), shape=shape, training=False)
    passage, query = tokenizer().encode([context]), tokenizer().ids_of(text)
    cls, sep = tokenizer().ids_of("[CLS][SEP]")
    head = [cls, *query[:4], sep]
    spans = slide(len(passage.ids), shape.max_seq_length - len(head) - 1, stride)
    assert store.example_index.tolist() == [0] + [1] * len(spans)
    assert store.report["truncated_questions"] == (len(query) > 4)

    batch, owned = store.batch(range(len(store)), shape.max_seq_length), []
    for window, span in enumerate(spans, 1):
        ids = [*head, *passage.ids[span], sep]
        padding = [0] * (shape.max_seq_length - len(ids))
        assert batch["input_ids"][window].tolist() == ids + padding
        assert batch["input_mask"][window].tolist() == [1] * len(ids) + padding
        assert (
            batch["segment_ids"][window].tolist()
            == [0] * len(head) + [1] * (len(span) + 1) + padding
        )
        ranges = store.char_ranges([window] * len(ids), range(len(ids))).tolist()
        assert ranges == [[0, 0]] * len(head) + passage.ranges[span].tolist() + [[0, 0]]
        owned += ranges[store.owned_begin[window] : store.owned_end[window]]
    assert owned == passage.ranges.tolist()
    assert {values.dtype for values in batch.values()} == {np.dtype(np.int32)}


@settings(max_examples=60)
@given(st.integers(0, 25), st.integers(1, 14))
@example(0, 1)
@example(25, 1)
def test_only_windows_that_hold_the_whole_answer_are_labelled(first, size):
    context = " ".join("abcdefghijklmnopqrstuvwxyz")
    text = context[2 * first : 2 * (first + size) - 1]
    last = first + len(text.split()) - 1
    store = store_of(ask(context, (text, 2 * first)))
    holds = [first in span and last in span for span in slide(26, 11, 4)]
    assert (store.start_positions > 0).tolist() == (store.end_positions > 0).tolist() == holds
    assert labelled_ranges(store) == [(0, 2 * first, 2 * last + 1)] * sum(holds)
    assert store.report["longer_than_window"] == (not any(holds))


def test_offsets_beyond_sixteen_bits():
    store = store_of(ask(" " * 70_000 + "a", ("a", 70_000)))
    assert labelled_ranges(store) == [(0, 70_000, 70_001)]


def test_unknown_tokens_are_counted_once_a_passage():
    store = store_of(ask("😀 b", text="a"), ask("😀 b", text="a"), training=False)
    assert store.report["unknown_token_share"] == 1 / 4


@pytest.mark.parametrize(
    "lengths, flag",
    [((64, 0, 8), "doc_stride"), ((64, 8, -1), "max_query_length"), ((67, 8, 64), "no room")],
)
def test_impossible_shapes_are_refused(lengths, flag):
    with pytest.raises(UserError, match=flag):
        store_of(ask("a"), shape=WindowShape(*lengths))
