"""Several spans on whole public files, and with published tokenizers."""

import random

import pytest

from mrc.tasks.reading.validation import refuse_parts
from preprocess.reading.files import read_questions
from preprocess.spans.store import build_spans
from preprocess.windows.shape import WindowShape
from tests.unit.preprocess.spans.test_store import WORDS, decoded, tagged_questions
from tests.unit.tokenizations import published


@pytest.mark.parametrize(
    "name",
    [
        *("squad1/dev-v1.1.json", "squad2/dev_part.json", "squad2/train_part.json"),
        *("cmrc2018/cmrc2018_dev.json", "drcd/dev_part.json", "jsquad/valid-v1.3.json"),
        *("layouts/cmrc2018_dev_original.json", "layouts/mrqa_squad_dev.jsonl.gz"),
    ],
)
def test_annotators_alternatives_are_not_taken_for_parts(public_data, name):
    questions = read_questions([public_data / name])
    assert any(len(question.answers) > 1 for question in questions)
    refuse_parts(questions, name)


@pytest.mark.parametrize("name", [published.ROBERTA, published.ALBERT])
def test_tags_decode_to_the_answers_with_other_kinds_of_tokenizer(name):
    chance, shape = random.Random(0), WindowShape(16, 1, 2, 3)
    for _ in range(30):
        questions, places = tagged_questions(chance.choices(WORDS, k=20), chance)
        assert decoded(build_spans(questions, published.ours(name), shape)) == places
