import os
import re
import sys

from mrc.commands.doctor.probes import LIBRARIES
from tests import cli
from tests.unit.devices.stand_ins import with_a_driver


def test_this_environment_is_ready():
    report = cli.run("doctor").stdout
    for name in ("tensorflow", "cores", *LIBRARIES):
        assert re.search(rf"^{name} +\d", report, re.MULTILINE), report
    assert re.search(r"^horovod +(0\.28\.1 with Gloo|not installed)", report, re.MULTILINE)
    assert report.endswith("Ready to train.\n")


def test_a_spoilt_environment_is_not(tmp_path):
    for name, version in (("evaluate", "0.4.3"), ("horovod", "0.28.1")):
        (tmp_path / f"{name}-{version}.dist-info").mkdir()
        (tmp_path / f"{name}-{version}.dist-info" / "METADATA").write_text(
            f"Name: {name}\nVersion: {version}\n", encoding="utf-8"
        )
    (tmp_path / "horovod").mkdir()
    (tmp_path / "horovod" / "metadata.json").write_bytes(b'{"tensorflow": "2.4.0"}')
    (tmp_path / "nltk.py").write_bytes(b'__version__ = "3.7"')

    report = cli.run("doctor", expect=1, env={**os.environ, "PYTHONPATH": str(tmp_path)}).stdout

    assert "problem: Horovod was built for TensorFlow 2.4.0" in report
    assert "problem: NLTK 3.7" in report
    assert f"{sys.executable} -m pip install 'nltk" in report
    assert "note: Hugging Face's `evaluate`" in report


def test_a_gpu_that_tensorflow_cannot_use_is_a_problem(tmp_path):
    report = cli.run("doctor", expect=1, env={**os.environ, **with_a_driver(tmp_path)}).stdout
    assert re.search(r"^gpus +4 listed \(Tesla T4; capability 12.0\), 0 working", report, re.M)
    assert re.search(r"problem: The driver .* cannot use: .*\n.*\[and-cuda\]==2\.", report)
    assert "note: A GPU of compute capability 12.0 is newer" in report
