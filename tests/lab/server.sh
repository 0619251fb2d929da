# shellcheck shell=bash
# A second server, with its own name, address, /run, glusterd and spillwayd. It shares the lab's directory.

on_server() {
    is_running "$LAB/server.pid" || die "first run: lab add server"
    nsenter --target "$(<"$LAB/server.pid")" --net --mount --uts "$@"
}

# share_mount DIRECTORY: gives the second server a device that was mounted after it had started.
share_mount() {
    on_server mount "$(findmnt --noheadings --output SOURCE "$1")" "$1"
}

# What runs there. Its logs and process ids have names of their own.
boot_server() {
    hostname "$SERVER"
    [[ $LAB_PFS_TYPE == xfs ]] || umount "$LAB/pfs"
    mount -t tmpfs -o mode=755 tmpfs /mnt
    mkdir /mnt/lab
    mount --rbind "$LAB" /mnt/lab
    mount --no-mtab --move /mnt /run
    mount -t tmpfs tmpfs /var/lib/glusterd
    mount -t tmpfs tmpfs /var/log/glusterfs
    ip link set lo up
    ip address add 198.51.100.2/24 dev server
    ip link set server up
    ip route add default via 198.51.100.1
    [[ $LAB_PFS_TYPE == xfs ]] || mount_pfs
    start_glusterd glusterd2
    sed -e '/^redis *=/d' -e "\$a redis = $LAB/redis.sock" "$SPILLWAY_CONFIG" >"$LAB/server.conf"
    SPILLWAY_CONFIG=$LAB/server.conf start_daemon spillwayd2
}

has_own_network() {
    [[ ! /proc/$1/ns/net -ef /proc/self/ns/net ]]
}

is_peer() {
    [[ $(gluster peer status) == *'Peer in Cluster (Connected)'* ]]
}

add_server() {
    echo "198.51.100.2 $SERVER" >>"$LAB/hosts"
    service server unshare --net --mount --uts sleep infinity
    wait_for 30 has_own_network "$(<"$LAB/server.pid")"
    ln -s "/proc/$(<"$LAB/server.pid")/root" "$LAB/server-root"
    ip link add lab type veth peer name server netns "$(<"$LAB/server.pid")"
    ip address add 198.51.100.1/24 dev lab
    ip link set lab up
    echo "198.51.100.1 $HOST" >>"$LAB/hosts"
    on_server bash -ec "source '$LAB_SOURCE/tests/lab/cluster.sh'; boot_server"
    gluster --mode=script peer probe "$SERVER" >/dev/null
    wait_for 60 is_peer || die "$SERVER does not join"
}
