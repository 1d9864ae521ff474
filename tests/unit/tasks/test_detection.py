import json

import pytest

from mrc.tasks.detection import can_abstain
from mrc_base.model_files import find_model
from tests.unit.tokenizations.published import ALBERT, ROBERTA

LISTED = "---\nlanguage: en\ndatasets:\n- rajpurkar/squad_v2\n---\n"


def model(folder, card="", architecture="BertForQuestionAnswering", saved=None):
    folder.mkdir()
    config = json.dumps({"architectures": [architecture]} if architecture else {})
    files = {"config.json": config, "vocab.txt": "[UNK]\n[CLS]\n[SEP]", "README.md": card}
    if saved:
        files["mrc_settings.json"] = json.dumps({"format": 1, **saved})
    for file, text in files.items():
        (folder / file).write_bytes(text.encode())
    return find_model(str(folder), weights=False)


@pytest.mark.parametrize(
    ("name", "abstains"),
    [("bert-squad2", True), ("SQuAD_v2.0", True), ("squad", False), ("squad-2epochs", False)],
)
def test_a_readers_name_may_say_so(tmp_path, name, abstains):
    assert can_abstain(model(tmp_path / name, architecture=None)) is abstains


@pytest.mark.parametrize(
    "card",
    [
        LISTED,
        LISTED.replace("\n", "\r\n"),
        "---\ndatasets: [nq, squad_v2]\n---\n",
        "Tuned on SQuAD 2.0.",
        "A fine-tuned version of [bert](https://example.org/bert) on the\nsquad_v2 dataset.",
        "---\nlanguage: en\n---\n**Training data:** SQuAD 2.0",
    ],
)
def test_a_readers_card_may_say_so(tmp_path, card):
    assert can_abstain(model(tmp_path / "reader", card))


@pytest.mark.parametrize(
    "card",
    [
        "Tuned on SQuAD v1.1, as in SQuAD 2016.",
        "Trained on SQuAD 1.1 and evaluated on SQuAD 2.0.",
        "It was not trained on SQuAD 2.0.",
        "For a model that was trained on SQuAD 2.0, see the other one.",
        "When fine-tuned, it scores:\n\n| | SQuAD1.1 | SQuAD2.0 |\n|---|---|---|",
        "---\ndatasets:\n- squad\nmodel-index:\n- dataset:\n    type: squad_v2\n---\n",
    ],
)
def test_a_mention_in_passing_does_not(tmp_path, card):
    assert not can_abstain(model(tmp_path / "reader", card))


@pytest.mark.parametrize("architecture", ["BertModel", "BertForSequenceClassification"])
def test_only_a_reader_can_abstain(tmp_path, architecture):
    assert not can_abstain(model(tmp_path / "bert-squad2", LISTED, architecture))


@pytest.mark.parametrize(
    ("saved", "abstains"),
    [
        ({"task": "squad2"}, True),
        ({"task": "cjrc", "unanswerable": None}, True),
        ({"task": "qa", "unanswerable": True}, True),
        ({"task": "squad2", "unanswerable": False}, False),
        ({"task": "squad"}, False),
        ({"task": "classify", "unanswerable": True}, False),
    ],
)
def test_our_models_settings_decide(tmp_path, saved, abstains):
    assert can_abstain(model(tmp_path / "bert-squad2", LISTED, saved=saved)) is abstains


def test_models_from_the_hub():
    assert can_abstain(find_model(ROBERTA, weights=False))
    assert not can_abstain(find_model(ALBERT, weights=False))  # its card has a table of scores
