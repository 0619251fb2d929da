# shellcheck shell=bash
# The parts of a lab: how each starts and stops. Runs only inside the lab's namespaces.

# shellcheck source=scripts/common.sh
source "$LAB_SOURCE/scripts/common.sh"
# shellcheck source=tests/lab/pfs.sh
source "$LAB_SOURCE/tests/lab/pfs.sh"
# shellcheck source=tests/lab/server.sh
source "$LAB_SOURCE/tests/lab/server.sh"

LAB=/run/lab
HOST=spillway-lab
VOLUME=burst

# What a client's command begins with.
ON_CLIENT=()
((LAB_REMOTE == 0)) || ON_CLIENT=(nsenter --net=/run/netns/clients)

# Not a child of the caller, and holding none of its descriptors: a test runner would wait for it.
detached() {
    local log=$LAB/log/$1.log
    shift
    (
        for fd in /proc/self/fd/*; do
            fd=${fd##*/}
            ((fd <= 2)) || exec {fd}>&-
        done
        exec setsid --fork "$@"
    ) </dev/null >>"$log" 2>&1
}

# service NAME COMMAND...: also records its process id.
service() {
    rm -f "$LAB/$1.pid"
    # shellcheck disable=SC2016
    detached "$1" sh -c 'echo $$ >"$0" && exec "$@"' "$LAB/$1.pid" "${@:2}"
    wait_for 30 test -s "$LAB/$1.pid"
}

is_gone() {
    [[ ! -d /proc/$1 ]]
}

# is_running PID-FILE
is_running() {
    [[ -s $1 ]] && ! is_gone "$(<"$1")"
}

# end_process SIGNAL PID-FILE: also waits for the process's children.
end_process() {
    is_running "$2" || return 0
    local pid family
    pid=$(<"$2")
    family=$(pgrep --parent "$pid" || true)
    kill "-$1" "$pid" 2>/dev/null || true # it may have just ended by itself
    for pid in "$pid" $family; do
        wait_for 60 is_gone "$pid" || die "process $pid does not end"
    done
}

fail_with_log() {
    tail -n 20 "$2" >&2
    die "$1 did not start"
}

gluster_volume() {
    local output
    output=$(gluster --mode=script volume "$@" 2>&1) && return
    grep -hs ' [CE] \[' /var/log/glusterfs/bricks/*.log | tail -n 10 >&2 || true
    die "gluster volume $*: $output"
}

# make_device NAME SIZE BYTES-PER-SECOND IOPS [LATENCY]: an XFS in memory, mounted at $LAB/NAME.
make_device() {
    local image=$LAB/images/$LAB_ID.$1
    truncate --size "$2" "$image"
    # The default log would take 64 MiB of even the smallest brick, and those features need a larger one.
    mkfs.xfs -q --unsupported -m rmapbt=0 -i nrext64=0 -l size=$(($2 < 1 << 30 ? 8 : 64))m "$image" >"$LAB/log/mkfs.log" 2>&1 ||
        fail_with_log mkfs.xfs "$LAB/log/mkfs.log"

    if (($3 || $4)) || [[ ${5-0} != 0 ]]; then
        touch "$image.throttled"
        service "$1" slowdev "$image" "$image.throttled" "$3" "$4" "${5-0}"
        wait_for 30 test -s "$image.throttled" || fail_with_log "$1's throttle" "$LAB/log/$1.log"
    fi
    mkdir "$LAB/$1"
    mount_device "$1"
}

mount_device() {
    local image=$LAB/images/$LAB_ID.$1 device status=0
    if [[ -e $image.throttled ]]; then
        device=$(losetup --find --show --direct-io=on "$image.throttled")
    else
        device=$(losetup --find --show "$image")
    fi
    mount "$device" "$LAB/$1" || status=$?
    losetup --detach "$device" # takes effect when the file system goes
    return $status
}

start_redis() {
    is_running $LAB/redis.pid ||
        service redis redis-server --bind 127.0.0.1 192.0.2.1 --protected-mode no --save '' --dir $LAB --unixsocket $LAB/redis.sock
    wait_for 30 redis-cli ping &>/dev/null || fail_with_log Redis $LAB/log/redis.log
}

# start_daemon [NAME]
# shellcheck disable=SC2120
start_daemon() {
    local -r name=${1-spillwayd}
    if ! is_running "$LAB/$name.pid"; then
        rm -f /run/spillway/daemon
        injected_service "$name" "" "" spillwayd
    fi
    wait_for 30 daemon_has_settled "$name"
    [[ -S /run/spillway/daemon ]] || fail_with_log spillwayd "$LAB/log/$name.log"
}

daemon_has_settled() {
    [[ -S /run/spillway/daemon ]] || ! is_running "$LAB/$1.pid"
}

start_recoverd() {
    local log=$LAB/log/recoverd.log
    if [[ $LAB_FEATURES != *recovery* ]] || is_running $LAB/recoverd.pid; then return; fi
    echo >>$log
    local -r lines=$(wc -l <$log)
    gluster_service recoverd spillway-recoverd $HOST:/$VOLUME
    wait_for 60 recoverd_has_settled "$lines"
    is_running $LAB/recoverd.pid || fail_with_log spillway-recoverd $log
}

recoverd_has_settled() {
    [[ $(tail -n "+$1" $LAB/log/recoverd.log) == *' started'* ]] || ! is_running $LAB/recoverd.pid
}

# A service that has Gluster in it, which leaks, and switches stacks behind ASan's back.
gluster_service() {
    if [[ $LAB_VARIANT == sanitize ]]; then
        injected_service "$1" "$(gcc -print-file-name=libasan.so)" \
            "detect_leaks=0:suppressions=$LAB_SOURCE/tests/lab/gluster.supp" "${@:2}"
    else
        injected_service "$1" '' '' "${@:2}"
    fi
}

# injected_service NAME PRELOAD ASAN-OPTIONS COMMAND...: the fault injector has to come first to see its callers.
injected_service() {
    local preload=$2
    ((LAB_TRIPWIRE == 0)) || preload="$LAB/fault_injector.so $2"
    service "$1" env "LD_PRELOAD=$preload" "ASAN_OPTIONS=${ASAN_OPTIONS-}:$3" "${@:4}"
}

# start_glusterd [NAME]: with one event thread, as packaged. With two, it can free a dead brick's port twice.
# shellcheck disable=SC2120
start_glusterd() {
    cat >$LAB/glusterd.vol <<-END
		volume management
		    type mgmt/glusterd
		    option working-directory /var/lib/glusterd
		    option transport-type socket
		    option ping-timeout 0
		    option event-threads 1
		    option transport.socket.listen-port 24007
		    option transport.socket.keepalive-time 10
		    option transport.socket.keepalive-interval 2
		end-volume
	END
    gluster_service "${1-glusterd}" glusterd --no-daemon --volfile $LAB/glusterd.vol
    wait_for 60 gluster --mode=script volume list &>/dev/null ||
        fail_with_log glusterd /var/log/glusterfs/glusterd.log
}

# server_of BRICK-NUMBER
server_of() {
    echo $(($1 % LAB_SERVERS + 1))
}

# host_of BRICK-NUMBER
host_of() {
    server_name "$(server_of "$1")"
}

# create_volume NAME DEVICE-PREFIX [LAYOUT...]
create_volume() {
    local i layout=("${@:3}")
    (($# > 2 || LAB_REPLICAS == 1)) || layout=(replica "$LAB_REPLICAS")
    for ((i = 0; i < LAB_BRICKS; i++)); do
        make_device "$2$i" "$LAB_BRICK_SIZE" "$LAB_BRICK_BANDWIDTH" "$LAB_BRICK_IOPS"
        ((i % LAB_SERVERS == 0)) || share_mount "$(server_of $i)" "$LAB/$2$i"
        layout+=("$(host_of $i):$LAB/$2$i/data")
    done
    gluster_volume create "$1" "${layout[@]}" force
}

brick_pid_file() {
    (($1 % LAB_SERVERS == 0)) || printf %s "$LAB/server$(server_of "$1")-root"
    echo "/run/gluster/vols/$VOLUME/$(host_of "$1")-run-lab-brick$1-data.pid"
}

# bricks_connected MOUNT: how many of its bricks the client has.
bricks_connected() {
    cat "$1"/.meta/graphs/active/*-client-*/private 2>/dev/null | grep -c '^connected = 1' || true
}

# sees_bricks MOUNT N
sees_bricks() {
    (($(bricks_connected "$1") == $2))
}

running_bricks() {
    local file count=0
    for file in {,"$LAB"/server*-root}/run/gluster/vols/"$VOLUME"/*-data.pid; do
        if is_running "$file"; then count=$((count + 1)); fi
    done
    echo $count
}

# mount_volume VOLUME NAME BRICKS-UP [OPTION...]
mount_volume() {
    mkdir -p "$LAB/$2"
    local start=service
    { [[ $LAB_FEATURES != *recovery* ]] && ((LAB_STRIPED == 0)); } || start=gluster_service
    $start "$2" "${ON_CLIENT[@]}" glusterfs --no-daemon --acl --volfile-server $HOST --volfile-id "$1" \
        --log-file "$LAB/log/$2.log" "${@:4}" "$LAB/$2"
    wait_for 60 sees_bricks "$LAB/$2" "$3" || fail_with_log "the mount" "$LAB/log/$2.log"
    wait_for 60 grep -q " $LAB/$2 " /proc/self/mounts
}

mount_clients() {
    local options=()
    [[ ! -e $LAB/uncached ]] || options=(--attribute-timeout=0 --entry-timeout=0 --fopen-keep-cache=off)
    mount_volume $VOLUME mount "$(running_bricks)" "${options[@]}"
    mount_volume $VOLUME mount2 "$(running_bricks)" "${options[@]}"
    ((LAB_TWIN == 0)) || mount_volume stock stock-mount "$LAB_BRICKS"
    ((LAB_DISPERSED == 0)) || mount_volume dispersed dispersed-mount "$LAB_BRICKS"
}

encoders_see_bricks() {
    spillway status --json $VOLUME | jq -e --argjson up "$(running_bricks)" \
        '.resilience.bricks | length == $up and all(.current and .bricks_up == $up)' >/dev/null
}

layout_builders_answer() {
    (($(spillway status --json $VOLUME | jq '.layout.bricks | length') == $(running_bricks)))
}

await_helpers() {
    is_running $LAB/spillwayd.pid || return 0
    [[ $LAB_FEATURES != *resilience* ]] || wait_for 60 unless_daemon_died encoders_see_bricks || fail_with_log "an encoder" $LAB/log/spillwayd.log
    [[ $LAB_FEATURES != *layout* ]] || wait_for 60 unless_daemon_died layout_builders_answer || fail_with_log "a layout builder" $LAB/log/spillwayd.log
}

# An injected fault may end it at any moment.
unless_daemon_died() {
    ((LAB_TRIPWIRE == 0)) || is_running $LAB/spillwayd.pid || return 0
    "$@"
}

staged_answers() {
    SPILLWAY_STAGING_SOCKET=$1 spillway staging status &>/dev/null
}

# Two nodes: the second has the other mount, and a socket of its own.
start_staged() {
    [[ $LAB_FEATURES == *staging* ]] || return 0
    is_running $LAB/staged.pid || service staged spillway-staged "$SPILLWAY_MOUNT"
    if ! is_running $LAB/staged2.pid; then
        { cat "$SPILLWAY_CONFIG" && echo "staging-socket = $SPILLWAY_STAGING_SOCKET2"; } >$LAB/staged2.conf
        SPILLWAY_CONFIG=$LAB/staged2.conf service staged2 spillway-staged "$SPILLWAY_MOUNT2"
    fi
    wait_for 30 staged_answers '' || fail_with_log spillway-staged $LAB/log/staged.log
    wait_for 30 staged_answers "$SPILLWAY_STAGING_SOCKET2" || fail_with_log spillway-staged $LAB/log/staged2.log
}

# end_staged SIGNAL
end_staged() {
    end_process "$1" $LAB/staged.pid
    end_process "$1" $LAB/staged2.pid
}
