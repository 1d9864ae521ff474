"""What `--precision auto` picks, by the device and the model's width."""

import pytest
import tensorflow.compat.v1 as tf

from models import precision
from models.precision import Precision, fastest_precision


def pretend(monkeypatch, cpu_flag, gpu_capability=None):
    monkeypatch.setattr(precision, "_has_bfloat16_kernels", lambda: True)
    monkeypatch.setattr(precision, "_cpu_flags", lambda: {"avx2", cpu_flag})
    monkeypatch.setattr(precision, "_gpus", lambda: ["a GPU"] if gpu_capability else [])
    monkeypatch.setattr(precision, "_gpu_capability", lambda: gpu_capability)


@pytest.mark.parametrize(
    ("cpu_flag", "hidden_size", "expected"),
    [
        ("avx512_bf16", 128, "float32"),
        ("avx512_bf16", 256, "bfloat16"),
        ("amx_bf16", 32, "float32"),
        ("amx_bf16", 768, "bfloat16"),
        ("avx512f", 768, "float32"),
    ],
)
def test_a_cpu_takes_bfloat16_only_for_a_wide_model(monkeypatch, cpu_flag, hidden_size, expected):
    pretend(monkeypatch, cpu_flag)
    dtype = tf.as_dtype(expected)
    assert fastest_precision(hidden_size) == expected
    assert Precision.on_device("auto", False, hidden_size) == Precision(dtype, dtype)


def test_a_narrow_model_that_asks_for_bfloat16_still_runs_it_natively(monkeypatch):
    pretend(monkeypatch, "avx512_bf16")
    native = Precision(tf.bfloat16, tf.bfloat16)
    assert Precision.named("bfloat16") == Precision.on_device("bfloat16", False, 128) == native
    assert not Precision.on_device("float16", False, 128).is_native


@pytest.mark.parametrize(("capability", "expected"), [(8, "bfloat16"), (7, "float16")])
def test_a_gpu_takes_16_bits_at_any_width(monkeypatch, capability, expected):
    pretend(monkeypatch, "avx512f", capability)
    assert fastest_precision(128) == Precision.on_device("auto", True, 128).dtype.name == expected
    assert Precision.on_device("auto", False, 768) == Precision()
