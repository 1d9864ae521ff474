"""What can be known of a GPU without one: TensorFlow's registry lists its kernels."""

from tests.stacks.training import test_gpu_path as in_stacks
from tests.stacks.training.test_gpu_path import assert_has_kernels

job = in_stacks.job


def test_so_it_has_in_bfloat16_and_on_a_cpu_too(job, monkeypatch):
    assert_has_kernels(job, "bfloat16", ["GPU", "CPU"], monkeypatch)
