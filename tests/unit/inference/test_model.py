import pytest

from mrc.inference.model import Ensemble, Model
from mrc_base.errors import UserError
from mrc_base.files import write_json
from tests.unit.inference.word_spotter import write_spotter

SAVED = {"task": "drcd", "to_simplified": True, "max_seq_length": 40, "doc_stride": 7}


def test_overrides_beat_the_folder_which_beats_the_defaults(tmp_path):
    folder = write_spotter(tmp_path / "model", **SAVED, temperature=2.0, from_a_later_release=1)
    model = Model.open(folder, {"doc_stride": 9, "task": "cmrc", "n_best": None})
    expected = {**SAVED, "doc_stride": 9, "task": "cmrc2018", "n_best": 20, "temperature": 2.0}
    assert model.saved_settings().items() >= expected.items()
    assert model.tokenizer.to_simplified and model.tokenizer.do_lower_case
    assert not Model.open(folder, {"do_lower_case": False}).tokenizer.do_lower_case


@pytest.mark.parametrize(("letters", "task"), [("abcde", "squad"), ("谁写了这本", "cmrc2018")])
def test_a_foreign_model_gets_a_task_and_lengths_that_suit_it(tmp_path, letters, task):
    folder = write_spotter(tmp_path / "model")
    (folder / "mrc_settings.json").unlink()
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    (folder / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    model = Model.open(folder)
    assert (model.settings.task, model.settings.precision, model.calibration) == (
        task,
        "float32",
        {},
    )
    assert (model.settings.max_seq_length, model.settings.max_query_length) == (64, 32)


@pytest.mark.parametrize(
    ("saved", "overrides", "message"),
    [
        ({"temperature": 0}, {}, r"mrc_settings.json: temperature: expected a number above 0"),
        ({"task": "pos"}, {}, r"mrc_settings.json: task: expected one of .*'pos'"),
        ({}, {"no_answer_threshold": float("nan")}, "no_answer_threshold: expected a number"),
        ({}, {"doc_stride": 1.5}, "doc_stride: expected a whole number"),
        ({}, {"stride": 1}, "no setting 'stride'.*doc_stride"),
        ({"max_seq_length": 65}, {}, "mrc_settings.json: sets max_seq_length .*only 64 positions"),
        ({"max_query_length": 64}, {}, "mrc_settings.json: sets .*max_query_length"),
        ({"max_seq_length": 40}, {"max_seq_length": 65}, "^--max_seq_length"),
        ({}, {"max_seq_length": 65}, "only 64 positions"),
        ({}, {"max_query_length": 64}, "no room for the passage"),
    ],
)
def test_bad_settings_are_refused(tmp_path, saved, overrides, message):
    with pytest.raises(UserError, match=message):
        Model.open(write_spotter(tmp_path / "model", **saved), overrides)


@pytest.mark.parametrize(("task", "idle"), [("squad", True), ("squad2", False)])
def test_a_threshold_that_does_nothing_is_pointed_out(tmp_path, caplog, task, idle):
    folder = write_spotter(tmp_path / "model", task="squad2", no_answer_threshold=1)
    Ensemble.open([folder], {"task": task, "temperature": 2})
    assert "does nothing" not in caplog.text
    Ensemble.open([folder], {"task": task, "no_answer_threshold": 0})
    assert ("--no_answer_threshold does nothing" in caplog.text) == idle


def test_a_stopped_run_means_its_finished_seeds(tmp_path, caplog):
    write_json(tmp_path / "settings.json", {"format": 1, "seed": [1, 2, 3]})
    bests = [tmp_path / f"seed_{seed}" / "best" for seed in (1, 2)]
    for best in bests:
        best.parent.mkdir()
        write_spotter(best, task="squad")
        best.with_name("metrics.jsonl").write_text('{"kind": "train", "step": 1}\n')
    with pytest.raises(UserError, match=r"no seed has finished.*seed_1/best"):
        Ensemble.open([tmp_path], {})

    write_json(tmp_path / "seed_2" / "result.json", {"format": 1, "seed": 2})
    assert [model.files.name for model in Ensemble.open([tmp_path], {}).models] == [str(bests[1])]
    assert "unfinished seed(s) are left out: 1, 3" in caplog.text
    # As after seed 1's folder is deleted, to train it again.
    write_json(tmp_path / "results.json", {"format": 1, "seeds": [{"seed": 1}]})
    assert [model.files.name for model in Ensemble.open([tmp_path], {}).models] == [str(bests[1])]


def test_models_must_agree_on_whether_they_may_decline(tmp_path):
    folders = [write_spotter(tmp_path / task, task=task) for task in ("squad", "squad2")]
    with pytest.raises(UserError, match="Give --task"):
        Ensemble.open(folders, {})
    assert len(Ensemble.open(folders, {"task": "squad"}).models) == 2


@pytest.mark.parametrize(
    ("overrides", "task", "abstains"),
    [
        ({}, "squad2", True),
        ({"task": "qa"}, "squad2", True),
        ({"task": "squad"}, "squad", False),
        ({"unanswerable": False}, "squad", False),
    ],
)
def test_a_foreign_reader_of_squad_2_abstains_unless_told(tmp_path, overrides, task, abstains):
    model = Model.open(write_spotter(tmp_path / "bert-squad2"), overrides)
    assert (model.task.name, model.task.unanswerable) == (task, abstains)


def test_so_does_a_chinese_one(tmp_path):
    folder = write_spotter(tmp_path / "chinese-squad2")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"谁写了这本"]
    (folder / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    task = Model.open(folder).task
    assert (task.name, task.unanswerable) == ("cmrc2018", True)


def test_qa_leaves_a_model_the_choices_that_it_stored(tmp_path):
    folder = write_spotter(tmp_path / "model", task="jsquad", unanswerable=True)
    task = Model.open(folder, {"task": "qa"}).task
    assert (task.language, task.scorer, task.unanswerable) == ("japanese", "jsquad", True)


@pytest.mark.parametrize(("saved", "joins_lines"), [({}, False), ({"defaults": 3}, True)])
def test_a_model_opens_with_the_defaults_of_its_release(tmp_path, saved, joins_lines):
    folder = write_spotter(tmp_path)
    write_json(folder / "mrc_settings.json", {"format": 1, "task": "squad", **saved})
    assert Model.open(folder).settings.release.joins_lines == joins_lines
