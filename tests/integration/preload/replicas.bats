#!/usr/bin/env bats
# lab: --replicas 2 --brick-size 192M --set quiet-time=1d --set demote-above=100%
# The preload library on a replicated volume.
load ../helpers
load preload

is_unmarked() {
    ! getfattr --absolute-names -e hex -n trusted.afr.dirty "$1" 2>/dev/null | grep -q '=0x0*[1-9a-f]'
}

# Compares the bricks' own files, so nothing may have been evicted.
replicas_are_equal() {
    diff -r /run/lab/brick{0,1}/data/"${M##*/}"
}

@test "large writes and reads bypass the mount, and leave equal replicas with nothing to heal" {
    volume_set cluster.self-heal-daemon off
    head -c 9000001 /dev/urandom >"$REF/a"
    bypasses_mount dd if="$REF/a" of="$M/a" bs=3000K status=none
    replicas_are_equal
    local replica
    for replica in $(on_brick "$M/a"); do
        eventually is_unmarked "$replica"
    done
    [[ $(on_brick "$M/a" | xargs getfattr --absolute-names -e hex -n trusted.glusterfs.mdata | grep '=' | uniq | wc -l) == 1 ]]
    volume_set cluster.self-heal-daemon on

    lab remount
    bypasses_mount dd if="$M/a" of="$REF/b" bs=4M status=none
    cmp "$REF/a" "$REF/b"
    assert_mirrored
}

@test "seeded programs get the same bytes, offsets and errors as without the library" {
    agrees 6
    STEPS=80 agrees_alone 6
}

@test "writers that overlap, are followed or are threads leave equal replicas" {
    preloaded /usr/bin/python3 "$BATS_TEST_DIRNAME/concurrent_writers.py" "$M"
    eventually healed
    replicas_are_equal
}

@test "a holder that dies between two replicas leaves the file to self-heal" {
    volume_set cluster.self-heal-daemon off
    /usr/bin/python3 -B "$BATS_TEST_DIRNAME/one_replica.py" "$M"
    run ! replicas_are_equal
    volume_set cluster.self-heal-daemon on
    eventually healed
    replicas_are_equal
}

@test "self-heal leaves a file that is being written alone, and a stopped or killed writer does no harm" {
    mkdir -p /run/healer
    glusterfs --volfile-server "$HOSTNAME" --volfile-id "$SPILLWAY_VOLUME" --client-pid=-6 /run/healer 3>&-
    start_writer
    is_refused() { head -c 0 "/run/healer/${M##*/}/a" 2>&1 | grep -q 'Stale file handle'; }
    eventually is_refused
    umount /run/healer
    kill -STOP "$WRITER"
    spillway drain "$M/a"
    cmp "$REF/a" "$P/a"
    kill -KILL "$WRITER"
    eventually has_no_lease
    eventually healed
    replicas_are_equal
    cmp "$REF/a" "$M2/a"
}

@test "a writer goes on without a replica that dies, and nothing is read from that until it is healed" {
    local brick
    for brick in 0 1; do
        rm -f "$REF"/{stop,synced}
        start_writer
        lab kill brick $brick
        touch "$REF/stop"
        wait "$WRITER"
        head -c 8M /dev/urandom >"$REF/a"
        preloaded dd if="$REF/a" of="$M/a" bs=1M conv=notrunc,fsync status=none

        volume_set cluster.self-heal-daemon off
        lab start brick $brick
        lab remount
        run ! replicas_are_equal
        preloaded dd if="$M/a" bs=1M status=none | cmp "$REF/a"
        volume_set cluster.self-heal-daemon on
        eventually healed
        replicas_are_equal
        cmp "$REF/a" "$M2/a"
    done
}
