"""Every module loads on this Python, unless it needs an extra that is not installed."""

from importlib import import_module
from importlib.util import find_spec

import pytest

from mrc_base.optional import how_to_install
from tests.cli import ROOT

PACKAGES = sorted(marker.parent.name for marker in ROOT.glob("*/py.typed"))


@pytest.mark.parametrize("package", PACKAGES)
def test_every_module_imports(package):
    for path in sorted((ROOT / package).rglob("*.py")):
        parts = path.relative_to(ROOT).with_suffix("").parts
        if parts[:2] == ("mrc", "serving") and not find_spec("fastapi"):
            continue  # that extra needs a newer Python than TensorFlow 1.15 has
        try:
            import_module(".".join(part for part in parts if part != "__init__"))
        except ModuleNotFoundError as error:
            assert how_to_install(error.name.partition(".")[0])
