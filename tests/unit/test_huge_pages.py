import os
import subprocess
import sys

import pytest

from mrc.huge_pages import with_huge_pages

PROGRAM = """
import os, sys
from mrc.huge_pages import restart_with_huge_pages
restart_with_huge_pages()
print(os.environ.get("GLIBC_TUNABLES"), sys.argv[1:], sys.stdin.read())
"""


@pytest.mark.parametrize(
    ("own", "expected"),
    [("a=1", "a=1:glibc.malloc.hugetlb=1"), ("glibc.malloc.hugetlb=0", "glibc.malloc.hugetlb=0")],
)
def test_the_users_tunables_stay(own, expected):
    assert with_huge_pages({"GLIBC_TUNABLES": own}) == {"GLIBC_TUNABLES": expected}


@pytest.mark.parametrize(
    ("words", "tunables"),
    [(["run_mrc.py"], "glibc.malloc.hugetlb=1"), (["-m", "cProfile", "run_mrc.py"], None)],
)
def test_only_our_own_program_starts_again(tmp_path, words, tunables):
    (tmp_path / "run_mrc.py").write_text(PROGRAM)
    environment = {name: value for name, value in os.environ.items() if name != "GLIBC_TUNABLES"}
    said = subprocess.check_output(
        [sys.executable, *words, "a b"], cwd=tmp_path, env=environment, input="piped", text=True
    )
    assert said.splitlines()[0] == f"{tunables} ['a b'] piped"
