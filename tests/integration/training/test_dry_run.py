import re

from mrc.commands.doctor.check import write_job
from mrc.training.graph import TrainingGraph
from tests.toy import metrics, run_here


def test_it_foretells_the_steps_and_evaluations_and_writes_no_run(toy, toy_run, tmp_path, capsys):
    said = run_here(capsys, *toy, "--seed", 1, 2, "--dry_run", "--output_dir", tmp_path / "run").out
    evaluations = sum("f1" in record for record in metrics(toy_run))
    assert f"30 a seed, with {evaluations} evaluation(s)" in said
    assert re.search(r"time +\d:\d\d:\d\d for 2 seed", said)
    assert float(re.search(r"peak memory +([\d.]+) GiB", said)[1]) > 0.1
    assert not (tmp_path / "run").exists()


def test_it_begins_with_the_longest_windows(tmp_path, capsys, monkeypatch):
    lengths, feed = [], TrainingGraph.feed

    def noting(self, store, windows, draw):
        lengths.extend(store.lengths[windows].tolist())
        noting.all = sorted(store.lengths.tolist())
        return feed(self, store, windows, draw)

    monkeypatch.setattr(TrainingGraph, "feed", noting)
    run_here(capsys, *write_job(tmp_path, width=16, layers=1), "--n_batch=4", "--dry_run")
    assert sorted(lengths[:4]) == noting.all[-4:]
