import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from tests import cli

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets that docs/testing.md describes."""
    folder = os.environ.get("MRC_TEST_DATA")
    if not folder:
        pytest.skip("set MRC_TEST_DATA to the folder of public test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_feature_cache(tmp_path_factory):
    os.environ["MRC_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def sample_run(tmp_path_factory):
    """A finished two-seed run on squad2's sample. Copy it before changing it."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    folder = shared / "sample_run"
    with FileLock(str(shared / "sample_run.lock")):
        if not (folder / "results.json").exists():
            cli.run("--task", "squad2", "--threads", 1, "--output_dir", folder)
    return folder


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_if_skipped_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_if_skipped_in_ci((yield).get_result())


def fail_if_skipped_in_ci(report):
    """CI has everything that the tests need, so a skip there hides a fault."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip when CI=true. {report.longrepr[-1]}"
