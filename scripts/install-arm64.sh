#!/usr/bin/env bash
# Unpacks Debian's arm64 packages under the cache: the libraries to build with in arm64/sysroot, and the kernel in
# arm64/kernel. apt keeps its own state there, so the machine gets no second architecture.
. scripts/common.sh

FOLDER=$CACHE/arm64
# Besides the libraries of the group `build`: what .NET and the tests need in the emulated machine.
EXTRAS=(check libstdc++6 libgcc-12-dev busybox-static util-linux mount dash strace python3-pytest)

mapfile -t packages < <(awk '$1 == "build" && $2 ~ /^(lib|zlib).*-dev$/ { print $2 }' scripts/debian-packages.txt)
packages+=("${EXTRAS[@]}")
[[ $(cat "$FOLDER/packages" 2>/dev/null) != "${packages[*]}" ]] || exit 0

OPTIONS=(-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$FOLDER/apt" -o "Dir::Cache=$FOLDER/apt"
    -o "Dir::State::status=$FOLDER/apt/status" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)

# A link such as libz.so -> /lib/aarch64-linux-gnu/libz.so.1 must stay inside the sysroot.
make_links_relative() {
    local link
    while IFS= read -r -d '' link; do
        ln -sfnr "$1$(readlink "$link")" "$link"
    done < <(find "$1" -type l -lname '/*' -print0)
}

unpack_libraries() {
    local package
    apt-get -qq "${OPTIONS[@]}" install --download-only --yes --no-install-recommends "${packages[@]}" >/dev/null
    for package in "$FOLDER"/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$FOLDER/sysroot"
    done
    make_links_relative "$FOLDER/sysroot"
    # Compiling them at each start would take the emulator a minute.
    /usr/bin/python3 -m compileall -qq "$FOLDER"/sysroot/usr/lib/python3* || true
}

unpack_kernel() {
    local image
    image=$(apt-cache "${OPTIONS[@]}" depends linux-image-arm64 | awk '$1 == "Depends:" { print $2; exit }')
    (cd "$FOLDER/apt" && apt-get -qq "${OPTIONS[@]}" download "$image")
    dpkg-deb --fsys-tarfile "$FOLDER"/apt/linux-image-*.deb |
        tar -x -C "$FOLDER/kernel" --wildcards './boot/*' '*/virtio/*' '*/9p/*' '*/netfs/*' '*/fscache/*'
}

have apt-get || die "the arm64 tests take their libraries and kernel from Debian, and need its apt-get"
say "Unpacking Debian's arm64 libraries and kernel into $FOLDER"
rm -rf "$FOLDER"
mkdir -p "$FOLDER"/{apt/lists/partial,apt/archives/partial,sysroot,kernel}
touch "$FOLDER/apt/status"
apt-get -qq "${OPTIONS[@]}" update || say "Some package lists could not be updated; trying with those that are there"
unpack_libraries
unpack_kernel
rm -rf "$FOLDER/apt"
echo "${packages[*]}" >"$FOLDER/packages"
