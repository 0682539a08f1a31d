# shellcheck shell=bash
# Sourced by the other scripts, which all run from the root of the checkout.
set -euo pipefail

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/dotprof
export PATH=$PATH:$CACHE/bin:/usr/sbin:/sbin

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}
