"""The docs point only at what exists: pages, headings, source paths and flags."""

import re
import subprocess
import sys

import pytest

from tests.cli import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
SOURCE_FOLDERS = {
    *(path.parent.name for path in ROOT.glob("*/__init__.py")),
    *("docs", "examples", "requirements", "scripts", ".ci"),
}


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them: in lower case, without punctuation, and with dashes for spaces."""
    headings = re.findall(r"(?m)^#+ (.+)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^):\s]+)\)", prose_of(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


def missing_paths(page):
    """A path with capitals, such as `mrc/tasks/NAME/`, may be a placeholder for any name."""
    text = page.read_text(encoding="utf-8")
    for path, folder in re.findall(r"(?<![\w/.$-])(([\w.]+)/[\w./*-]*[\w/*])", text):
        if folder in SOURCE_FOLDERS and not any(ROOT.glob(re.sub("[A-Z]+", "*", path))):
            yield path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_points_only_at_what_exists(page):
    assert [*broken_links(page), *missing_paths(page)] == []


def test_each_kind_of_dead_end_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `first` one\n[a](#the-first-one) [b](page.md#second) [c](gone.md) "
        "[d](https://example.org) `tests/cli.py`, `tests/gone.py`\n```\n# second\n```\n"
    )
    assert list(broken_links(page)) == ["page.md#second", "gone.md"]
    assert list(missing_paths(page)) == ["tests/gone.py"]


def test_the_page_of_flags_is_up_to_date():
    # In a new process, since other tests register tasks, which the page lists.
    command = [sys.executable, "-m", "scripts.flags_page"]
    page = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
    assert (ROOT / "docs/flags.md").read_text("utf-8") == page, "run `make flags`"
