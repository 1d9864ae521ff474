import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluate.reading.edges import corrected_edges


def corrected(marked):
    """The answer for the span between the two ^ of a passage."""
    before, span, after = marked.split("^")
    passage = before + span + after
    return passage[slice(*corrected_edges(passage, len(before), len(before + span)))]


@pytest.mark.parametrize(
    ("marked", "answer"),
    [
        ("kept at -^18 degrees^.", "-18 degrees"),
        ("-^2.4%^ last year", "-2.4%"),
        ("a loss (−^350^)", "−350"),
        ("fell to\n–^.5^", "–.5"),
        ("balance: -^$350^", "-$350"),
        ("balance: $-^350^", "-350"),
        ('it read "-^18^"', "-18"),
        ("x=-^3^", "-3"),
        ("in 2019 -^5%^", "-5%"),
        ("温度为-^18度^", "-18度"),
        ("気温は－^５度^", "－５度"),
    ],
)
def test_a_minus_sign_stays_with_its_number(marked, answer):
    assert corrected(marked) == answer


@pytest.mark.parametrize(
    "marked",
    [
        *("1914-^1918^", "1914 -^1918^", "1914 - ^1918^", "COVID-^19^", "5%-^10%^", "(a)-^3^"),
        *('5"-^6^', "then --^5 more^", "a -^b^", "歼-^20^", "1914年-^1918年^", "^18^ -"),
    ],
)
def test_a_hyphen_is_no_sign(marked):
    assert corrected(marked) == marked.split("^")[1]


@pytest.mark.parametrize(
    ("marked", "answer"),
    [
        ("(by ^12%),^ the firm", "12%"),
        ("cheap ^($45^).", "$45"),
        ("cheap (^$45).^", "$45"),
        ("by ^12%.^ Then", "12%"),
        ("^Paris (France),^ and", "Paris (France)"),
        ("^Paris (^France)", "Paris"),
        ("^Paris (France^) and", "Paris (France)"),
        ("(^CO) gas^", "(CO) gas"),
        ("^f(g(x^))", "f(g(x))"),
        ("^(-^18)", "(-"),
        ("^(-18^)", "-18"),
        ('said "^no,"^ and', "no"),
        ('in "^1984"^', "1984"),
        ("^the “Iron Lady^” of", "the “Iron Lady”"),
        ("^《红楼梦^》", "红楼梦"),
        ("《^甲》和《乙^》", "《甲》和《乙》"),
    ],
)
def test_stray_punctuation_goes_and_pairs_are_completed(marked, answer):
    assert corrected(marked) == answer


@pytest.mark.parametrize(
    "span",
    [
        "(a) and (b)",
        "[0, 1)",
        "《红楼梦》",
        '"no"',
        "„nein“",
        '12"',
        "the U.S.",
        "dogs'",
        ":)",
        "C++",
    ],
)
def test_what_belongs_to_an_answer_stays(span):
    assert corrected(f"it is ^{span}^ here") == span


@given(st.text('a1 \n-$.,%()"“”《》', min_size=1, max_size=12), st.data())
def test_no_letter_or_digit_is_gained_or_lost(passage, data):
    start = data.draw(st.integers(0, len(passage)))
    end = data.draw(st.integers(start, len(passage)))
    first, stop = corrected_edges(passage, start, end)
    text = passage[first:stop]
    assert 0 <= first <= stop <= len(passage) and text == text.strip()
    assert bool(text) == bool(passage[start:end].strip())
    assert list(filter(str.isalnum, text)) == list(filter(str.isalnum, passage[start:end]))
