#!/usr/bin/env bash
# Usage: unshare --pid --fork --mount --net --ipc --uts --cgroup machine.sh SCRATCH [FOLDER...]
# Boots systemd on a throw-away overlay of this machine's root, with no service but the journal.
# Each FOLDER appears at its own path, where every user can reach it.
set -euo pipefail
((BASHPID == 1)) || { echo "this must be pid 1 of new namespaces" >&2 && exit 1; }

scratch=$1
root=$scratch/root
shift

mount --make-rprivate /
mount -t tmpfs tmpfs "$scratch"
mkdir "$scratch/upper" "$scratch/work" "$root"
mount -t overlay -o "lowerdir=/,upperdir=$scratch/upper,workdir=$scratch/work" overlay "$root"

mount -t proc proc "$root/proc"
mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
mount -t sysfs -o ro sysfs "$root/sys"
mount -t cgroup2 cgroup2 "$root/sys/fs/cgroup"
mount -t tmpfs -o mode=755 tmpfs "$root/run"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
mount -t tmpfs tmpfs "$root/tmp"
cp -a /dev/{null,zero,full,random,urandom,tty} "$root/dev"
mkdir "$root/dev/pts"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
ln -s pts/ptmx "$root/dev/ptmx"

for folder; do
    mkdir -p "$root$folder"
    mount --bind -o ro "$folder" "$root$folder"
    while folder=${folder%/*} && [[ -n $folder ]]; do chmod o+x "$root$folder"; done
done

# A dotprof that is installed on this machine, and its history, are not the test's.
rm -rf "$root"/{etc,var/lib}/dotprof "$root"/usr/local/{bin/dotprof,lib/systemd/system/dotprof.service}

# Nothing that this machine has enabled starts, and a package may start its service.
rm -rf "$root"/{etc,usr/lib}/systemd/system/*.wants "$root"/usr/lib/systemd/system-generators "$root/usr/sbin/policy-rc.d"
printf '[Unit]\nWants=systemd-journald.service\nAfter=systemd-journald.service\nRequires=basic.target\n' \
    >"$root/etc/systemd/system/machine.target"

cd "$root"
pivot_root . mnt
umount --lazy /mnt
exec env -i container=dotprof-test setpriv --bounding-set=-sys_time,-sys_module,-sys_boot,-sys_rawio \
    /lib/systemd/systemd --unit=machine.target
