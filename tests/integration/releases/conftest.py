from contextlib import closing

import pytest

from tests.cli import ROOT
from tests.integration.releases.jobs import write_data
from tests.integration.releases.versions import RELEASES, Version, unpack


@pytest.fixture(scope="package", params=RELEASES)
def release(request, tmp_path_factory):
    code = unpack(request.param, tmp_path_factory.mktemp("code"))
    with closing(Version(code, tmp_path_factory.mktemp("release"))) as version:
        yield version


@pytest.fixture(scope="package")
def today(tmp_path_factory):
    """Today's code, which trains each job once for all the releases."""
    with closing(Version(ROOT, tmp_path_factory.mktemp("today"))) as version:
        yield version


@pytest.fixture(scope="package")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))
