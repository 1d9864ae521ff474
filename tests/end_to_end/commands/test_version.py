"""One version number is printed, stored with what we write, and heads the changelog."""

import re

import mrc
from mrc_base.files import read_json
from tests import cli


def test_it_is_printed_and_heads_the_changelog():
    assert cli.run("--version").stdout.split() == ["run-mrc", mrc.__version__]
    changelog = (cli.ROOT / "CHANGELOG.md").read_text("utf-8")
    assert re.findall(r"^## (\S+)", changelog, re.M)[0] == mrc.__version__


def test_a_run_and_its_models_store_it(sample_run):
    assert read_json(sample_run / "settings.json")["versions"]["run-mrc"] == mrc.__version__
    paths = [sample_run / "results.json", *sample_run.glob("*/best/mrc_settings.json")]
    assert [read_json(path)["version"] for path in paths] == [mrc.__version__] * 3
