"""What Horovod's last release needs changed for today's Python, compilers and TensorFlow, and to
keep a job on one machine off the network.

Every build gets every edit, so each must suit TensorFlow 1.15 too.
"""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import NamedTuple

from mrc_base.errors import UserError


class Edit(NamedTuple):
    reason: str
    file: str
    old: str
    new: str


_STREAM_OF_TENSORFLOW = """
#if TENSORFLOW_VERSION >= 2016000000
GpuStreamHandle stream_executor::gpu::AsGpuStreamValue(Stream* stream) {
  return static_cast<GpuStreamHandle>(stream->platform_specific_handle().stream);
}
#endif
"""

_START_RENDEZVOUS = """handler_cls=RendezvousHandler{}):
        self._httpd, port = find_port(
            lambda addr: RendezvousHTTPServer(
                {}, handler_cls"""

EDITS = (
    # The launcher gives the ranks a loopback address to meet at exactly when all hosts are local.
    Edit(
        "the rendezvous server has no authentication, so on one machine it keeps to loopback",
        "horovod/runner/gloo_run.py",
        "rendezvous.start()",
        "rendezvous.start(host=server_ip if server_ip.startswith('127.') else '')",
    ),
    Edit(
        "the rendezvous server cannot be told where to listen",
        "horovod/runner/http/http_server.py",
        _START_RENDEZVOUS.format("", "addr"),
        _START_RENDEZVOUS.format(", host=''", "(host, addr[1])"),
    ),
    Edit(
        "Horovod's own XLA ops, which we do not use, no longer compile",
        "horovod/tensorflow/CMakeLists.txt",
        'list(APPEND TF_SOURCES "${PROJECT_SOURCE_DIR}/horovod/tensorflow/xla_mpi_ops.cc")',
        "",
    ),
    Edit(
        "TensorFlow has dropped Estimator, without which the broadcast hook is not defined",
        "horovod/tensorflow/__init__.py",
        "tf.estimator.SessionRunHook",
        "tf.compat.v1.train.SessionRunHook",
    ),
    Edit(
        "Python 3.12 has dropped distutils",
        "horovod/runner/js_run.py",
        "from distutils.spawn import find_executable",
        "from shutil import which as find_executable",
    ),
    Edit(
        "horovodrun mutes only Python's part of TensorFlow's start-up messages",
        "horovod/common/util.py",
        "sys.stderr = open(os.devnull, 'w')",
        "sys.stderr = open(os.devnull, 'w'); os.dup2(sys.stderr.fileno(), 2)",
    ),
    Edit(
        "since GCC 13, other standard headers do not bring these along",
        "CMakeLists.txt",
        "-pthread -fPIC",
        "-include cstdint -include stdexcept -include string -pthread -fPIC",
    ),
    Edit(
        "GCC 14 refuses the assignment to these constant members",
        "third_party/flatbuffers/include/flatbuffers/stl_emulation.h",
        "  pointer const data_;\n  const size_type count_;",
        "  pointer data_;\n  size_type count_;",
    ),
    Edit(
        "nvcc reads GCC 14's headers only as C++17; an older nvcc takes the newest that it knows",
        "horovod/common/ops/cuda/CMakeLists.txt",
        "set(CMAKE_CUDA_STANDARD 11)\nset(CMAKE_CUDA_STANDARD_REQUIRED ON)",
        "set(CMAKE_CUDA_STANDARD 17)",
    ),
    Edit(
        "TensorFlow has dropped AsGpuStreamValue, so an NCCL build would link and fail to load",
        "horovod/tensorflow/mpi_ops.cc",
        "#endif // TENSORFLOW_VERSION >= 2011000000\n#endif // HAVE_GPU",
        f"#endif // TENSORFLOW_VERSION >= 2011000000{_STREAM_OF_TENSORFLOW}#endif // HAVE_GPU",
    ),
    Edit(
        "NCCL's wheel has its library only under the versioned name",
        "cmake/Modules/FindNCCL.cmake",
        'set(NCCL_LIBNAME "nccl")',
        'set(NCCL_LIBNAME "nccl" "libnccl.so.2")',
    ),
    Edit(
        "environments share a kept wheel, and each must load the NCCL of its own",
        "horovod/tensorflow/CMakeLists.txt",
        "set_output_dir()",
        'set_output_dir()\nset(CMAKE_BUILD_RPATH "$ORIGIN/../../nvidia/nccl/lib")',
    ),
    Edit(
        "we build with Ninja, which pip can install and which does not know make's arguments",
        "setup.py",
        "cmake_build_args += ['--'] + make_args",
        "pass",
    ),
    Edit(
        "most TensorFlows link to a copy of Gloo, so the original is compiled only on demand",
        "CMakeLists.txt",
        "add_subdirectory(third_party/gloo)",
        "add_subdirectory(third_party/gloo EXCLUDE_FROM_ALL)",
    ),
    Edit(
        "of the two copies of the CUDA kernels, only the one that is linked need be compiled",
        "CMakeLists.txt",
        "add_subdirectory(horovod/common/ops/cuda)",
        "add_subdirectory(horovod/common/ops/cuda EXCLUDE_FROM_ALL)",
    ),
    Edit(
        "debugging symbols slow the build, and are most of the wheel",
        "CMakeLists.txt",
        '"-O2" "-O3" CMAKE_CXX_FLAGS_RELWITHDEBINFO',
        '"-O2 -g" "-O3" CMAKE_CXX_FLAGS_RELWITHDEBINFO',
    ),
)


def apply_edits(source: Path) -> None:
    for edit in EDITS:
        path = source / edit.file
        text = path.read_text("utf-8") if path.is_file() else ""
        if text.count(edit.old) != 1:
            raise UserError(
                f"an edit to Horovod's {edit.file} does not apply: its text is there "
                f"{text.count(edit.old)} times, not once. Its reason: {edit.reason}."
            )
        path.write_text(text.replace(edit.old, edit.new), "utf-8")


def fingerprint() -> str:
    """Hash what the edits do, and not how their reasons are worded."""
    changes = [(edit.file, edit.old, edit.new) for edit in EDITS]
    return hashlib.sha256(repr(changes).encode()).hexdigest()[:8]
