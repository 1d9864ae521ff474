"""Every module loads on this Python, unless it needs an extra that is not installed."""

from importlib import import_module

import pytest

from mrc_base.optional import how_to_install
from tests.cli import ROOT

PACKAGES = sorted(marker.parent.name for marker in ROOT.glob("*/py.typed"))
WITH_FASTAPI = ("pydantic", "starlette")


@pytest.mark.parametrize("package", PACKAGES)
def test_every_module_imports(package):
    for path in sorted((ROOT / package).rglob("*.py")):
        parts = path.relative_to(ROOT).with_suffix("").parts
        try:
            import_module(".".join(part for part in parts if part != "__init__"))
        except ModuleNotFoundError as error:
            missing = error.name.partition(".")[0]
            assert missing in WITH_FASTAPI or how_to_install(missing)
