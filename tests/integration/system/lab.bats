#!/usr/bin/env bats
# The lab itself, from outside.
bats_require_minimum_version 1.5.0
load ../skips

setup() {
    # shellcheck source=scripts/common.sh
    source "$BATS_TEST_DIRNAME/../../../scripts/common.sh"
    LAB=("$SOURCE_ROOT/scripts/lab" --sanitize)
    SEEN=$BATS_TEST_TMPDIR/seen
}

# What a lab might leave: its id names its loop devices and cgroup, and is in its environment.
is_gone() {
    local id
    id=$(<"$SEEN")
    ! { grep -s "$id" /sys/block/loop*/loop/backing_file /proc/self/mounts ||
        grep -lsaF "LAB_ID=$id" /proc/[0-9]*/environ | grep . || compgen -G "/sys/fs/cgroup/*/$id" ||
        compgen -G "/sys/fs/cgroup/$id"; } | grep .
}

# The lab runs until it is ended, with I/O under way on a throttled device.
start_busy_lab() {
    # shellcheck disable=SC2016
    env --default-signal setsid "${LAB[@]}" --brick-size 64M --brick-bandwidth 20M -- sh -c \
        'echo $LAB_ID >"$0"; while dd if=/dev/zero of=$SPILLWAY_MOUNT/f bs=1M count=9 conv=fsync; do :; done' \
        "$SEEN" 3>&- &>/dev/null &
    wait_for 120 test -s "$SEEN"
    run ! is_gone
}

@test "it passes on the environment, input, output and status, and leaves nothing" {
    # shellcheck disable=SC2016
    GREETING=hello run -7 --separate-stderr "${LAB[@]}" --features none --bricks 1 --brick-size 64MiB -- \
        sh -c 'echo $LAB_ID >"$0"; echo $GREETING $(cat) $SPILLWAY_BRICKS; exit 7' "$SEEN" <<<world
    [ "$output" = "hello world /run/lab/brick0/data" ]
    is_gone
}

@test "two labs run at once, and Ctrl-C leaves nothing" {
    is_slow
    start_busy_lab
    # shellcheck disable=SC2016
    "${LAB[@]}" --brick-size 64M -- sh -c 'test ! -e $SPILLWAY_MOUNT/f && spillway doctor'
    kill -INT -- -$!
    local code=0
    wait $! || code=$?
    [ $code = 130 ]
    is_gone
}

@test "even SIGKILL leaves nothing" {
    start_busy_lab
    kill -KILL $!
    wait_for 60 is_gone
}

@test "a throttled device keeps concurrent writes apart" {
    # shellcheck disable=SC2016
    "${LAB[@]}" --features none --bricks 1 --pfs-bandwidth 80M -- sh -c 'fio --name=f --numjobs=4 \
        --directory=$SPILLWAY_PFS --size=16M --rw=write --bs=1M --direct=1 --verify=crc32c \
        --verify_state_save=0 --output=/dev/null'
}

@test "a wiped brick comes back empty, and the PFS keeps its files" {
    # shellcheck disable=SC2016
    "${LAB[@]}" --bricks 1 --brick-size 64M -- bash -ec '
        echo kept >$SPILLWAY_MOUNT/f; spillway evict $SPILLWAY_MOUNT/f
        lab wipe brick 0; lab start brick 0; lab remount; spillway drain
        test ! -e $SPILLWAY_MOUNT/f; grep -q kept $SPILLWAY_PFS/f'
}

@test "a brick that aborts, as UBSan makes it, fails the lab with a report" {
    # shellcheck disable=SC2016
    run -1 "${LAB[@]}" --features none --bricks 1 --brick-size 64M -- bash -ec '
        pid=$(cat /run/gluster/vols/burst/*-data.pid)
        kill -ABRT "$pid"; tail --pid "$pid" --sleep-interval 0.1 -f /dev/null'
    [[ $output == *'AddressSanitizer: ABRT'*'the sanitizers found faults'* ]]
}

@test "bad options are refused with the cause" {
    local options
    for options in '--bricks 0' '--brick-size 1K' '--pfs-size big' '--features magic' '--colour red' \
        '--replicas 3' '--bricks' 'true'; do
        # shellcheck disable=SC2086
        run -2 "${LAB[@]}" $options
        [[ $output == lab:*${options%% *}* || $options == true ]]
    done
}
