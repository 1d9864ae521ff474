"""`run-mrc FILE.json` takes any flag from the file, except the one that runs code."""

import json
from pathlib import Path

import pytest

from tests.toy import run_here


@pytest.mark.parametrize("stored", [{"plugins": ["mine.py"]}, {"plugins=mine.py": True}])
def test_it_cannot_run_code(capsys, stored):
    Path("mine.py").write_text("open('ran', 'w').close()")
    Path("best_settings.json").write_text(json.dumps(stored))
    assert "may not run code" in run_here(capsys, "best_settings.json", expect=2).err
    assert not Path("ran").exists()
