#!/usr/bin/env bash
# Usage: pack.sh program|sources|image-base VERSION ARCH OUTPUT
# Makes one of the archives from build/static/ARCH.
. scripts/common.sh

version=$2 arch=$3 output=$4
folder=build/static/$arch
root=$folder/root
name=dotprof-$version-linux-$arch

# pack FOLDER [TAR_OPTION...] MEMBER...
pack() {
    tar --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX --file "$output" --directory "$@"
}

# library USE PACKAGE LICENCE FOLDER. Copies its copyright file into FOLDER, and prints its row of the notice.
library() {
    local source revision
    if [[ $1 == build ]]; then
        source=$2 revision=$(sed -n '1s/.*(\(.*\)).*/\1/p' "$folder/$2/debian/changelog")
        cp "$folder/$2/debian/copyright" "$4/$source.txt"
    else
        read -r _ source revision < <(grep "^$2 " "$root/packages")
        [[ -L $root/usr/share/doc/$2 ]] || cp "$root/usr/share/doc/$2/copyright" "$4/$source.txt"
    fi
    printf '  %-14s %-27s %s\n' "$source" "$revision" "$3"
}

# The texts in Debian's /usr/share/common-licenses that the copyright files in a folder refer to.
copy_common_licences() {
    mkdir -p "$1/common"
    { cat "$1"/*.txt | grep -oE 'common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' && printf '%s\n' "${@:2}"; } | sort -u |
        while read -r text; do
            cp --dereference "/usr/share/common-licenses/${text##*/}" "$1/common/"
        done
}

pack_program() {
    local stage=$folder/$name use package licence
    rm -rf "$stage"
    mkdir -p "$stage/licenses"
    cp "$folder/dotprof" LICENSE "$stage/"
    grep -E '^(archive|build) ' static/packages.txt | while read -r use package licence; do
        library "$use" "$package" "$licence" "$stage/licenses"
    done | sort -u >"$folder/libraries.txt"
    copy_common_licences "$stage/licenses" Apache-2.0 GPL-2 GPL-3 LGPL-2 LGPL-2.1 LGPL-3
    sed -e "/@LIBRARIES@/{r $folder/libraries.txt" -e 'd}' -e "s/@SOURCES@/$name-sources.tar/; s/@ARCH@/$arch/g" \
        static/notice.txt >"$stage/NOTICE"
    pack "$folder" --create --gzip "$name"
}

# In a checkout, only what is tracked: the archive is for publishing.
own_sources() {
    if [[ -e .git ]]; then
        git ls-files
    else
        find . -path ./build -prune -o -path ./node_modules -prune -o ! -type d -printf '%P\n'
    fi
}

pack_sources() {
    own_sources | pack . --create --transform "s|^|$name-sources/dotprof/|S" --files-from -
    pack "$folder" --append --transform "s|^sources|$name-sources/debian|" sources
}

# What the image holds besides the program. The certificates are Debian's, not those that this machine has added.
pack_image_base() {
    local stage=$folder/image-base package
    rm -rf "$stage"
    mkdir -p "$stage"/{etc/ssl/certs,usr/share/doc,tmp,var/lib/dotprof}
    awk 1 "$root"/usr/share/ca-certificates/mozilla/*.crt >"$stage/etc/ssl/certs/ca-certificates.crt"
    cp -R "$root/usr/share/zoneinfo" "$stage/usr/share/"
    rm -rf "$stage"/usr/share/zoneinfo/{localtime,posix,right}
    for package in ca-certificates tzdata; do
        cp "$root/usr/share/doc/$package/copyright" "$stage/usr/share/doc/$package.txt"
    done
    copy_common_licences "$stage/usr/share/doc" MPL-2.0
    printf '%s\n' root:x:0:0::/: app:x:1654:1654::/var/lib/dotprof: >"$stage/etc/passwd"
    printf '%s\n' root:x:0: app:x:1654: >"$stage/etc/group"
    pack "$stage" --create --exclude=var/lib/dotprof etc usr var
    pack "$stage" --append --mode=1777 tmp
    pack "$stage" --append --owner=1654 --group=1654 var/lib/dotprof
}

mkdir -p "${output%/*}"
"pack_${1//-/_}"
