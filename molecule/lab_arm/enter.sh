#!/bin/sh
# enter.sh QEMU ROOT COMMAND...: runs a command in an aarch64 root, with loopback alone.
# It starts in namespaces of its own, so the machine's own binfmt_misc stays as it is.
set -eu
qemu=$1 root=$2
shift 2
mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
# An ELF header for aarch64, and its mask. F opens QEMU now, before the root changes, and P keeps a program's name.
header='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
printf ':aarch64:M::%s:%s:%s:FP' "$header" "$mask" "$qemu" > /proc/sys/fs/binfmt_misc/register
for folder in dev proc sys; do mount --rbind "/$folder" "$root/$folder"; done
ip link set lo up
exec chroot "$root" "$@"
