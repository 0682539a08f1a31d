#!/usr/bin/env bash
# Usage: CC=COMPILER link.sh FOLDER OBJECT...
# Links FOLDER/dotprof from the libraries in FOLDER. The program with its debug information is FOLDER/dotprof.debug.
. scripts/common.sh

folder=$(realpath "$1")
shift
root=$folder/root
libraries=$root/usr/lib/$($CC -dumpmachine)

od -An -v -tx1 "$(find "$root" -path '*/terminfo/s/screen')" | tr -d ' \n' >"$folder/screen.hex"
$CC -Wa,-I"$root",-I"$folder" -c static/data.S -o "$folder/data.o"

mapfile -t wraps < <(sed -nE '/^#/d; s/.*IN_PLACE_OF\((\w+)\).*/-Wl,--wrap=\1/p' static/*.[ch])
uv=$(find "$libraries" -name 'libuv*.a')

# glibc warns that name look-ups need its plug-ins, which plug_ins.c sees to.
if ! $CC -static-pie -pthread --sysroot="$root" -B"$libraries" -L"$folder/lib" -L"$libraries" "${wraps[@]}" \
    -Wl,-z,relro,-z,now,--gc-sections,-Map="$folder/link.map" "$@" "$folder/data.o" "$uv" \
    -lcurl -lssl -lcrypto -lmicrohttpd -ljansson -lsqlite3 -lxxhash -ldw -lelf -lz -lmd -liberty -lprotobuf-nanopb \
    -lncursesw -ltinfo -lm -o "$folder/dotprof.debug" 2>"$folder/link.log"; then
    die "$(grep -v 'statically linked applications' "$folder/link.log")"
fi

# The linker falls back on this machine's libraries, whose licences and sources would be missing.
strays=$(sed -n 's/^LOAD \(.*\.a\)$/\1/p' "$folder/link.map" | grep -v -F -e "$folder/" -e /libgcc) &&
    die "add the packages of these to static/packages.txt: $strays"
"$($CC -print-prog-name=strip)" -o "$folder/dotprof" "$folder/dotprof.debug"
