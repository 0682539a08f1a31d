#!/bin/busybox sh
# shellcheck shell=dash
# The emulated machine's first process. With the sysroot as its root, it runs /mnt/job.sh and leaves the status beside it.
set -e
/bin/busybox --install -s /bin
trap 'poweroff -f' EXIT

share() {
    mount -t 9p -o "trans=virtio,msize=512000,$3" "$1" "/new$2"
}

for module in /modules/*; do insmod "$module"; done
share sysroot '' ro,cache=loose
share cache /cache ro,cache=loose
share job /mnt cache=none
mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
mount -t devtmpfs devtmpfs /new/dev
mount -t tmpfs tmpfs /new/tmp
mount -t tmpfs -o mode=755 tmpfs /new/run
ip link set lo up

export PATH=/usr/bin:/bin:/run HOME=/tmp XDG_CACHE_HOME=/cache LANG=C.UTF-8
exec switch_root /new /bin/busybox sh -c \
    'busybox --install -s /run; sh -e /mnt/job.sh; echo $? >/mnt/status; poweroff -f'
