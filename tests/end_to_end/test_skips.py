"""What a machine lacks makes tests skip and say why, except in CI."""

import json
import os
import sys

import pytest

from tests import forks
from tests.skips import NO_HUB, NO_INDEX, NO_TEST_DATA, DownloadedData

LACKING = """
import pytest
from mrc.horovod_build.install import fetch_source
from mrc.horovod_build.steps import Steps
from mrc_base.model_files import find_model

@pytest.mark.parametrize("name", ["a", "b"])
def test_data(public_data, name):
    public_data / "golden" / name

def test_hub():
    find_model("owner/name")

def test_pip(tmp_path):
    fetch_source(tmp_path, Steps(tmp_path / "log"))

def test_fault():
    find_model("./absent")
"""


def test_downloaded_files_are_found_one_by_one(tmp_path):
    data, dev = DownloadedData(tmp_path, tmp_path), tmp_path / "squad/dev-v1.1.json"
    dev.parent.mkdir()
    paragraphs = [{"qas": [{"id": f"{n}a"}, {"id": f"{n}b"}]} for n in range(600)]
    dev.write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    assert data / "squad1/dev-v1.1.json" == data / "squad1" / "dev-v1.1.json" == dev
    (article,) = json.loads((data / "squad1/dev_500.json").read_bytes())["data"]
    sizes = [len(each["qas"]) for each in article["paragraphs"]]
    assert sum(sizes) == 500 and min(sizes) == 1
    for path, advice in [
        ("squad1/train-v1.1.json", "download --task squad`"),
        ("cmrc2018/cmrc2018_dev.json", "download --task cmrc2018`"),
        ("squad1/train_part.json", "MRC_TEST_DATA"),
        ("golden/scores.json", "MRC_TEST_DATA"),
    ]:
        with pytest.raises(pytest.skip.Exception, match=advice):
            data / path


@pytest.mark.parametrize(("ci", "summary"), [("", "1 failed, 4 skipped"), ("true", "5 failed")])
def test_one_line_says_what_an_offline_machine_skipped(tmp_path, ci, summary):
    (tmp_path / "test_lacking.py").write_text(LACKING)
    env = {**os.environ, "CI": ci, "PYTHONPATH": str(forks.ROOT), "MRC_TEST_DATA": ""}
    env.update(HF_HUB_OFFLINE="1", PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path))
    words = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "-p", "no:schemathesis"]
    said = forks.run(words, cwd=tmp_path, env=env).stdout
    assert summary in said
    assert (f"\nSkipped: 2 ({NO_TEST_DATA}); 1 ({NO_HUB}); 1 ({NO_INDEX}).\n" in said) == (not ci)
