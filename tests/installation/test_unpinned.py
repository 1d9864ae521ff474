"""Plain pip takes the newest of every dependency, which the pins hide from all other tests."""

import math
import re

from tests.cli import ROOT
from tests.installation.users import User, python
from tests.toy import losses


def test_the_last_commit_trains_on_the_newest_python_that_the_docs_claim(tmp_path):
    page = (ROOT / "README.md").read_text("utf-8")
    (newest,) = re.findall(r"You need Linux, Python 3\.\d+ to (3\.\d+)", page)
    user = User(tmp_path, "env")
    user.run(python(newest), "-m", "venv", user.venv)
    user.run(user.venv / "bin/pip", "install", "--no-compile", f"git+{ROOT.as_uri()}")
    print(user.run(user.venv / "bin/pip", "freeze"))  # shown if training fails

    step = ("--task", "drcd", "--max_steps", 1, "--seed", 1, "--log_interval", 1)
    user.run(user.venv / "bin/run-mrc", *step, "--output_dir", "run")

    (loss,) = losses(user.home / "run")
    assert 0 < loss < math.inf
    assert (user.home / "run/seed_1/best/model.safetensors").is_file()
