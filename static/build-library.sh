#!/usr/bin/env bash
# Usage: CC=COMPILER [MAKEFLAGS=-jN] build-library.sh curl|libmicrohttpd FOLDER
# Builds FOLDER/lib/NAME.a from the source that fetch.sh left in FOLDER, with Debian's patches and only what dotprof uses.
. scripts/common.sh

name=$1 folder=$(realpath "$2")
triplet=$($CC -dumpmachine)
root=$folder/root tree=$folder/$name log=$folder/$name.log

# build SUBFOLDER TARGET CONFIGURE_OPTION... Debian's patches make generated files look old, and none need be made again.
build() {
    local subfolder=$1 target=$2
    shift 2
    ./configure --host="$triplet" --disable-shared --enable-static --disable-dependency-tracking "$@" \
        CC="$CC" CFLAGS="-O2 -fPIE -fstack-protector-strong -ffunction-sections -fdata-sections" \
        CPPFLAGS="-D_FORTIFY_SOURCE=2 --sysroot=$root" \
        LDFLAGS="-static --sysroot=$root -B$root/usr/lib/$triplet -L$root/usr/lib/$triplet" PKG_CONFIG=false &&
        make -C "$subfolder" "$target" ACLOCAL=: AUTOCONF=: AUTOHEADER=: AUTOMAKE=: &&
        cp "$subfolder/.libs/${target%.la}.a" "$folder/lib/"
}

build_curl() {
    build lib libcurl.la --with-openssl --disable-openssl-auto-load-config --without-ca-bundle --without-ca-path \
        --enable-threaded-resolver --enable-unix-sockets --enable-ipv6 \
        --disable-{alt-svc,cookies,dict,doh,file,ftp,gopher,hsts,imap,ldap,ldaps,manual,mqtt,netrc,ntlm,pop3} \
        --disable-{rtsp,smb,smtp,telnet,tftp,tls-srp} \
        --without-{brotli,libgsasl,libidn2,libpsl,librtmp,nghttp2,zlib,zstd}
}

build_libmicrohttpd() {
    build src/microhttpd libmicrohttpd.la --enable-epoll --enable-bauth \
        --disable-{curl,dauth,doc,examples,https,httpupgrade,postprocessor}
}

say "Building $name for $triplet"
rm -rf "$tree"
mkdir -p "$folder/lib"
{ dpkg-source --no-copy --extract "$folder/sources/$name"_*.dsc "$tree" && cd "$tree" && "build_$name"; } >"$log" 2>&1 ||
    die "$name could not be built; $log ends with:"$'\n'"$(tail -n 20 "$log")"
