import numpy as np
import pytest

from mrc.commands import Parser, flags
from mrc.settings import DECLARED, SAVED, Settings, layered
from mrc.settings.parsing import parse_settings
from mrc_base.errors import UserError


def test_every_default_comes_back_from_json_and_from_its_flag():
    defaults = {name: each.default for name, each in DECLARED.items()}
    defaults = {name: value for name, value in defaults.items() if value not in (None, ())}
    stored = Settings().as_json()
    assert parse_settings({name: stored[name] for name in DECLARED}) == defaults

    parser, words = Parser("test", ""), []
    flags.add_settings(parser, Settings)
    for name, value in defaults.items():
        words += [f"--{name}", *map(str, value if DECLARED[name].many else [value])]
    assert flags.given_settings(parser.parse(words)) == defaults


def test_a_program_may_give_numpy_values_and_one_item_for_several():
    given = {"n_best": np.int64(3), "lr": np.float32(0.5), "crf": np.True_, "seed": 7}
    assert parse_settings(given) == {"n_best": 3, "lr": 0.5, "crf": True, "seed": (7,)}


def test_a_setting_that_is_not_for_this_place_is_refused_with_those_that_are():
    with pytest.raises(UserError, match=r"^here: there is no setting 'lr'\. .*doc_stride"):
        parse_settings({"lr": 1}, SAVED, "here")


def test_a_model_stores_what_it_needs_and_no_path_of_the_run():
    saved = Settings(task="ner", crf=True, checkpoint_dir="run").saved_with_model()
    assert saved.keys() >= {
        *("task", "do_lower_case", "to_simplified", "max_seq_length", "doc_stride", "n_best"),
        *("max_query_length", "max_ans_length", "precision", "micro_batch", "text_columns"),
        *("label_column", "max_predictions_per_seq", "crf"),
    }
    assert (saved["task"], saved["crf"]) == ("ner", True) and "run" not in saved.values()


@pytest.mark.parametrize(
    ("upper", "overlap"),
    [
        ({"max_seq_length": 128}, 32),
        ({"max_seq_length": 256}, 96),
        ({"max_seq_length": 128, "window_overlap": 64}, 64),
        ({"doc_stride": 64}, None),
    ],
)
def test_an_inherited_overlap_shrinks_with_its_window(upper, overlap):
    lower = {"max_seq_length": 256, "window_overlap": 96}
    assert layered(lower, upper).get("window_overlap") == overlap
