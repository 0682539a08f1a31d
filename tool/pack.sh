#!/usr/bin/env bash
# Usage: pack.sh VERSION FOLDER
# Makes FOLDER/dotprof.VERSION.nupkg from the tarballs of that version in FOLDER.
. scripts/common.sh

version=$1 folder=$(realpath "$2")
work=$PWD/build/tool
stage=$work/stage

rm -rf "$stage"
for tarball in "$folder/dotprof-$version"-linux-*.tar.gz; do
    arch=${tarball##*-} && arch=${arch%.tar.gz}
    tools=$stage/tools/net8.0/any/linux-${arch/amd64/x64}
    mkdir -p "$tools"
    tar --extract --file "$tarball" --directory "$tools" --strip-components 1
    cp "$tools/NOTICE" "$stage/NOTICE.txt"
done
cp README.md "$stage/"

scripts/dotnet.sh pack tool --configuration Release --verbosity quiet --disable-build-servers --artifacts-path "$work" \
    --output "$folder" -p:Version="$version" -p:Stage="$stage"
ls "$2/dotprof.$version.nupkg"
