import gc
import os
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from mrc import machine
from mrc_base.log import log
from tests import cli, forks, skips
from tests.browser import tab  # noqa: F401
from tests.toy import write_toy

# The tests hold runs to the same bits, on more ranks than there may be GPUs.
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
# Each core has a worker already, and PyTorch's idle threads spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
machine.prepare_for_tensorflow()  # as the command line does, for the tests that run it in-process

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data(tmp_path_factory):
    """The folder of public data sets that docs/contributing.md describes, or what is downloaded."""
    folder = os.environ.get("MRC_TEST_DATA")
    if folder:
        return Path(folder).resolve()
    return skips.DownloadedData(cli.ROOT / "data", tmp_path_factory.mktemp("public"))


@pytest.fixture(scope="session", autouse=True)
def private_feature_cache(tmp_path_factory):
    os.environ["MRC_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def fork_servers():
    with forks.enabled():
        yield


@pytest.fixture
def real_launches():
    """For a test that reads the tree of processes, their command lines or their environments."""
    with forks.disabled():
        yield


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """A process's first session sizes TensorFlow's pools for good, and their size moves last bits.

    So whichever test comes first, a run in this process equals one with --threads 1 in another.
    """
    if "tensorflow" in sys.modules:
        import tensorflow.compat.v1 as tf

        from mrc.devices.sessions import session_config

        tf.Session(graph=tf.Graph(), config=session_config(threads=1)).close()


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """Training collects garbage for each seed, which would walk all that has been imported."""
    gc.collect()
    gc.freeze()


def _restoring_logger():
    """A command that a test or a module's fixture runs in this process takes the logger over."""
    before = log.handlers[:], log.propagate, log.level
    yield
    log.handlers, log.propagate, level = before
    log.setLevel(level)


restored_logger = pytest.fixture(_restoring_logger, autouse=True, name="restored_logger")
modules_logger = pytest.fixture(
    _restoring_logger, scope="module", autouse=True, name="modules_logger"
)


@pytest.fixture(scope="session")
def shared_run(tmp_path_factory):
    """Train a named run once for all of pytest's workers. Copy its folder before changing it."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent

    def train(name, *flags, **options):
        with FileLock(str(shared / f"{name}.lock")):
            if not (shared / name / "results.json").exists():
                cli.run(*flags, "--output_dir", shared / name, **options)
        return shared / name

    return train


@pytest.fixture(scope="session")
def sample_run(shared_run):
    """Two finished seeds on squad2's sample."""
    return shared_run("sample_run", "--task", "squad2", "--threads", 1)


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """The flags of a small job. Later flags replace them."""
    return write_toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def toy_run(shared_run, toy):
    """The small job, undisturbed. Its launch is real, so what matches it had another hash seed."""
    return shared_run("toy_run", *toy, real=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    skips.skip_if_offline(report, call)
    skips.fail_if_skipped_in_ci(report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    skips.fail_if_skipped_in_ci((yield).get_result())


def pytest_terminal_summary(terminalreporter):
    if terminalreporter.stats.get("skipped"):
        terminalreporter.write_line(skips.summary(terminalreporter.stats["skipped"]), yellow=True)
