"""Problems with GPUs and their fixes, worded once for both training and `doctor`."""

from __future__ import annotations

import sys
from shlex import quote
from typing import Iterator, NamedTuple

from mrc.devices.view import View
from mrc.known_versions import numpy_limit

BUILD_HOROVOD = "run-mrc setup"


class Finding(NamedTuple):
    text: str
    fix: str  # a shell command
    fatal: bool  # to `doctor`

    def __str__(self) -> str:
        return f"{self.text}\n    {self.fix}"


WITHOUT_NCCL = Finding(
    "Horovod was built without NCCL, so gradients cross between GPUs through the CPU, slowly.",
    BUILD_HOROVOD,
    fatal=False,
)


def unusable(view: View) -> Iterator[Finding]:
    if view.usable or not view.listed:
        return
    fix = "unset CUDA_VISIBLE_DEVICES" if view.hidden else install_cuda(view)
    names = ", ".join(view.names)
    text = (
        f"The driver on {view.host} lists {len(view.listed)} GPU(s) ({names}) that TensorFlow "
        f"cannot use: {_cause(view)}."
    )
    yield Finding(text, fix, fatal=not view.hidden)


def too_new(view: View) -> Iterator[Finding]:
    """Report a GPU newer than TensorFlow's kernels, for which the driver must compile them."""
    newest = max(view.capabilities, default=0)
    if view.offered and int(newest) > view.newest_kernels:
        text = (
            f"A GPU of compute capability {newest} is newer than the kernels of TensorFlow "
            f"{view.tensorflow}, which end at {view.newest_kernels}.x. The first start may compile "
            "for half an hour, or fail. With a larger cache, the driver compiles only once."
        )
        yield Finding(text, f"export CUDA_CACHE_MAXSIZE={2**32}", fatal=False)


def idle(host: str, gpus: int, ranks: int) -> Iterator[Finding]:
    if gpus > ranks:
        text = (
            f"{gpus - ranks} of {gpus} GPUs on {host} are idle, since each rank takes one. "
            "Start a rank for each, or name those to use in --gpu_ids."
        )
        yield Finding(text, f"horovodrun -np {gpus} run-mrc ...", fatal=False)


def pip(*words: str, python: str = sys.executable) -> str:
    return " ".join(map(quote, (python, "-m", "pip", *words)))


def install_cuda(view: View) -> str:
    if view.tensorflow.startswith("1."):
        libraries = "conda install -c conda-forge cudatoolkit=10.0 cudnn=7"
        return f"{pip('install', f'tensorflow-gpu=={view.tensorflow}')} && {libraries}"
    afresh = [] if view.built_with_cuda else ["--force-reinstall"]
    numpy = f"numpy<{numpy_limit(view.tensorflow)}"  # else reinstalling takes the newest
    install = pip("install", *afresh, f"tensorflow[and-cuda]=={view.tensorflow}", numpy)
    # pip takes libraries that another package has overwritten for whole; `setup` restores them.
    return f"{install} && {BUILD_HOROVOD}"


def _cause(view: View) -> str:
    if view.hidden:
        return f"CUDA_VISIBLE_DEVICES={view.visible} hides them"
    if not view.built_with_cuda:
        return "it was built without CUDA"
    if view.tensorflow.startswith("1."):
        return "it needs the libraries of CUDA 10.0 and cuDNN 7"
    if not view.has_cuda_libraries:
        return "its CUDA libraries are not installed"
    cause = (
        "the CUDA libraries here do not load. Another package may have replaced them, or the "
        "driver may be too old. With TF_CPP_MIN_LOG_LEVEL=0, TensorFlow says which"
    )
    if view.visible:
        cause += f". Check CUDA_VISIBLE_DEVICES={view.visible} too"
    return cause
