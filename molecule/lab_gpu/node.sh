#!/bin/sh
# node.sh NAME OWN PLACE: the first process of a node, in namespaces of its own. Its folder OWN appears at PLACE.
# It runs the script on its standard input. When that ends, the kernel ends all of the node's processes.
set -eu
hostname "$1"
printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$1" > "$2/hosts"
mount --bind "$2/hosts" /etc/hosts
mount --bind "$2" "$3"
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
ip link set lo up
touch "$2/booted"
eval "$(cat)"
