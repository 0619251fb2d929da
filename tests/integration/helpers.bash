# Shared by the tests that run inside a lab. The line "# lab:" in each file gives the lab's options.
# shellcheck shell=bash
bats_require_minimum_version 1.5.0
# shellcheck source=scripts/common.sh
source "$BATS_TEST_DIRNAME/../../../scripts/common.sh"
load ../jq
load ../skips

# Each test works in a new directory: M and M2 through the two clients, P on the PFS, and REF for
# reference copies. The second client has nothing cached of a file until it first looks.
enter_test_directory() {
    local name=t$BATS_TEST_NUMBER
    M=$SPILLWAY_MOUNT/$name M2=$SPILLWAY_MOUNT2/$name P=$SPILLWAY_PFS/$name REF=/run/reference/$name
    export M M2 P REF
    mkdir -p "$M" "$REF"
}

setup() {
    enter_test_directory
}

teardown() {
    local part
    if [[ -z ${BATS_TEST_COMPLETED-} ]]; then
        tail -n 3 /run/lab/log/spillwayd.log
        grep -h ' [CE] \[.*-tier:' /var/log/glusterfs/bricks/*.log | tail -n 3
    fi
    touch "$REF/stop"
    for part in /run/lab/{pfs-device,brick0,redis,spillwayd}.pid; do
        [[ ! -f $part ]] || kill -CONT "$(<"$part")" 2>/dev/null || true
    done
    rm -f /run/lab/pfs-device/ballast
    xfs_freeze -u /run/lab/pfs-device 2>/dev/null || true
    for part in pfs redis daemon; do
        lab start $part
    done
    [[ ! -f $REF.conf ]] || { cp "$REF.conf" "$SPILLWAY_CONFIG" && reload; }
    spillway throttle unlimited >/dev/null
    rm -rf "$M" "$REF"
    spillway drain >/dev/null
    rm -rf "$P" # what the test itself put there
}

# put NAME SIZE: random bytes, in the volume and in REF.
put() {
    head -c "$2" /dev/urandom >"$REF/$1"
    cp -- "$REF/$1" "$M/$1"
}

# put_on_pfs NAME SIZE: likewise, but straight on the PFS.
put_on_pfs() {
    [[ -d $P ]] || spillway drain >/dev/null
    mkdir -p "$(dirname "$P/$1")" "$(dirname "$REF/$1")"
    head -c "$2" /dev/urandom >"$REF/$1"
    cp -- "$REF/$1" "$P/$1"
}

# overwrite NAME OFFSET LENGTH
overwrite() {
    head -c "$3" /dev/urandom >"$REF/.new"
    dd if="$REF/.new" of="$REF/$1" bs=1M seek="$2" oflag=seek_bytes conv=notrunc status=none
    dd if="$REF/.new" of="$M/$1" bs=1M seek="$2" oflag=seek_bytes conv=notrunc,fsync status=none
}

# mount_unaware_of NAME: a client at /run/third that goes on believing that there is no such file.
# Sets M3 to the test's directory through it.
mount_unaware_of() {
    mkdir /run/third
    glusterfs --volfile-server "$HOSTNAME" --volfile-id "$SPILLWAY_VOLUME" --negative-timeout=600 \
        /run/third 3>&-
    export M3=/run/third/${M##*/}
    [ ! -e "$M3/$1" ]
}

state_of() {
    spillway where --json -- "$1" | jq -r .state
}

# is STATE PATH...
is() {
    local path
    for path in "${@:2}"; do
        [[ $(state_of "$path") == "$1" ]] || return 1
    done
}

figure() {
    spillway status --json | jq -r ".$1"
}

# holds JQ-CONDITION, of the status.
holds() {
    spillway status --json | jq -e "$1" >/dev/null
}

eventually() {
    wait_for "${PATIENCE-90}" "$@"
}

# on_brick PATH: where a file of the volume is stored.
on_brick() {
    local brick
    for brick in $SPILLWAY_BRICKS; do
        find "$brick/${1#"$SPILLWAY_MOUNT"/}" -maxdepth 0 ! -perm -1000 2>/dev/null || true
    done
}

# brick_pid N
brick_pid() {
    cat /run/gluster/vols/*/*-brick"$1"-data.pid
}

# Has both bricks write a statedump, and prints them.
statedumps() {
    # shellcheck disable=SC2317
    dumps() { cat /run/gluster/run-lab-brick*-data.*.dump.* 2>/dev/null; }
    # shellcheck disable=SC2317
    are_dumped() { [[ $(dumps | grep -c DUMP-END-TIME) == 2 ]]; }
    find /run/gluster -name '*.dump.*' -delete
    kill -USR1 "$(brick_pid 0)" "$(brick_pid 1)"
    eventually are_dumped && dumps
}

# The bytes that the first client has read, from the kernel and from the bricks.
through_mount() {
    awk '$1 == "rchar:" { print $2 }' "/proc/$(</run/lab/mount.pid)/io"
}

gfid_of() {
    getfattr --absolute-names --only-values -n glusterfs.gfid.string "$1"
}

# The hidden copies on the PFS, without their checksums and block maps.
copies() {
    find "$SPILLWAY_PFS/.spillway/copies" ! -type d ! -name '*.sums' ! -name '*.map' -name "${1-}*"
}

has_copy() {
    [[ -n $(copies "$1") ]]
}

listing() {
    local time=%T@
    [[ ${LAB_PFS_TYPE-} != lustre ]] || time=%Ts # it keeps whole seconds
    (cd "$1" && find . \( -type f -printf "%p %m %U:%G %s $time\0" \) -o -printf '%p %y %m %U:%G %l\0' |
        sort -z | tr '\0' '\n')
}

# After a drain, the PFS shows exactly what a new client does.
assert_mirrored() {
    spillway drain
    lab remount
    diff -a <(listing "$M") <(listing "$P")
    diff -r --no-dereference "$M" "$P"
}

# replace_directory TIMES: as a job does with its checkpoint. The PFS must follow each time.
replace_directory() {
    local root rank
    for _ in $(seq "$1"); do
        for root in "$M" "$REF"; do
            [[ ! -d $root/ckpt.old ]] || rm -r "$root/ckpt.old"
            [[ ! -d $root/ckpt ]] || mv "$root/ckpt" "$root/ckpt.old"
            mkdir "$root/ckpt"
        done
        for rank in {1..6}; do put "ckpt/$rank" 10K; done
        spillway drain
        diff -r "$REF" "$P"
    done
}

# stop_brick_device: until SIGCONT, what waits for brick 0's device waits for good. The file system
# is flushed first, since it keeps metadata locked while it writes that.
stop_brick_device() {
    xfs_freeze -f /run/lab/brick0
    xfs_freeze -u /run/lab/brick0
    kill -STOP "$(</run/lab/brick0.pid)"
}

# flip FILE OFFSET: changes one byte, and keeps the time.
flip() {
    python3 - "$@" <<-'END'
		import os, sys
		before = os.stat(sys.argv[1])
		fd = os.open(sys.argv[1], os.O_RDWR)
		os.pwrite(fd, bytes([os.pread(fd, 1, int(sys.argv[2]))[0] ^ 1]), int(sys.argv[2]))
		os.utime(fd, ns=(before.st_atime_ns, before.st_mtime_ns))
	END
}

has_no_copy_open() {
    [[ -z $(pgrep -x glusterfsd | xargs -I{} find /proc/{}/fd -lname '*/.spillway/copies/*' 2>/dev/null) ]]
}

# forget PATH: returns once the file's brick has nothing of it in memory.
forget() {
    local stored
    stored=$(on_brick "$1")
    volume_set network.inode-lru-limit 8
    lab remount
    # shellcheck disable=SC2317
    is_closed() { [[ -z $(pgrep -x glusterfsd | xargs -I{} find -L /proc/{}/fd -maxdepth 1 -samefile "$stored") ]] && has_no_copy_open; }
    eventually is_closed
    mkdir "$M/.others"
    touch "$M"/.others/{1..100}
    rm -r "$M/.others"
    volume_set network.inode-lru-limit 16384
}

as_user() {
    setpriv --reuid 1234 --regid 1234 --clear-groups "$@"
}

movers() {
    pgrep -x spillway-mover
}

volume_set() {
    gluster --mode=script volume set "$SPILLWAY_VOLUME" "$@" >/dev/null
}

# Starts self-heal on two replicas, and says whether it has nothing left to do.
healed() {
    gluster volume heal "$SPILLWAY_VOLUME" >/dev/null
    [[ $(gluster volume heal "$SPILLWAY_VOLUME" info | grep -c 'entries: 0') == 2 ]]
}

# configure KEY=VALUE...: until the end of the test.
configure() {
    [[ -f $REF.conf ]] || cp "$SPILLWAY_CONFIG" "$REF.conf"
    { printf '%s\n' "$@" && cat "$REF.conf"; } | awk -F ' *=' '!seen[$1]++' >"$SPILLWAY_CONFIG"
    reload
}

reloads_exceed() {
    (($(grep -c 'configuration reloaded' /run/lab/log/spillwayd.log) > $1))
}

reload() {
    local count=0
    while reloads_exceed $count; do count=$((count + 1)); done
    kill -HUP "$(</run/lab/spillwayd.pid)"
    eventually reloads_exceed $count
}

# job NAME [OPTION...]: registers a new directory of that name.
job() {
    mkdir -p "$M/$1" "$REF/$1"
    spillway job add "$1" --dir "$M/$1" "${@:2}" >/dev/null
}

# job_is NAME JQ-CONDITION
job_is() {
    spillway job list --json | jq -e --arg name "$1" ".jobs[] | select(.name == \$name) | $2" >/dev/null
}

# explains PATH JQ-CONDITION
explains() {
    spillway where --json -- "$1" | jq -e "$2" >/dev/null
}

# name_on BRICK DIRECTORY PREFIX: a path there that Gluster puts on that brick, counting from 0.
name_on() {
    local i
    for ((i = 0; ; i++)); do
        touch "$2/$3$i"
        if [[ $(on_brick "$2/$3$i") == /run/lab/brick$1/* ]]; then break; fi
        rm "$2/$3$i"
    done
    rm "$2/$3$i"
    echo "$2/$3$i"
}

is_after() {
    (($(date +%s%N) > $1))
}

# Lets more than version-gap pass: the pause itself is what separates two versions.
age() {
    eventually is_after $(($(date +%s%N) + 900000000))
}
