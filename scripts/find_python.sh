#!/usr/bin/env bash
# Print the path of a working Python of one of the given versions, the first by preference.
# Usage: find_python.sh 3.11 3.10
source "${BASH_SOURCE%/*}/common.sh"

versions=("$@")

# Each candidate is run, not merely found: a pyenv shim exists even where it cannot start, and
# Debian ships a Python that cannot make environments.
accept_if_suitable() {
    local python=$1 version=$2
    if "$python" -c '
import ensurepip, sys
if "%d.%d" % sys.version_info[:2] != sys.argv[1]:
    sys.exit(1)
print(sys.executable)' "$version" 2>/dev/null; then
        exit 0
    fi
}

candidates() {
    local version=$1
    type -ap "python$version" python3 python || true
    printf '%s\n' "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python
    if has uv; then uv python find --system "$version" 2>/dev/null || true; fi
    echo "$cache/python-$version/bin/python"
}

if [[ ${MRC_PYTHON:-} ]]; then
    for version in "${versions[@]}"; do accept_if_suitable "$MRC_PYTHON" "$version"; done
    say "ignoring MRC_PYTHON=$MRC_PYTHON: it is not a working Python ${versions[*]}"
fi

for version in "${versions[@]}"; do
    while read -r python; do accept_if_suitable "$python" "$version"; done < <(candidates "$version")
done

version=${versions[0]}
if has uv && uv python install "$version" >&2; then
    accept_if_suitable "$(uv python find --system "$version")" "$version"
fi
for conda in micromamba mamba conda; do
    if has $conda; then
        say "fetching Python $version with $conda"
        prefix=$cache/python-$version
        rm -rf "$prefix"
        $conda create -qy -p "$prefix" --override-channels -c conda-forge "python=$version" >&2 || continue
        accept_if_suitable "$prefix/bin/python" "$version"
    fi
done

fail "found no Python with the venv module among these versions: ${versions[*]}." \
    "Install one (apt-get install python$version-venv python$version-dev, or pyenv install $version)," \
    "or name yours in MRC_PYTHON."
