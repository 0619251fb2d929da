#!/usr/bin/env bats
# lab: --brick-size 256M --brick-bandwidth 30M --pfs-bandwidth 30M --set quiet-time=1d --set demote-above=100%
# Jobs that collide on slow devices, and the controller that shares those with demotion.
load ../helpers

# write PATH MEBIBYTES [DD-OPTION...]: appends its name to $REF/finished when it is done.
write() {
    dd if=/dev/zero of="$1" bs=1M count="$2" conv=fsync status=none "${@:3}"
    echo "${1#"$M"/}" >>"$REF/finished"
}

# endlessly PATH [DD-FLAG]: rewrites it until $REF/stop exists.
endlessly() {
    until [[ -e $REF/stop ]]; do dd if=/dev/zero of="$1" bs=1M count=30 conv=notrunc "${2-oflag=direct}" status=none; done
}

is_writing() {
    local id
    id=$(spillway job list --json | jq -r --arg name "$1" '.jobs[] | select(.name == $name) | .id')
    holds "any(.bricks[].control.turns[]; . == \"$id\")"
}

# turns: the jobs in each brick's order, as in "a b, a b".
turns() {
    command jq -rn --slurpfile jobs <(spillway job list --json) --slurpfile status <(spillway status --json) '
        ($jobs[0].jobs | map({(.id): .name}) | add) as $names |
        [$status[0].bricks[].control.turns | map($names[.]) | join(" ")] | join(", ")'
}

has_turns() {
    [[ $(turns) == "$1" ]]
}

start_two() {
    job a
    job b
    A0=$(name_on 0 "$M/a" f) A1=$(name_on 1 "$M/a" g) B0=$(name_on 0 "$M/b" f) B1=$(name_on 1 "$M/b" g)
}

stop_all() {
    touch "$REF/stop"
    wait "${writers[@]}"
}

@test "the job that came first finishes first, though it has more to write" {
    local flag writers
    start_two
    for flag in oflag=direct oflag=noatime; do
        eventually has_turns ', '
        write "$A0" 150 $flag 3>&- &
        writers=($!)
        eventually is_writing a
        write "$B0" 40 $flag
        wait "${writers[@]}"
        [ "$(cut -c 1 "$REF/finished" | xargs)" = 'a b' ]
        rm "$A0" "$B0" "$REF/finished"
    done
    holds '.total_queue_wait_ms > 0 and .queued_writes == 0'
}

@test "bricks agree on the order, whichever job each saw first" {
    local writers=()
    start_two
    eventually has_turns ', '
    endlessly "$A0" 3>&- &
    writers+=($!)
    eventually has_turns 'a, '
    endlessly "$B1" 3>&- &
    writers+=($!)
    eventually has_turns 'a, b'
    endlessly "$A1" 3>&- &
    writers+=($!)
    eventually has_turns 'a, a b'
    stop_all
}

@test "a silent job idles nothing, and an endless one starves nobody" {
    local writers=()
    start_two
    volume_set user.xlator.scheduler.max-wait 300s
    volume_set user.xlator.scheduler.turn-time 1s
    exec 4>"$A0"
    head -c 2M /dev/zero >&4
    write "$B0" 10
    exec 4>&-
    endlessly "$A0" 3>&- &
    writers+=($!)
    eventually is_writing a
    write "$B0" 20
    stop_all
    volume_set user.xlator.scheduler.turn-time 120s
    volume_set user.xlator.scheduler.max-wait 1s
}

@test "reads, metadata and small writes go by the queue, and a lost client's writes leave it" {
    local device
    start_two
    volume_set user.xlator.scheduler.max-wait 300s
    local -r small=$(name_on 0 "$M/b" small)
    echo one >"$small"
    touch "$A0" "$B0"
    device=$(</run/lab/brick0.pid)
    stop_brick_device
    endlessly_buffered() {
        while dd if=/dev/zero of="$1" bs=1M count=20 conv=notrunc status=none; do :; done 2>/dev/null
    }
    (endlessly_buffered "$A0" & endlessly_buffered "$B0" & wait) 3>&- &
    eventually holds '.queued_writes > 0'
    echo two >>"${small/$M/$M2}"
    [ "$(xargs <"${small/$M/$M2}")" = 'one two' ]
    kill -KILL "$(</run/lab/mount.pid)"
    eventually holds '.queued_writes == 0 and .queued_bytes == 0'
    kill -CONT "$device"
    wait $!
    lab remount
    volume_set user.xlator.scheduler.max-wait 1s
}

# It fails, and can be tried again, if the machine holds up the fsync until its burst has ended.
second_job_queues_behind_fsync() {
    local writers failed=0
    rm -f "$REF/stop" "$REF/written"
    eventually has_turns ', '
    stop_brick_device
    python3 -c 'import os, sys
os.write(1, bytes(8 << 20))
os.close(os.dup(1))
open(sys.argv[1], "w").close()
os.fsync(1)' "$REF/written" >>"$A0" 3>&- &
    writers=($!)
    wait_for 5 test -e "$REF/written" || failed=1
    endlessly "$B0" oflag=noatime 3>&- &
    writers+=($!)
    wait_for 5 has_turns 'a b, ' && wait_for 5 holds '.queued_writes > 0' || failed=1
    kill -CONT "$(</run/lab/brick0.pid)"
    stop_all
    return $failed
}

@test "a job that waits for its fsync keeps the next from filling the device's queue" {
    start_two
    volume_set user.xlator.scheduler.max-wait 300s
    touch "$A0" "$B0"
    eventually second_job_queues_behind_fsync
    volume_set user.xlator.scheduler.max-wait 1s
}

@test "queues that reach their memory limit let writes through, and every byte is right" {
    local before
    before=$(figure total_overdue_writes)
    volume_set user.xlator.scheduler.max-wait 300s
    volume_set user.xlator.scheduler.max-memory 256K
    for name in a b c; do job $name; done
    local -r files=(--name=a "--directory=$M/a" --name=b "--directory=$M/b" --name=c "--directory=$M/c")
    fio --output=/dev/null --size=8M --numjobs=2 --bsrange=4k-512k --rw=randwrite --verify=crc32c --verify_state_save=0 \
        --fsync=20 "${files[@]}"
    (($(figure total_overdue_writes) > before))
    volume_set user.xlator.scheduler.max-memory 1G
    volume_set user.xlator.scheduler.max-wait 1s
}

@test "calibration feeds the plan, and the controller then sets the blkio rate and the pace" {
    local writers
    run -1 spillway plan
    [[ $output == *"spillway calibrate"* ]]
    spillway calibrate --json | jq -e '.bricks | length == 2 and all(.write_max >= .write_min and .demote_max > .demote_min)'
    lab kill daemon
    lab start daemon
    eventually holds .complete
    spillway plan --json --load 1P | jq -e '.pattern == 3 and .sustainable == false and .burst_bytes >= .sustained_bytes'

    start_two
    limits() { cat /sys/fs/cgroup/blkio/"$LAB_ID"/blkio.throttle.read_bps_device /sys/fs/cgroup/"$LAB_ID"/io.max 2>/dev/null; }
    is_throttled() { [[ $(limits) =~ [\ =][0-9]{7} ]]; }
    write "$B0" 100
    endlessly "$A0" 3>&- &
    writers=($!)
    eventually is_throttled
    configure demotion-policy=maxeff
    eventually holds '.bricks[0].control | .write_bytes_per_second > 0 and .write_bytes_per_second == .device.write_min'
    run ! is_throttled
    stop_all
}

# This needs the calibration above.
@test "adaptive sends a queued checkpoint past a buffer that is going to overflow" {
    is_slow
    local name paths=()
    configure period=4s
    for name in a b c d; do
        job $name --period 10s
        paths+=("$(name_on 0 "$M/$name" f)")
    done
    head -c 55M /dev/urandom >"$REF/f"
    collide() {
        local path writers=()
        rm -f "${paths[@]}"
        eventually has_turns ', '
        for path in "${paths[@]}"; do
            dd if="$REF/f" of="$path" bs=1M conv=fsync status=none 3>&- &
            writers+=($!)
        done
        wait "${writers[@]}"
        spillway where "${paths[@]}" | grep 'overflow' >/dev/null
    }
    eventually collide
    for name in "${paths[@]}"; do cmp "$REF/f" "${name/$M/$M2}"; done
}
