import pytest

from mrc.devices.choice import choose
from mrc.settings import Settings
from mrc_base.errors import UserError
from tests.unit.devices.stand_ins import T4, view

FOUR = view(listed=[T4] * 4, usable=4)


def chosen(views, nccl=True, **settings):
    return choose(views, Settings(**settings), nccl)


@pytest.mark.parametrize(
    ("views", "settings", "gpus"),
    [
        ([view(listed=[], usable=0)] * 2, {}, [None, None]),
        ([FOUR] * 4, {}, [0, 1, 2, 3]),
        ([FOUR] * 2, {"gpu_ids": (3, 1)}, [3, 1]),
        ([FOUR, FOUR._replace(host="beta")] * 4, {}, [0, 0, 1, 1, 2, 2, 3, 3]),
        ([FOUR._replace(visible=str(n), usable=1) for n in range(4)], {}, [0] * 4),
        ([view(visible="0", listed=[f"{T4}{n}"]) for n in range(4)], {"device": "gpu"}, [0] * 4),
        ([FOUR._replace(usable=0)] * 2, {"device": "cpu"}, [None, None]),
        ([view(listed=[], usable=0)] * 4, {"sample": True}, [None] * 4),
        ([view(capabilities=[9.0])], {"sample": True, "device": "gpu"}, [0]),
        ([view(capabilities=[8.9], newest_kernels=8)], {}, [0]),
    ],
)
def test_each_rank_gets_its_device_and_nothing_is_said(views, settings, gpus):
    got = chosen(views, **settings)
    assert (got.gpus, list(got.fallbacks), list(got.notices)) == (gpus, [], [])


@pytest.mark.parametrize(
    ("changes", "cause", "mend"),
    [
        ({"has_cuda_libraries": False}, "not installed", "install 'tensorflow[and-cuda]==2.22.0'"),
        ({"built_with_cuda": False}, "without CUDA", "--force-reinstall 'tensorflow[and-cuda]"),
        ({"visible": ""}, "hides them", "unset CUDA_VISIBLE_DEVICES"),
        ({"tensorflow": "1.15.5"}, "CUDA 10.0", "cudatoolkit=10.0"),
        ({}, "driver may be too old", "&& run-mrc setup"),
    ],
)
def test_another_hosts_unusable_gpu_is_named_with_cause_and_mend(changes, cause, mend):
    views = [view(), view(host="beta", usable=0, **changes)]
    (warning,) = chosen(views).fallbacks
    assert "on beta" in warning and cause in warning and mend in warning
    with pytest.raises(UserError, match=f"--device gpu: .*{cause}"):
        chosen(views, device="gpu")


@pytest.mark.parametrize(
    ("views", "nccl", "notice"),
    [
        ([FOUR], False, "3 of 4 GPUs on alpha are idle"),
        ([FOUR] * 4, False, "without NCCL"),
        ([view(capabilities=[12.0])], True, "12.0 is newer than the kernels"),
    ],
)
def test_what_slows_a_gpu_is_said_once(views, nccl, notice):
    (said,) = chosen(views, nccl).notices
    assert notice in said


@pytest.mark.parametrize(
    ("views", "settings", "message"),
    [
        ([view()] * 2, {}, "2 ranks on alpha need a GPU each"),
        ([FOUR] * 2, {"gpu_ids": (0, 0)}, "NCCL refuses"),
        ([FOUR], {"gpu_ids": (4,)}, "names GPU 4"),
        ([FOUR], {"gpu_ids": (0,), "device": "cpu"}, "disagree"),
        ([view(listed=[], usable=0)], {"device": "gpu"}, "nvidia-smi lists none"),
    ],
)
def test_what_cannot_be_is_refused(views, settings, message):
    with pytest.raises(UserError, match=message):
        chosen(views, **settings)


def test_the_sample_says_that_it_leaves_the_gpus_alone():
    got = chosen([FOUR] * 2, sample=True)
    assert got.gpus == [None, None] and ["--device gpu" in said for said in got.notices] == [True]


def test_with_nccl_a_host_without_a_gpu_takes_all_ranks_to_the_cpu():
    views = [view(), view(host="beta", listed=[], usable=0)]
    assert chosen(views).gpus == [None, None] and "beta has no GPU" in chosen(views).fallbacks[0]
    assert chosen(views, nccl=False).gpus == [0, None]
