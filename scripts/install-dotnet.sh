#!/usr/bin/env bash
# Usage: install-dotnet.sh sdk|tests|peers
# Installs from conda-forge what is neither on PATH nor in the cache folder.
#   sdk    one SDK, 8 or later; prints the path of its `dotnet`
#   tests  every runtime and tool that the tests use
#   peers  those, and the tools that the benchmarks compare with
. scripts/common.sh

CONDA=$(type -P micromamba mamba conda | head -n 1) || true

in_cache() {
    compgen -G "$CACHE/$1/conda-meta/${2%%=*}-[0-9]*.json" >/dev/null
}

# install FOLDER PACKAGE[=VERSION]
install() {
    in_cache "$1" "$2" && return
    if [[ -z $CONDA ]]; then
        say "Without micromamba, mamba or conda, $1 cannot be installed; what needs it will be skipped"
        return
    fi
    say "Installing $2 from conda-forge into $CACHE/$1"
    rm -rf "${CACHE:?}/$1"
    "$CONDA" create --quiet --yes --prefix "$CACHE/$1" --override-channels --channel conda-forge "$2" >&2
}

# Whether the `dotnet` on PATH has an SDK whose major version matches a pattern.
on_path() {
    have dotnet && [[ $(dotnet --list-sdks) =~ (^|$'\n')($1)\. ]]
}

find_sdk() {
    if on_path '[89]|[1-9][0-9]'; then
        command -v dotnet
        return
    fi
    [[ -n $CONDA ]] || in_cache dotnet-10 dotnet ||
        die "a .NET SDK, 8 or later, is needed. Put its 'dotnet' on PATH (the package is usually dotnet-sdk-10.0), or" \
            "install micromamba, mamba or conda, and this will fetch conda-forge's 'dotnet' into $CACHE."
    install dotnet-10 dotnet=10
    echo "$CACHE/dotnet-10/lib/dotnet/dotnet"
}

install_for_tests() {
    find_sdk >/dev/null
    for version in 3.1 6 8 9 10; do
        on_path "${version%.*}" || install "dotnet-$version" "dotnet=$version"
    done
    install powershell powershell
    install dotnet-diagnostics dotnet-diagnostics
}

case ${1-} in
sdk) find_sdk ;;
tests) install_for_tests ;;
peers)
    install_for_tests
    install dotnet-monitor dotnet-monitor
    ;;
*) die "usage: $0 sdk|tests|peers" ;;
esac
