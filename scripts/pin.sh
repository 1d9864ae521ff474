#!/usr/bin/env bash
# Rewrite requirements/pins/ from setup.cfg and requirements/*.txt. Needs uv.
# Versions already pinned stay; pass --upgrade to move them.
cd "${BASH_SOURCE%/*}/.." || exit
source scripts/common.sh

has uv || fail "pinning needs uv: pip install uv"

compile() {
    local pins=requirements/pins/$1.txt
    uv pip compile --quiet --no-header --no-annotate --output-file "$pins" \
        --only-binary tokenizers,safetensors,opencc,pyarrow,grpcio,onnxruntime setup.cfg "${@:2}"
    # PyTorch pins its own CUDA libraries, and its CPU builds have none. TensorFlow's end in cu12.
    { echo "# Written by scripts/pin.sh."; awk '/-cu12=/ || !/^(nvidia-|cuda-|triton=)/' "$pins"; } >"$pins.new"
    mv "$pins.new" "$pins"
}

compile main --universal --python-version 3.10 --extra cuda \
    requirements/{main,horovod,test,peers,extras,lint,docs}.txt "$@"
# uv reads one wheel of TensorFlow. That for Python 3.14 names a newer h5py than the others allow.
sed -i "s/^h5py==[0-9.]*$/& ; python_full_version < '3.14'/" requirements/pins/main.txt
compile tf215 --universal --python-version 3.10 requirements/{tf215,horovod,test}.txt "$@"
compile tf1 --python-platform x86_64-manylinux_2_28 --python-version 3.7 \
    requirements/{tf1,horovod,test}.txt "$@"
