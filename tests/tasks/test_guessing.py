import pytest

from models.config import SPAN_HEAD
from mrc.tasks.guessing import likely_task
from mrc_base.model_files import find_model
from tests.tokenizations.published import ROBERTA

ADVICE = "Give --task squad2 to let it decline"


@pytest.mark.parametrize(
    "name, card, told",
    [
        ("bert-squad2", "", True),
        ("reader", "---\ndatasets:\n- rajpurkar/squad_v2\n---", True),
        ("reader", "Tuned on SQuAD 2.0.", True),
        ("bert-squad", "Tuned on SQuAD v1.1, as in SQuAD 2016.", False),
    ],
)
def test_a_reader_that_may_have_learnt_to_decline_is_pointed_out(
    tmp_path, caplog, name, card, told
):
    folder = tmp_path / name
    folder.mkdir()
    files = {"config.json": "{}", "vocab.txt": "[UNK]\n[CLS]\n[SEP]", "README.md": card}
    for file, text in files.items():
        (folder / file).write_text(text)
    assert likely_task(find_model(str(folder), weights=False), SPAN_HEAD) == "squad"
    assert (ADVICE in caplog.text) is told


def test_so_is_one_from_the_hub(caplog):
    likely_task(find_model(ROBERTA, weights=False), SPAN_HEAD)
    assert ADVICE in caplog.text
