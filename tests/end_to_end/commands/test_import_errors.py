"""Every command says what `doctor` says of a TensorFlow that does not import."""

import os
import re
import sys
from shlex import quote

import pytest

import mrc
from mrc.commands import diagnosing_tensorflow
from mrc.commands.doctor.diagnosis import broken_tensorflow
from mrc.known_versions import KNOWN_TO_WORK, NUMPY_LIMIT, numpy_limit, version_numbers
from tests import cli

# How TensorFlow 2.22.1 fails beside NumPy 2.6.0: with no word of NumPy.
FAILURE = "AttributeError", "'builtin_function_or_method' object has no attribute '_tf_api_names'"
DIAGNOSIS = (
    f"NumPy 2.6.0 is too new for TensorFlow 2.22.1, which does not run: {': '.join(FAILURE)}\n"
    "Known to work: TensorFlow 2.22 with NumPy 2.5, TensorFlow 2.15 with NumPy 1.26, "
    "TensorFlow 1.15 with NumPy 1.18.\n"
    f"    {quote(sys.executable)} -m pip install 'numpy<2.6' tensorflow==2.22.1"
)


def record_versions(site, **versions):
    for name, version in versions.items():
        folder = site / f"{name}-{version}.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")


@pytest.fixture
def broken(tmp_path, monkeypatch):
    """A folder whose TensorFlow hides the real one from the commands that a test starts."""
    site = tmp_path / "site"
    record_versions(site, tensorflow="2.22.1", numpy="2.6.0")
    (site / "tensorflow").mkdir()
    (site / "tensorflow/__init__.py").write_text("raise {}({!r})".format(*FAILURE))
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    # If `setup` went on, it could neither fetch Horovod nor install a kept wheel.
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return site


@pytest.mark.parametrize(
    "words",
    [
        "--task drcd",
        "setup",
        "sweep --task drcd --space dropout=choice(0.1)",
        "export --model m --format saved_model --output_dir out",
    ],
)
def test_a_command_stops_with_the_diagnosis_alone(broken, words):
    said = cli.run(*words.split(), expect=2).stderr
    assert said.endswith(f"error: {DIAGNOSIS}\n")
    assert "Traceback" not in said


def test_doctor_gives_the_same_diagnosis(broken):
    report = cli.run("doctor", expect=1).stdout
    assert f"\nproblem: {DIAGNOSIS}\n" in report
    assert report.count("problem:") == 1


def test_training_from_python_raises_it(broken, monkeypatch):
    monkeypatch.syspath_prepend(broken)
    with pytest.raises(mrc.UserError) as raised:
        mrc.train(task="drcd")
    assert str(raised.value) == DIAGNOSIS


def test_a_missing_tensorflow_is_diagnosed_even_if_a_file_was_blamed(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    expected = pytest.raises(mrc.UserError, match="TensorFlow does not run: ModuleNotFoundError")
    with expected, diagnosing_tensorflow():
        try:
            import tensorflow  # noqa: F401
        except ImportError:
            raise mrc.UserError("model.ckpt: cannot be read") from None


def test_another_import_error_is_left_alone():
    with pytest.raises(ModuleNotFoundError), diagnosing_tensorflow():
        import not_tensorflow  # noqa: F401


@pytest.mark.parametrize(
    ("tensorflow", "numpy", "command"),
    [
        ("2.22.1", "2.6.0rc1", "install 'numpy<2.6' tensorflow==2.22.1"),
        ("2.22.1", "2.10.0", "install 'numpy<2.6' tensorflow==2.22.1"),
        ("2.15.1", "2.0.0", "install 'numpy<2' tensorflow==2.15.1"),
        ("1.15.5", "1.21.6", "install 'numpy<1.19' tensorflow==1.15.5"),
        ("2.22.1", "2.5.5", "install --force-reinstall tensorflow"),
        ("2.15.1", "1.26.4", "install --force-reinstall tensorflow"),
    ],
)
def test_numpy_is_blamed_only_if_it_is_too_new(tmp_path, monkeypatch, tensorflow, numpy, command):
    record_versions(tmp_path, tensorflow=tensorflow, numpy=numpy)
    monkeypatch.syspath_prepend(tmp_path)
    finding = broken_tensorflow("ImportError: no symbol")
    assert command in finding.fix
    assert (f"NumPy {numpy} is too new" in finding.text) == ("reinstall" not in command)


def test_the_versions_known_to_work_are_the_pinned_ones_and_within_our_bounds():
    pinned = set()
    for path in cli.ROOT.glob("requirements/pins/*.txt"):
        pins = path.read_text("utf-8")
        (tensorflow,) = re.findall(r"(?m)^tensorflow(?:-gpu)?==(\d+\.\d+)", pins)
        numpy = max(re.findall(r"(?m)^numpy==(\d+\.\d+)", pins), key=version_numbers)
        assert version_numbers(numpy) < version_numbers(numpy_limit(tensorflow))
        pinned.add((tensorflow, numpy))
    assert pinned == set(KNOWN_TO_WORK)
    bounds = (cli.ROOT / "setup.cfg").read_text("utf-8")
    assert re.findall(r"(?m)^ +numpy>=[\d.]+,<([\d.]+)$", bounds) == [NUMPY_LIMIT]
