#!/usr/bin/env bash
# Make a stack's environment, or bring it up to date. Each GROUP is a file in requirements/.
# Usage: install.sh main|tf215|tf1|newest [GROUP...]
cd "${BASH_SOURCE%/*}/.." || exit
source scripts/common.sh

stack=${1:-}
case $stack in
    main) venv=.venv pythons=(3.13 3.12 3.11 3.10 3.14) groups=(main horovod) ;;
    tf215) venv=.venv-tf215 pythons=(3.11 3.10) groups=(tf215 horovod) ;;
    tf1) venv=.venv-tf1 pythons=(3.7) groups=(tf1 horovod) ;;
    newest) venv=.venv-newest pythons=(3.13 3.12 3.11) groups=(newest) ;;
    *) fail "usage: install.sh main|tf215|tf1|newest [GROUP...]" ;;
esac
groups+=("${@:2}")
pins=requirements/pins/$stack.txt
state=$venv/setup-state

project=.
gpus=$(nvidia-smi -L 2>/dev/null | grep -c '^GPU ' || true)
if [[ $stack == main && ($gpus != 0 || ${MRC_GPU_MODE:-} == nccl) ]]; then project='.[cuda]'; fi

# An environment is of no use once it has been moved, has lost its Python, or was interrupted
# while pip was writing to it.
is_sound() {
    [[ -f $state/home && $(<"$state/home") == "$PWD" && ! -e $state/unfinished ]] &&
        "$venv/bin/python" -c '' 2>/dev/null
}

prefer_own_python() {
    local own
    own=$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null) || return 0
    if [[ " ${pythons[*]} " == *" $own "* ]]; then pythons=("$own" ${pythons[@]/$own}); fi
}

create() {
    local python
    if [[ $stack == main ]]; then prefer_own_python; fi
    python=$(scripts/find_python.sh "${pythons[@]}")
    python=$("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))')
    say "making $venv with $python"
    "$python" -m venv --clear "$venv"
    mkdir "$state"
    pip_install 'pip>=24'
    echo "$PWD" >"$state/home"
}

pip_install() {
    local status=0
    touch "$state/unfinished"
    "$venv/bin/python" -m pip install --quiet --prefer-binary "$@" >&2 || status=$?
    # A pip that gave up by itself (no network, say) leaves the environment whole.
    ((status > 128)) || rm "$state/unfinished"
    ((status == 0)) || fail "pip could not install into $venv; its reason is above"
}

# The file that marks a step as done. $1 prints what the step is asked for, and what it left.
stamp() {
    local sum
    sum=$("$1" | cksum)
    echo "$state/done-${sum// /-}"
}

installed() { printf '%s\n' "$venv"/lib/python*/site-packages/*.dist-info; }

packages_state() {
    echo "$project ${groups[*]}"
    cat setup.cfg requirements/*.txt requirements/pins/*.txt
    installed | grep -v /horovod-
}

horovod_state() {
    echo "$gpus ${MRC_GPU_MODE:-} ${HOROVOD_CUDA_HOME:-} ${HOROVOD_NCCL_HOME:-}"
    cat mrc/horovod_build/*.py
    cat "$venv"/lib/python*/site-packages/horovod-*/direct_url.json 2>/dev/null || true
    installed | grep -E '/(horovod|nvidia|tensorflow)[-_]'
}

install_packages() {
    local arguments=(--editable "$project") group
    for group in "${groups[@]}"; do arguments+=(--requirement "requirements/$group.txt"); done
    if [[ -f $pins ]]; then arguments+=(--constraint "$pins"); fi
    say "installing into $venv: $project ${groups[*]}"
    pip_install "${arguments[@]}"
    touch "$(stamp packages_state)"
}

install_horovod() {
    "$venv/bin/python" run_mrc.py setup
    touch "$(stamp horovod_state)"
}

trap 'exit 130' INT TERM
lock "$venv.lock"
is_sound || create
[[ -e $(stamp packages_state) ]] || install_packages
[[ $stack == newest || -e $(stamp horovod_state) ]] || install_horovod
