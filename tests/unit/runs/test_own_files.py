"""What a run replaces or erases in its folder, with stand-ins for the files that training makes."""

from dataclasses import replace

import pytest

from mrc.runs.folders import RunFolder
from mrc.runs.progress import Progress
from mrc.runs.resume import RunIdentity, prepare_folder, record_run
from mrc.settings import Settings
from mrc_base.errors import UserError
from mrc_base.files import read_json, write_text
from mrc_base.model_files import find_model
from mrc_base.own_files import RECORD, OwnFiles
from tests.toy import value_of

SETTINGS = Settings(task="squad", seed=(1,), precision="float32", setting_file="copies/all.txt")


@pytest.fixture
def take(toy, tmp_path):
    model = find_model(value_of(toy, "--vocab_file").parent, weights=False)

    def take(**changes):
        settings = replace(SETTINGS, **changes)
        run = RunIdentity(settings, model, {"test_file": list(settings.test_file)})
        resumed = prepare_folder(RunFolder(tmp_path), run)
        record_run(RunFolder(tmp_path), run, resumed, {}, {"format": 1, "task": "squad"})

    return take


@pytest.fixture
def seed(take, tmp_path):
    take()
    seed = RunFolder(tmp_path).seed(1)
    keep_best(seed, "first")
    seed.save(Progress(step=2), {}, keep=1)
    seed.write_test_predictions({"predictions.json": {}})
    write_text(seed.path / "tensorboard/events.out.tfevents.12.5.mrc", "")
    return seed


def keep_best(seed, text):
    with seed.new_best() as draft:
        for name in ("best/config.json", "best/model.safetensors", "predictions.json"):
            write_text(draft / name, text)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *(
            (name, {"overwrite": overwrite})
            for name in (
                "seed_1/best/README.md",
                "seed_1/best/config.json",
                "seed_1/best/vocab.txt",
                "seed_1/predictions.json",
                "seed_1/checkpoints/step_2/notes.txt",
                "report.html",
                "copies/all.txt",
            )
            for overwrite in (False, True)
        ),
        ("seed_1/checkpoints/step_2_kept/state.npz", {"overwrite": True}),
        ("seed_1/tensorboard/plot.png", {"overwrite": True}),
        ("seed_1/fold_1/best/README.md", {"overwrite": True}),
        ("seed_1/test_predictions.json", {"overwrite": True}),
        ("seed_1/test_predictions.json", {"test_file": ("other",)}),
        ("copies/all.txt", {"overwrite": True, "setting_file": None}),
        ("notes.txt", {"setting_file": "notes.txt"}),
    ],
)
def test_a_file_of_the_users_stops_the_run_that_would_lose_it(take, seed, tmp_path, name, changes):
    write_text(tmp_path / name, "mine")
    before = contents(tmp_path)
    with pytest.raises(UserError, match=f"{name.split('/')[-1]}, which .* would be lost"):
        take(**changes)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("recorded", [True, False])
def test_our_own_files_stop_nothing_even_without_a_record(take, seed, tmp_path, recorded):
    for path in [] if recorded else list(tmp_path.rglob(RECORD)):
        path.unlink()
    take(threads=3)
    assert read_json(tmp_path / "copies/all.txt")["threads"] == 3
    seed.write_test_predictions({"predictions.json": {"a": "b"}})
    seed.rewind(None)
    keep_best(seed, "second")
    take(overwrite=True)
    assert not seed.path.exists()


def test_a_finished_seed_keeps_what_the_user_put_in_it(take, seed):
    mine = [seed.best / "README.md", seed.checkpoints.folder / "step_2_kept" / "state.npz"]
    for path in mine:
        write_text(path, "mine")
    for lose_it in (lambda: keep_best(seed, "second"), seed.remove_models):
        with pytest.raises(UserError, match="README"):
            lose_it()
    seed.finish({"seed": 1})
    take()
    assert all(path.exists() for path in mine) and not seed.checkpoints.steps()


def test_preprocess_and_a_run_may_take_turns_in_one_folder(take, tmp_path):
    for _ in range(2):
        OwnFiles(tmp_path).write_json("report.json", {"format": 1, "task": "other"})
        take()
    assert read_json(tmp_path / "report.json")["task"] == "squad"


def test_the_copy_of_the_settings_takes_no_other_files_name(take):
    with pytest.raises(UserError, match="another use"):
        take(setting_file="log.txt")
    for threads in (1, 2):
        take(setting_file="settings.json", threads=threads)
