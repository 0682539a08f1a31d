#!/usr/bin/env bash
# Usage: debian-archive.sh RELEASE ARCH STATE update | ACTION FOLDER PACKAGE...
# Takes files from a Debian release without installing anything, so it needs no root and works for any architecture.
# RELEASE is a code name, or `this`.
#   update  reads the release's lists into the folder STATE, which the others then go by
#   unpack  unpacks binary packages into FOLDER, and adds "PACKAGE SOURCE VERSION" for each to FOLDER/packages
#   system  the same, with all that they depend on
#   source  downloads source packages into FOLDER
. scripts/common.sh

(($# >= 4)) || die "usage: $0 RELEASE ARCH STATE update|unpack|system|source [FOLDER PACKAGE...]"
release=$1 arch=$2 state=$(realpath --canonicalize-missing "$3") action=$4
shift 4

apt_get() {
    apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/nonexistent \
        -o Dir::State::Lists="$state/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$state" \
        -o APT::Architecture="$arch" -o APT::Architectures="$arch" -o APT::Sandbox::User="$(id -un)" \
        -o Acquire::Languages=none -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false "$@"
}

# This machine's own mirror of a suite, and of the security updates if it has them.
mirrors() {
    # shellcheck disable=SC2016
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Created-By: Packages' | sort -u |
        awk -v own="$(debian_release)" -v wanted="$release" '
            $2 == own || (wanted == own && $2 == own "-security") { sub(own, wanted, $2); print }'
}

update() {
    mkdir -p "$state/lists/partial"
    mirrors | awk '{ print "deb", $0, "main"; print "deb-src", $0, "main" }' >"$state/sources.list"
    [[ -s $state/sources.list ]] || die "apt knows no mirror of Debian $(debian_release) here"
    apt_get update --error-on=any
}

unpack() {
    local folder=$1 package
    shift
    rm -rf "$state/debs"
    mkdir -p "$folder" "$state/debs"
    (cd "$state/debs" && apt_get download "$@")
    for package in "$state"/debs/*.deb; do
        dpkg-deb --extract "$package" "$folder"
        # shellcheck disable=SC2016
        dpkg-deb --show --showformat '${Package} ${source:Package} ${source:Version}\n' "$package" >>"$folder/packages"
    done
}

with_dependencies() {
    apt_get install --simulate --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }'
}

unpack_system() {
    mapfile -t packages < <(with_dependencies "${@:2}")
    unpack "$1" "${packages[@]}"
}

download_sources() {
    mkdir -p "$1"
    cd "$1"
    shift
    apt_get source --download-only --only-source "$@" >/dev/null
}

debian_release() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

grep -qx ID=debian /etc/os-release || die "this needs Debian, whose packages it takes"
[[ $release != this ]] || release=$(debian_release)
case $action in
update) update ;;
unpack) unpack "$@" ;;
system) unpack_system "$@" ;;
source) download_sources "$@" ;;
*) die "unknown action $action" ;;
esac
