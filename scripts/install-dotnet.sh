#!/usr/bin/env bash
# Usage: install-dotnet.sh sdk|tests|patches|peers
# Installs from conda-forge and NuGet what is neither on PATH nor in the cache folder.
#   sdk      one SDK, 8 or later; prints the path of its `dotnet`
#   tests    every runtime and tool that `make test` uses
#   peers    the same: the tools that the benchmarks compare with are among them
#   patches  the latest patches of 8, 9 and 10, for `make test-all`
. scripts/common.sh

CONDA=$(type -P micromamba mamba conda | head -n 1) || true
RID=linux-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')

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

# restore_library PACKAGE VERSION [PackageDownload, for one that is only files]. It needs the SDK's path in $sdk.
restore_library() {
    local packages=$CACHE/nuget project=$CACHE/nuget/project major
    [[ -f $packages/${1,,}/$2/.nupkg.metadata ]] && return
    say "Restoring $1 $2 from NuGet into $packages"
    major=$("$sdk" --version)
    mkdir -p "$project"
    printf '<Project Sdk="Microsoft.NET.Sdk">%s%s</Project>\n' \
        "<PropertyGroup><TargetFramework>net${major%%.*}.0</TargetFramework><NuGetAudit>false</NuGetAudit></PropertyGroup>" \
        "<ItemGroup><${3:-PackageReference} Include=\"$1\" Version=\"[$2]\" /></ItemGroup>" >"$project/restore.csproj"
    DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 \
        "$sdk" restore "$project" --packages "$packages" --disable-build-servers --verbosity quiet >&2 ||
        say "$1 could not be restored; what needs it will be skipped"
}

# link_framework ROOT FRAMEWORK VERSION: the files of a runtime pack, as a shared framework.
link_framework() {
    local pack=$CACHE/nuget/${2,,}.runtime.$RID/$3/runtimes/$RID folder=$1/shared/$2/$3
    restore_library "$2.Runtime.$RID" "$3" PackageDownload
    [[ -d $pack ]] && mkdir -p "$folder" && find "$pack" -type f -exec ln -t "$folder" {} +
}

# assemble_runtime VERSION. NuGet has the versions that conda-forge lacks, but no `dotnet`: the SDK's will do.
assemble_runtime() {
    local root=$CACHE/runtimes/$1 new=$CACHE/runtimes/.new
    [[ -d $root ]] && return
    rm -rf "$new"
    link_framework "$new" Microsoft.NETCore.App "$1" && link_framework "$new" Microsoft.AspNetCore.App "$1" || return 0
    mkdir -p "$new/host/fxr/$1"
    mv "$new/shared/Microsoft.NETCore.App/$1/libhostfxr.so" "$new/host/fxr/$1"
    cp --dereference "$sdk" "$new/dotnet"
    mv "$new" "$root"
}

install_patches() {
    local sdk
    sdk=$(find_sdk)
    for version in 8.0.34 9.0.23 10.0.15; do
        assemble_runtime "$version"
    done
}

install_for_tests() {
    local sdk
    sdk=$(find_sdk)
    for version in 3.1 6 8 9 10; do
        on_path "${version%.*}" || install "dotnet-$version" "dotnet=$version"
    done
    assemble_runtime 11.0.0
    install powershell powershell
    install dotnet-diagnostics dotnet-diagnostics
    install dotnet-monitor dotnet-monitor
    install postgresql postgresql
    restore_library Npgsql 8.0.9
    restore_library OpenTelemetry.Exporter.Console 1.12.0
    restore_library OpenTelemetry.Instrumentation.AspNetCore 1.12.0
}

case ${1-} in
sdk) find_sdk ;;
tests | peers) install_for_tests ;;
patches) install_patches ;;
*) die "usage: $0 sdk|tests|patches|peers" ;;
esac
