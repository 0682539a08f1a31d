#!/usr/bin/env bash
# Usage: install-packages.sh GROUP...
# Installs the missing Debian packages of some groups in debian-packages.txt.
. scripts/common.sh

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

missing_packages() {
    local group package command
    while read -r group package command; do
        [[ -n $group && " $* " == *" $group "* ]] || continue
        { [[ -n $command ]] && have "$command"; } || is_installed "$package" || echo "$package"
    done <scripts/debian-packages.txt | sort -u
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
    if ((EUID == 0)); then "${command[@]}"; else sudo "${command[@]}"; fi
}

# Installing Prometheus would also start it as a service, so its package is only unpacked.
unpack_prometheus() {
    local folder=$CACHE/prometheus
    say "Unpacking Debian's Prometheus into $folder"
    rm -rf "$folder"
    mkdir -p "$folder" "$CACHE/bin"
    (cd "$folder" && apt-get -qq -o APT::Sandbox::User=root download prometheus && dpkg-deb --extract ./*.deb .)
    ln -sf "$folder/usr/bin/prometheus" "$folder/usr/bin/promtool" "$CACHE/bin/"
}

mapfile -t missing < <(missing_packages "$@")
needs_prometheus=false
[[ " $* " != *" test "* ]] || have prometheus || needs_prometheus=true
((${#missing[@]} > 0)) || $needs_prometheus || exit 0

if ! have apt-get; then
    say "This is not Debian. If what follows fails, install your system's equivalents of: ${missing[*]}"
    exit 0
fi
((EUID == 0)) || have sudo || die "as root, run: apt-get update && apt-get install ${missing[*]}"
((${#missing[@]} == 0)) || say "Installing Debian packages: ${missing[*]}"
apt_get update || say "Some package lists could not be updated; trying with those that are there"
((${#missing[@]} == 0)) || apt_get install --yes --no-install-recommends "${missing[@]}" >/dev/null
! $needs_prometheus || unpack_prometheus
