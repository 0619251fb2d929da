# shellcheck shell=bash
# Further servers, numbered from 2. Each has its own name, address, /run, glusterd and spillwayd, and
# shares the lab's directory. The first server routes between them.

# server_name N
server_name() {
    if (($1 == 1)); then echo "$HOST"; else echo "$HOST$1"; fi
}

# on_server N COMMAND...
on_server() {
    is_running "$LAB/server$1.pid" || die "the lab has no server $1 besides its first: see --servers"
    nsenter --target "$(<"$LAB/server$1.pid")" --net --mount --uts "${@:2}"
}

# call_on_server N FUNCTION [ARGUMENT...]
call_on_server() {
    # shellcheck disable=SC2016
    on_server "$1" bash -ec 'source "$LAB_SOURCE/tests/lab/cluster.sh"; "$@"' bash "${@:2}"
}

# share_mount N DIRECTORY: gives the server a device that was mounted after it had started.
share_mount() {
    on_server "$1" mount "$(findmnt --noheadings --output SOURCE "$2")" "$2"
}

# The next two run on server N. Its logs and process ids have its number.
start_server_daemon() {
    SPILLWAY_CONFIG=$LAB/server.conf start_daemon "spillwayd$1"
}

boot_server() {
    hostname "$(server_name "$1")"
    [[ $LAB_PFS_TYPE == xfs ]] || umount "$LAB/pfs"
    mount -t tmpfs -o mode=755 tmpfs /mnt
    mkdir /mnt/lab
    mount --rbind "$LAB" /mnt/lab
    mount --no-mtab --move /mnt /run
    mount -t tmpfs tmpfs /var/lib/glusterd
    mount -t tmpfs tmpfs /var/log/glusterfs
    truncate --size 8 /run/clock-skew
    ip -batch - <<-END
		link set lo up
		address add 198.51.100.$1 peer 198.51.100.1 dev server
		link set server up
		route add default via 198.51.100.1
	END
    [[ $LAB_PFS_TYPE == xfs ]] || mount_pfs
    start_glusterd "glusterd$1"
    start_server_daemon "$1"
}

has_own_network() {
    [[ ! /proc/$1/ns/net -ef /proc/self/ns/net ]]
}

# has_peers COUNT
has_peers() {
    (($(gluster peer status | grep -c 'Peer in Cluster (Connected)') == $1))
}

all_have_secrets() {
    local -r files=({,"$LAB"/server*-root}/var/lib/glusterd/*.secret)
    ((${#files[@]} == LAB_SERVERS * LAB_SERVERS))
}

# add_server N
add_server() {
    local -r name=$(server_name "$1") pid_file=$LAB/server$1.pid
    if (($1 == 2)); then
        echo "198.51.100.1 $HOST" >>"$LAB/hosts"
        echo 1 >/proc/sys/net/ipv4/ip_forward
        sed -e '/^redis *=/d' -e '$a redis = 192.0.2.1:6379' "$SPILLWAY_CONFIG" >"$LAB/server.conf"
    fi
    echo "198.51.100.$1 $name" >>"$LAB/hosts"
    service "server$1" unshare --net --mount --uts sleep infinity
    wait_for 30 has_own_network "$(<"$pid_file")"
    ln -s "/proc/$(<"$pid_file")/root" "$LAB/server$1-root"
    ip -batch - <<-END
		link add lab$1 type veth peer name server netns $(<"$pid_file")
		address add 198.51.100.1 peer 198.51.100.$1 dev lab$1
		link set lab$1 up
	END
    call_on_server "$1" boot_server "$1"
    gluster --mode=script peer probe "$name" >/dev/null
    wait_for 60 has_peers $(($1 - 1)) || die "$name does not join"
}
