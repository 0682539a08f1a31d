#!/usr/bin/env bash
# Usage: fetch.sh libraries|lgpl-sources ARCH FOLDER
#   libraries     the newest revision of everything in packages.txt: unpacked in FOLDER/root, or as source in FOLDER/sources
#   lgpl-sources  adds the source of those archives that are under the LGPL, in exactly the revision that was unpacked
. scripts/common.sh

arch=$2 folder=$3

archive() {
    scripts/debian-archive.sh this "$arch" "$folder/apt" "$@"
}

# The packages whose line matches a pattern.
listed() {
    awk -v pattern="$1" '!/^#/ && $0 ~ pattern { print $2 }' static/packages.txt
}

fetch_libraries() {
    say "Fetching Debian's static libraries for $arch"
    rm -rf "$folder/root" "$folder/sources"
    archive update
    mapfile -t packages < <(listed '^(archive|headers|image) ')
    archive unpack "$folder/root" "${packages[@]}"
    mapfile -t packages < <(listed '^build ')
    archive source "$folder/sources" "${packages[@]}"
}

fetch_lgpl_sources() {
    mapfile -t packages < <(listed '^archive .*LGPL' |
        awk 'NR == FNR { wanted[$1]; next } $1 in wanted { print $2 "=" $3 }' - "$folder/root/packages" | sort -u)
    archive source "$folder/sources" "${packages[@]}" ||
        die "the mirror lacks the source of one of ${packages[*]}. If Debian has replaced it, delete $folder and build again."
}

"fetch_${1//-/_}"
