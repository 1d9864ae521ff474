"""What a test does on a machine that lacks something: it skips and says why, except in CI."""

import json
import os
import random
import re
from collections import Counter
from functools import lru_cache

import pytest

from preprocess.published import PUBLISHED, download_folder

NO_TEST_DATA = "set MRC_TEST_DATA to the public data that docs/contributing.md lists"
NO_HUB = "they need the network, for models from huggingface.co"
NO_INDEX = "they need the network, for packages that pip fetches"

_TASK_OF_FOLDER = {"cmrc2018": "cmrc2018", "squad1": "squad"}  # the others hold parts, or more
_HUB_FAILED = re.compile(r"fetching it from the hub failed|couldn't connect to 'http|Can't load ")
_PIP_FAILED = re.compile(r"(?s)could not fetch Horovod's source.*(from versions: none|Retrying)")


class DownloadedData:
    """Stands for MRC_TEST_DATA. Asked for a file that `run-mrc download` has not left, it skips."""

    def __init__(self, data_dir, scratch, folder=None):
        self._data_dir, self._scratch, self._folder = data_dir, scratch, folder

    def __truediv__(self, path):
        first, _, rest = str(path).partition("/")
        if self._folder:
            return self._file(str(path))
        if first not in _TASK_OF_FOLDER:
            pytest.skip(NO_TEST_DATA)
        folder = DownloadedData(self._data_dir, self._scratch, first)
        return folder / rest if rest else folder

    def _file(self, name):
        task = _TASK_OF_FOLDER[self._folder]
        if (task, name) == ("squad", "dev_500.json"):
            return _write_sample(self._file("dev-v1.1.json"), 500, self._scratch / name)
        if name not in [file.name for file in PUBLISHED[task].values()]:
            pytest.skip(NO_TEST_DATA)
        path = download_folder(task, self._data_dir) / name
        if not path.is_file():
            pytest.skip(f"run `run-mrc download --task {task}`")
        return path


def _write_sample(source, count, target):
    """A SQuAD file with `count` of the questions in `source`, drawn at random."""
    if not target.exists():
        content = json.loads(source.read_bytes())
        paragraphs = [each for article in content["data"] for each in article["paragraphs"]]
        ids = [question["id"] for each in paragraphs for question in each["qas"]]
        kept = set(random.Random(0).sample(ids, count))
        for each in paragraphs:
            each["qas"] = [question for question in each["qas"] if question["id"] in kept]
        for article in content["data"]:
            article["paragraphs"] = [each for each in article["paragraphs"] if each["qas"]]
        target.write_text(json.dumps(content))
    return target


def skip_if_offline(report, call):
    """Any test may fetch a model, so the error that it meets decides, and not a list of tests."""
    said = str(call.excinfo.value) if report.failed and call.excinfo else ""
    if _PIP_FAILED.search(said):
        reason = NO_INDEX
    elif _HUB_FAILED.search(said) and not _hub_answers():
        reason = NO_HUB
    else:
        return
    report.outcome, report.longrepr = "skipped", (*report.location[:2], f"Skipped: {reason}")


@lru_cache(maxsize=None)
def _hub_answers():
    from huggingface_hub import constants, model_info

    try:
        return not constants.HF_HUB_OFFLINE and model_info("albert/albert-base-v2", timeout=20)
    except Exception:  # the hub's errors share no base class from release to release
        return False


def fail_if_skipped_in_ci(report):
    """CI has everything that the tests need, so a skip there hides a fault."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip when CI=true. {report.longrepr[-1]}"


def summary(reports):
    reasons = Counter(re.sub("^Skipped: ", "", report.longrepr[-1]) for report in reports)
    listed = "; ".join(f"{count} ({reason})" for reason, count in reasons.most_common())
    return f"Skipped: {listed}."
