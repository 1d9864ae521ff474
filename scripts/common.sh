# Sourced by the other scripts. Their messages go to stderr, since stdout carries results.
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/run-mrc

say() { echo "setup: $*" >&2; }
fail() { say "$@"; exit 1; }
has() { command -v "$1" >/dev/null; }

# Wait for other set-ups that use the file $1, then hold it until this script ends.
lock() {
    exec 9>>"$1"
    if has flock && ! flock -n 9; then
        say "waiting for another set-up to release $1"
        flock 9
    fi
}
