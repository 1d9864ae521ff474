import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc.inference.documents.chunking import LARGEST, chunk_ranges

BITS = ["word ", "It ends. ", "句子。", "😀", "x", "\n", "\n\n", " \n \n", "\n\n# Title\n\n", "\t"]
texts = st.lists(
    st.tuples(st.sampled_from(BITS), st.sampled_from([1, 2, 40, 700])), max_size=8
).map(lambda runs: "".join(bit * count for bit, count in runs))


def chunks(text):
    return [text[start:end] for start, end in chunk_ranges(text)]


@settings(max_examples=60)
@given(texts | st.text())
def test_chunks_hold_all_the_text_once_and_none_is_too_large(text):
    bare = ["".join(chunk.split()) for chunk in chunks(text)]
    assert "".join(bare) == "".join(text.split())
    assert all(0 < len(each.encode()) <= LARGEST for each in bare)


@settings(max_examples=40)
@given(texts, st.sampled_from(["\r\n", "\r"]))
def test_line_ends_move_no_chunk_ranges(text, end):
    assert [each.replace(end, "\n") for each in chunks(text.replace("\n", end))] == chunks(text)


def test_a_heading_stays_with_its_paragraph_and_short_ones_are_joined():
    body = "Some words here. " * 14 + "The end."
    first, second = f"Short.\n\n{body}", f"## {'A long title ' * 5}\n\n{body * 2}"
    assert chunks(f"\n{first}{body}\n\n{second}\n") == [first + body, second]
    assert chunks(f"{body}\n\n{second}") == [f"{body}\n\n{second}"]


@pytest.mark.parametrize(
    "sentence", ["Dr. Ada wrote it in the year 1843. ", "她在那一年写下了它。"]
)
def test_a_long_paragraph_is_cut_evenly_between_sentences(sentence):
    found = chunks(sentence * 50)
    assert len(found) == 2 and abs(len(found[0]) - len(found[1])) <= 2 * len(sentence)
    assert all(each.startswith(sentence) for each in found)
