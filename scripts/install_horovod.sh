#!/usr/bin/env bash
# Install Horovod into an environment, building it only if no kept wheel fits.
# Usage: install_horovod.sh VENV
source "${BASH_SOURCE%/*}/common.sh"

version=0.28.1
venv=$1
python=$venv/bin/python
site=$(echo "$venv"/lib/python*/site-packages)
compiler=${CXX:-c++}

# A CUDA compiler alone proves nothing: many images have one, and neither a driver nor a GPU.
detect_gpu_mode() {
    if [[ $(nvidia-smi -L 2>/dev/null) != *"GPU 0"* ]]; then
        echo cpu
    elif has_cuda_compiler && has_nccl; then
        echo nccl
    else
        say "there is a GPU, but nvcc or nccl.h is missing, so gradients will pass through the CPU." \
            "Install the CUDA toolkit and libnccl-dev, or set HOROVOD_CUDA_HOME and HOROVOD_NCCL_HOME."
        echo cpu
    fi
}

has_cuda_compiler() { has nvcc || [[ -x ${HOROVOD_CUDA_HOME:-/usr/local/cuda}/bin/nvcc ]]; }

has_nccl() {
    [[ -f ${HOROVOD_NCCL_HOME:-/usr}/include/nccl.h ||
        -f ${HOROVOD_CUDA_HOME:-/usr/local/cuda}/include/nccl.h ]]
}

tensorflow_version() {
    local record
    for record in "$site"/tensorflow{,_gpu,_cpu}-[0-9]*.dist-info; do
        if [[ -d $record ]]; then
            record=${record%.dist-info}
            echo "${record##*-}"
            return
        fi
    done
    fail "$venv has no TensorFlow to build Horovod against"
}

require_build_tools() {
    has "${compiler%% *}" || fail "building Horovod needs a C++ compiler, and $compiler is missing." \
        "On Debian or Ubuntu: sudo apt-get install build-essential"
    has cmake || fail "building Horovod needs CMake 3.13 or later, and cmake is missing." \
        "On Debian or Ubuntu: sudo apt-get install cmake"
}

export_build_options() {
    export HOROVOD_WITH_TENSORFLOW=1 HOROVOD_WITH_GLOO=1
    export HOROVOD_WITHOUT_PYTORCH=1 HOROVOD_WITHOUT_MXNET=1
    unset HOROVOD_GPU_OPERATIONS HOROVOD_WITH_MPI HOROVOD_WITHOUT_MPI
    if [[ $gpu_mode == nccl ]]; then export HOROVOD_GPU_OPERATIONS=NCCL; fi
    if [[ $controller == mpi ]]; then export HOROVOD_WITH_MPI=1; else export HOROVOD_WITHOUT_MPI=1; fi
    # CMake 4 otherwise refuses the old projects that Horovod bundles.
    export CMAKE_POLICY_VERSION_MINIMUM=3.5
    local cores
    cores=$(getconf _NPROCESSORS_ONLN)
    export MAKEFLAGS=-j$((cores < 8 ? cores : 8))
}

# pip's cache would hand back a wheel built against any other TensorFlow, so it is left out.
build() {
    require_build_tools
    export_build_options
    say "building Horovod, once; this takes some minutes (log: $kept.log)"
    rm -rf "$kept.draft"
    if ! "$python" -m pip wheel --verbose --no-cache-dir --no-binary horovod --no-build-isolation \
        --no-deps --wheel-dir "$kept.draft" "horovod==$version" >"$kept.log" 2>&1; then
        grep -i -m 10 error "$kept.log" >&2 || true
        fail "Horovod did not build; the whole log is $kept.log"
    fi
    mv "$kept.draft" "$kept"
}

gpu_mode=${MRC_GPU_MODE:-$(detect_gpu_mode)}
[[ $gpu_mode == cpu || $gpu_mode == nccl ]] || fail "MRC_GPU_MODE must be cpu or nccl, not $gpu_mode"
if has mpicxx; then controller=mpi; else controller=gloo; fi
python_version=${site%/site-packages}
key=$version-${python_version##*/}-tensorflow$(tensorflow_version)-$(uname -m)-$gpu_mode-$controller
kept=$cache/horovod/$key

# pip's last step is to record where a wheel came from.
if grep -qsF "/$key/" "$site/horovod-$version.dist-info/direct_url.json"; then exit 0; fi
mkdir -p "$cache/horovod"
lock "$kept.lock"
[[ -d $kept ]] || build
say "installing Horovod $key"
"$python" -m pip install --quiet --force-reinstall --no-deps "$kept"/horovod-*.whl >&2
