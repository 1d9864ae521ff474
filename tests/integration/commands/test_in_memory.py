"""`mrc.train` on a list of dicts, a DataFrame and a Dataset."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

import mrc
from mrc.commands.in_memory import as_files
from tests.end_to_end.commands import test_from_python as quick
from tests.toy import assert_same_bits, run_here
from tests.unit.commands.test_in_memory import QUESTIONS

pd = pytest.importorskip("pandas")
datasets = pytest.importorskip("datasets")

settings = quick.settings


@pytest.fixture
def content(tmp_path):
    return lambda data: as_files({"dev_file": data}, tmp_path / "given")["dev_file"].read_bytes()


def test_every_kind_gives_the_same_bytes_and_so_resumes_the_same_run(content):
    dataset = datasets.Dataset.from_list(QUESTIONS)
    for data in [
        pd.DataFrame(QUESTIONS, index=[7, 3]),
        pd.DataFrame(QUESTIONS).set_index("id").convert_dtypes(),
        dataset,
        dataset.with_format("numpy", columns=["id"]),
        dataset.to_iterable_dataset(),
        dataset.to_pandas(),  # whose answers hold numpy arrays
    ]:
        assert content(data) == content(QUESTIONS)


def test_a_missing_label_leaves_the_others_as_they_were(content):
    for labels in ([1, None], pd.array([1, None], "Int64"), pd.Categorical([1, None])):
        frame = pd.DataFrame({"label": labels, "day": pd.to_datetime([None, None])})
        assert content(frame) == content([{"label": x, "day": None} for x in (1, None)])
    with pytest.raises(mrc.UserError, match="two columns are named 'a'"):
        content(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_class_labels_become_their_names_and_a_transform_is_kept(content):
    names = datasets.ClassLabel(names=["O", "B-PER"])
    features = datasets.Features({"label": names, "tags": datasets.Sequence(names)})
    dataset = datasets.Dataset.from_dict({"label": [1, -1], "tags": [[0, 1], []]}, features)
    expected = [{"label": "B-PER", "tags": ["O", "B-PER"]}, {"label": None, "tags": []}]
    assert json.loads(content(dataset)) == expected
    counted = dataset.with_transform(lambda batch: {"n": list(map(len, batch["tags"]))})
    assert json.loads(content(counted)) == [{"n": 2}, {"n": 0}]
    with pytest.raises(mrc.UserError, match=r'not a DatasetDict.*\["train"\]'):
        content(datasets.DatasetDict(train=dataset))


def test_it_trains_as_on_files_and_keeps_the_data_in_the_run_alone(
    settings, toy_run, tmp_path, monkeypatch, capsys
):
    outside, run = tmp_path / "outside", settings["output_dir"]
    outside.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(outside))
    monkeypatch.setenv("MRC_CACHE", str(outside))
    train, dev = (json.loads(Path(settings[x][0]).read_bytes()) for x in ("train_file", "dev_file"))
    given = {**settings, "dev_file": datasets.Dataset.from_list(dev)}

    mrc.train(**{**given, "train_file": pd.DataFrame(train)})
    assert_same_bits(run, toy_run)
    mrc.train(**{**given, "train_file": train})
    assert "Every seed is finished already" in capsys.readouterr().err
    with pytest.raises(mrc.UserError, match="train_file: the content differs"):
        mrc.train(**{**given, "train_file": train[1:]})
    with pytest.raises(mrc.UserError, match=r"^train_file, \[2\]"):
        mrc.train(**{**given, "train_file": [*train[:2], {**train[2], "question": ["?"]}]})

    assert json.loads((run / "given_train_file.json").read_bytes()) == train
    assert [path for path in outside.rglob("*") if path.is_file()] == []
    files = [path for path in run.rglob("*") if path.is_file()]
    assert [path for path in files if bytes(outside) in path.read_bytes()] == []

    moved = shutil.move(run, tmp_path / "moved")
    copy = shutil.copytree(moved, tmp_path / "copy")
    compared = json.loads(run_here(capsys, "compare", moved, copy, "--format", "json").out)
    assert not compared["settings"] and compared["scores"][1]["allows_for"]
    run_here(capsys, "report", moved)
    assert "no longer there" not in Path(moved, "report.html").read_text("utf-8")
