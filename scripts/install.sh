#!/usr/bin/env bash
# Make a stack's environment, or bring it up to date. Each GROUP is a file in requirements/.
# Usage: install.sh main|tf1|newest [GROUP...]
cd "${BASH_SOURCE%/*}/.." || exit
source scripts/common.sh

stack=${1:-}
case $stack in
    main) venv=.venv pythons=(3.11 3.10) groups=(main horovod) ;;
    tf1) venv=.venv-tf1 pythons=(3.7) groups=(tf1 horovod) ;;
    newest) venv=.venv-newest pythons=(3.13 3.12 3.11) groups=(newest) ;;
    *) fail "usage: install.sh main|tf1|newest [GROUP...]" ;;
esac
groups+=("${@:2}")
pins=requirements/pins/$stack.txt
state=$venv/setup-state

# An environment is of no use once it has been moved, has lost its Python, or was interrupted
# while pip was writing to it.
is_sound() {
    [[ -f $state/home && $(<"$state/home") == "$PWD" && ! -e $state/unfinished ]] &&
        "$venv/bin/python" -c '' 2>/dev/null
}

create() {
    local python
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

# Changes with what is asked for and with what is installed.
stamp() {
    local sum
    sum=$({
        echo "${groups[*]}"
        cat setup.cfg requirements/*.txt requirements/pins/*.txt
        printf '%s\n' "$venv"/lib/python*/site-packages/*.dist-info | grep -v /horovod-
    } | cksum)
    echo "$state/done-${sum// /-}"
}

install_packages() {
    local arguments=(--editable .) group
    for group in "${groups[@]}"; do arguments+=(--requirement "requirements/$group.txt"); done
    if [[ -f $pins ]]; then arguments+=(--constraint "$pins"); fi
    say "installing into $venv: ${groups[*]}"
    pip_install "${arguments[@]}"
    touch "$(stamp)"
}

trap 'exit 130' INT TERM
lock "$venv.lock"
is_sound || create
[[ -e $(stamp) ]] || install_packages
if [[ $stack != newest ]]; then scripts/install_horovod.sh "$venv"; fi
