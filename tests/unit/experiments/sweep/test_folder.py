import pytest

from mrc.experiments.sweep.folder import SweepFiles, TrialFolder, bind_to_study
from mrc.experiments.sweep.plan import make_plan
from mrc.experiments.sweep.space import read_space
from mrc_base.errors import UserError
from mrc_base.files import write_json, write_text
from tests.toy import run_here

SPACE = "dropout=choice(0.1,0.2)"


@pytest.mark.parametrize("name", ["best_settings.json", "sweep.html", "trial_0/output.txt"])
def test_a_file_of_the_users_stops_a_sweep_before_it_begins(toy, tmp_path, capsys, name):
    write_text(tmp_path / name, "mine")
    said = run_here(capsys, "sweep", *toy, "--space", SPACE, "--output_dir", tmp_path, expect=2)
    [only] = tmp_path.iterdir()
    assert only.name in said.err and (tmp_path / name).read_text() == "mine"


def test_best_settings_are_replaced_unless_edited_with_or_without_a_record(tmp_path):
    plan = make_plan("squad", {"max_train_examples": 9}, read_space([SPACE]), None, None)
    point, files = {"dropout": 0.2}, SweepFiles(tmp_path, plan)
    bind_to_study(tmp_path, "id", "a study")
    trial = {"format": 1, **plan.trial_settings(point), "gpu_ids": [], "threads": 2}
    write_json(TrialFolder(tmp_path, 3).config, trial)
    best = {"format": 1, **plan.settings_at(point), "sweep": {"trial": 3}}
    shorter = {name: value for name, value in best.items() if name != "max_train_examples"}
    for cause in ("has no record", "has changed"):
        for edited in (shorter, {**best, "seed": [7]}):
            write_json(tmp_path / "best_settings.json", edited)
            with pytest.raises(UserError, match=cause):
                files.check_folder()
        write_json(tmp_path / "best_settings.json", best)
        files.check_folder()
        files.write_json("best_settings.json", best)
