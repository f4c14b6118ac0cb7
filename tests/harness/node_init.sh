#!/bin/sh
# Process 1 of the cluster's private namespaces. When it dies, the kernel kills every process in them.
# Usage: node_init.sh NODE_NAME NODE_ADDRESS/PREFIX SERVICE_NETWORK [MEMORY_CGROUP], in the cluster's directory.
set -eu
[ $$ = 1 ] || { echo "This script must run in new namespaces" >&2; exit 1; }
node_name=$1 node_address=$2 service_network=$3 memory_cgroup=${4:-}

# Until it is replaced, /proc is the host's, and gives our process id as the host sees it.
read -r host_pid _ < /proc/self/stat
mount -t proc proc /proc

# etcd, images and volumes live in memory, and so vanish with the namespaces.
mount -t tmpfs state /var/lib
mount -t tmpfs sockets /run
mount -t tmpfs logs /var/log

# Cgroups and most kernel settings are shared with the host, and must not change.
findmnt --list --noheadings --output TARGET --types cgroup,cgroup2 | while read -r hierarchy; do
    mount -o remount,bind,ro "$hierarchy"
done
if [ "$memory_cgroup" ]; then
    mount --bind "$memory_cgroup" "$memory_cgroup"
    mount -o remount,bind,rw "$memory_cgroup"
fi
pretend_setting() {
    echo "$2" > "/run/${1##*/}"
    mount --bind "/run/${1##*/}" "/proc/sys/$1"
}
# The kubelet does not start unless it reads these values.
pretend_setting kernel/panic 10
pretend_setting kernel/panic_on_oops 1
pretend_setting vm/overcommit_memory 1
pretend_setting vm/panic_on_oom 0
mount --make-rshared /

echo "$node_name" > /proc/sys/kernel/hostname
ip link set lo up
# An IPv6 address would otherwise be of no use for its first seconds.
for scope in all default; do echo 0 > "/proc/sys/net/ipv6/conf/$scope/accept_dad" || true; done
ip link add pods up type bridge
# A bridge otherwise borrows the lowest MAC address of its pods, and changes it as they come and go.
ip link set pods address 02:00:00:00:00:01
ip address add "$node_address" dev pods
ip route add "$service_network" dev pods

echo "$host_pid" > init.pid
mv init.pid namespaces-ready
# While it waits, the shell also reaps the orphans of containerd's shims.
sleep infinity &
wait
