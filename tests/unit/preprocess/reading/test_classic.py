import pytest

from mrc_base.errors import UserError
from mrc_base.files import read_json
from preprocess import DRCD_preprocess, cmrc2018_preprocess, squad_preprocess
from tests.unit.preprocess.toy import ask, write_squad
from tests.unit.tokenizations.toy import write_vocabulary
from tokenizations.official_tokenization import BertTokenizer


def convert(module, folder, **options):
    data = write_squad(folder / "data.json", ask("a", id="none"), ask("臺灣 b", ("臺灣", 0)))
    outputs = [str(folder / "new" / name) for name in ("examples.json", "features.json")]
    tokenizer = BertTokenizer(write_vocabulary(folder))
    module.json2features(data, outputs, tokenizer, max_query_length=4, max_seq_length=10, **options)
    return tokenizer, read_json(outputs[0]), read_json(outputs[1])


def test_drcd_features_are_simplified_and_examples_are_not(tmp_path, caplog):
    tokenizer, examples, features = convert(DRCD_preprocess, tmp_path, is_training=True)
    tokens = ["[CLS]", "a", "?", "[SEP]", "台", "湾", "b", "[SEP]"]
    assert examples[1] == {
        "id": "q",
        "question": "a?",
        "context": "臺灣 b",
        "answers": [{"text": "臺灣", "start": 0}],
        "unanswerable": False,
    }
    assert features == [
        {
            "unique_id": 1_000_000_000,
            "example_index": 1,
            "input_ids": [*tokenizer.convert_tokens_to_ids(tokens), 0, 0],
            "input_mask": [1] * 8 + [0, 0],
            "segment_ids": [0, 0, 0, 0, 1, 1, 1, 1, 0, 0],
            "start_position": 4,
            "end_position": 5,
            "tokens": [*tokens, "[PAD]", "[PAD]"],
            "offsets": [[0, 0]] * 4 + [[0, 1], [1, 2], [3, 4]] + [[0, 0]] * 3,
            "passage_begin": 4,
            "owned_begin": 4,
            "owned_end": 7,
        }
    ]
    assert "dropped: 1" in caplog.text


def test_cmrc_is_not_converted_and_evaluation_keeps_every_question(tmp_path):
    _, _, features = convert(cmrc2018_preprocess, tmp_path)
    assert [feature["tokens"][4] for feature in features] == ["a", "臺"]


def test_squad_trains_on_unanswerable_questions(tmp_path):
    _, examples, features = convert(squad_preprocess, tmp_path, is_training=True)
    assert [example["unanswerable"] for example in examples] == [True, True]
    assert [feature["start_position"] for feature in features] == [0, 4]


def test_one_output_path_is_refused(tmp_path):
    with pytest.raises(UserError, match="examples_path, features_path"):
        DRCD_preprocess.json2features("in", "out", BertTokenizer(write_vocabulary(tmp_path)))
