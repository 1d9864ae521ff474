"""The process of `mrc.train` imports the user's code, which may be what called it."""

from pathlib import Path

import pytest

import mrc
from mrc.commands import from_python


def test_a_plugin_that_trains_does_not_start_processes_without_end(monkeypatch):
    monkeypatch.setattr(from_python, "_run_child", lambda command: pytest.fail("it began another"))
    Path("mine.py").write_text("import mrc\nmrc.train(plugins='mine.py', train_file='a.json')\n")
    with pytest.raises(mrc.UserError, match=r"mine\.py: line 2: .*if __name__"):
        from_python._register_pickled([], ["--plugins", "mine.py"])
