import pytest

from tests.toy import results, run_here
from tests.unit.experiments.compare.test_compare import compared


def test_trained_runs_differ_by_their_rate_and_not_by_their_seeds(tmp_path, capsys):
    recipe = (
        *("--task", "squad", "--num_layers", 1, "--dropout", 0, "--precision", "float32"),
        *("--n_batch", 12, "--micro_batch", 12, "--max_steps", 40, "--lr", 3e-3),
        *("--max_dev_examples", 100, "--eval_epochs", 0, "--threads", 1),
    )
    runs = {"first": (1, 2, 3), "again": (4, 5, 6), "poor": (1, 2, 3, "--lr", 1e-7)}
    for name, flags in runs.items():
        run_here(capsys, *recipe, "--seed", *flags, "--output_dir", tmp_path / name)
    rows, _, settings = compared(capsys, *(tmp_path / name for name in runs))
    first, again, poor = (rows["dev", str(tmp_path / name)] for name in runs)
    print(first, again, poor, sep="\n")
    assert first["mean"] == pytest.approx(results(tmp_path / "first")["mean"]["f1"])
    assert (again["verdict"], again["allows_for"]) == ("no clear difference", ["seeds", "examples"])
    assert poor["verdict"] == "worse"
    assert settings.keys() == {"seed", "lr"}
