#!/usr/bin/env bats
# lab: --bricks 1 --brick-size 128M --pfs-latency 1ms --set quiet-time=1d --set demote-above=100%
# What is read from the PFS stays on the SSD, in space that nothing else needs.

load ../helpers

# read_caches NAME BYTES: room is made in the background, so this may take several tries.
read_caches() {
    cmp "$REF/$1" <(dd if="$M2/$1" bs=1M iflag=direct status=none) &&
        explains "$M/$1" ".cached_bytes >= $2"
}

@test "ranges that were read are served without the PFS, and all others still need it" {
    put f 9000000
    spillway evict "$M/f"
    local -r before=$(stat -c '%y %b' "$M2/f")
    cmp -i 8M "$REF/f" "$M2/f"
    explains "$M/f" '.state == "stub" and .cached_bytes >= 611392 and .cached_bytes < 1000000'

    lab kill pfs
    lab remount
    eventually has_no_copy_open
    cmp -i 8M "$REF/f" "$M/f"
    run ! head -c 1 "$M/f"
    [ "$(stat -c '%y %b' "$M/f")" = "$before" ]

    lab start pfs
    cmp "$REF/f" "$M/f"
    explains "$M/f" '.state == "stub" and .cached_bytes == 9000000'
    spillway evict "$M/f"
    explains "$M/f" '.cached_bytes == 0'
    (($(stat -c %b "$(on_brick "$M/f")") < 64))
}

@test "cached bytes never outlast a change, and are not trusted after a restart" {
    local name
    for name in overlaid emptied restarted; do put $name 9M; done
    put recalled 1M
    spillway evict "$M"
    diff -r "$REF" "$M2"

    overwrite overlaid 5000 100000
    overwrite recalled 5000 100000
    truncate -s 0 {"$M","$REF"}/emptied
    truncate -s 9M {"$M","$REF"}/emptied
    lab kill brick 0
    flip "$(on_brick "$M/restarted")" 100
    lab start brick 0
    lab remount
    diff -r -x .new "$REF" "$M"
}

@test "reading more than fits pushes out neither dirty data nor the newest checkpoint" {
    configure demotion-policy=static # the default also evicts for checkpoints that it predicts
    job run --period 1h
    put first 70M
    put second 70M
    spillway evict "$M"
    put run/step.1 30M
    spillway drain
    put dirty 30M

    eventually read_caches first 20000000
    eventually read_caches second 20000000
    is clean "$M/run/step.1"
    explains "$M/dirty" '.state == "dirty" or .state == "clean"'

    put more 8M # with what XFS preallocates for it, this still fits in the cache's place
    explains "$M/more" '.state == "dirty" or .state == "clean"'
    is clean "$M/run/step.1"
}

@test "a batch of small files loses none when its mover is killed" {
    local i
    for i in {1..150}; do put "f$i" $((i * 700)); done
    spillway throttle 1M
    spillway drain 3>&- &
    eventually has_copy
    movers | xargs kill -KILL
    wait $! || true
    spillway throttle unlimited
    eventually spillway evict "$M"
    diff -r "$REF" "$M2"
    diff -r "$REF" "$P"
    eventually spillway fsck --deep
}

@test "a file that is cached whole can be prefetched, though it would not fit twice" {
    put f 60M
    spillway evict "$M/f"
    eventually read_caches f $((60 << 20))
    timeout "${PATIENCE-90}" spillway prefetch "$M/f"
    is clean "$M/f"
    cmp "$REF/f" "$M2/f"
}
