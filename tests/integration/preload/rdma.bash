# Runs in scripts/rdma-lab. A lease's first 64 MiB go by TCP, so the rest of the file must not.
# shellcheck shell=bash
set -euo pipefail

# The bytes that have crossed the lab's Ethernet link, in either direction.
by_tcp() {
    awk '$1 == "servers:" { print $2 + $10 }' /proc/net/dev
}

packets_by_rdma() {
    cat /sys/class/infiniband/roce/ports/1/hw_counters/rcvd_pkts
}

# by_rdma COMMAND...: which moves 96 MiB. A packet has at most 1 KiB.
by_rdma() {
    local -r bytes=$(by_tcp) packets=$(packets_by_rdma)
    LD_PRELOAD=$SPILLWAY_PRELOAD "$@"
    (($(by_tcp) - bytes < 70 << 20 && $(packets_by_rdma) - packets > 32 << 10))
}

head -c 96M /dev/urandom >/run/reference/file
by_rdma dd if=/run/reference/file of="$SPILLWAY_MOUNT/file" bs=3001K conv=fsync status=none
cmp /run/reference/file "$SPILLWAY_BRICKS/file"
by_rdma dd if="$SPILLWAY_MOUNT2/file" of=/run/copy bs=3001K status=none
cmp /run/reference/file /run/copy
