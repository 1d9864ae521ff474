import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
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
