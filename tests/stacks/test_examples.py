"""The classic script, unchanged and with float16 on."""

import json

from tests import cli
from tests.toy import value_of


def test_the_classic_script_trains_and_scores(toy, toy_run, tmp_path):
    assert_trains_and_scores(toy, toy_run, tmp_path, ranks=None)


def assert_trains_and_scores(toy, toy_run, tmp_path, ranks):
    names = ("--train_file", "--dev_file", "--bert_config_file", "--vocab_file")
    done = cli.run(
        *(word for name in names for word in (name, value_of(toy, name))),
        *("--init_restore_dir", toy_run / "seed_1" / "best", "--checkpoint_dir", tmp_path),
        *("--max_seq_length", 80, "--steps", 40, "--lr", 5e-4, "--float16"),
        script=cli.ROOT / "examples" / "train_classic.py",
        ranks=ranks,
    )
    assert done.stdout.count("new: none") == done.stdout.count("step 40: loss") == 1
    assert "float16: True" in (tmp_path / "setting.txt").read_text()
    scores = json.loads((tmp_path / "log.txt").read_text())
    assert (scores["TOTAL"], scores["SKIP"]) == (20, 0)
    assert float(done.stdout.split("step 40: loss ")[1].split()[0]) < 2.2  # chance is 4
