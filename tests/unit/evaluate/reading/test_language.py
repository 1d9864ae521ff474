import pytest

from evaluate.reading.language import language_of
from preprocess.reading.examples import Question
from preprocess.reading.files import read_questions


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ("这只红色的狐狸叫做 Reynard，住在森林里。", "simplified"),
        ("這隻紅色的狐狸住在森林裡。", "traditional"),
        ("The word for a fox is written 狐 by those who live in the north.", "english"),
        ("Was ist in der Stadt am Fluss so alt wie die Brücke?", "other"),
        ("Мост построили в 1902 году.", "other"),
        ("東京都知事選挙は四年に一度行われる。", "japanese"),
        ("서울(漢城)은 한국의 수도이다.", "korean"),
        ("สะพานนี้สร้างขึ้นในปี 1902", "unspaced"),
        ("red fox 红狐", None),
        ("1, 2, 3", None),
    ],
)
def test_a_sentence(context, expected):
    assert language_of([Question("q", "", context, None)]) == expected


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("drcd/dev_part.json", "traditional"),
        ("cmrc2018/cmrc2018_dev.json", "simplified"),
        ("jsquad/valid-v1.3.json", "japanese"),
        ("squad1/dev_500.json", "english"),
        ("layouts/covid_qa.json", "english"),
    ],
)
def test_a_public_set(public_data, file, expected):
    assert language_of(read_questions([public_data / file])) == expected
