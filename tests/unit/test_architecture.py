"""The source has the shape that docs/contributing.md describes."""

import ast
import re

import pytest
from graphlib import TopologicalSorter

from tests.cli import ROOT

PACKAGES = [marker.parent for marker in ROOT.glob("*/py.typed")]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in PACKAGES
    for path in package.rglob("*.py")
}


def files_to_read(heading):
    section = (ROOT / "docs/contributing.md").read_text("utf-8").split(f"## {heading}\n")[1]
    return re.findall(r"(?m)^\d+\. `(.+?)`", section.split("\n## ")[0])


def imported(node):
    """Yield the modules that the code imports when it runs, inside its functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        names = (f"{node.module}.{alias.name}" for alias in node.names)
        yield from (name if name in MODULES else node.module for name in names)
    elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def test_there_is_no_import_circle():
    graph = {
        name: set(imported(ast.parse(path.read_bytes()))) & MODULES.keys() - {name}
        for name, path in MODULES.items()
    }
    order = list(TopologicalSorter(graph).static_order())  # raises at a circle, and names it
    assert order.index("mrc.tasks.base") < order.index("mrc.training.trainer")


@pytest.mark.parametrize("heading, most", [("A training run", 12), ("A prediction", 8)])
def test_a_path_through_the_code_is_short(heading, most):
    assert 0 < len(files_to_read(heading)) <= most
