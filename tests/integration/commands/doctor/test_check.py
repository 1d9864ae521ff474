import re

import pytest

from mrc.commands.doctor.check import Trained, compare
from tests import cli


@pytest.mark.parametrize(
    ("last", "passes"), [(4.00005, True), (4.001, False), (float("nan"), False)]
)
def test_a_loss_that_strays_fails(last, passes):
    assert compare(Trained([5, last], 1), Trained([5, 4], 1), 1e-4).passed == passes


def test_two_ranks_pass_every_check():
    report = cli.run("doctor", "--check", ranks=2).stdout
    assert "2 rank(s)" in report and report.count("; without XLA") == 3
    passed = re.findall(r":([a-z][\w ]*?) +pass +[\d,]+ tokens/s", report)
    assert passed == ["cpu reference", "kill and resume", "float32", "float16", "bfloat16"]
