#!/usr/bin/env bats
# lab: --features burst,layout --brick-size 96M --set quiet-time=200ms
# The preload library, which bypasses the FUSE mount.
load ../helpers
load preload

@test "a user's large writes and reads bypass the mount, which sees them at once" {
    head -c 9000001 /dev/urandom >"$REF/a"
    chmod 777 "$M"
    bypasses_mount setpriv --reuid 1234 --regid 1234 --clear-groups dd if="$REF/a" of="$M/a" bs=3000K status=none
    [[ $(stat -c %s:%u "$M/a") == 9000001:1234 ]]
    cmp "$REF/a" "$M/a"
    spillway drain
    cmp "$REF/a" "$P/a"
    spillway evict "$M/a"
    bypasses_mount dd if="$M/a" of="$REF/b" bs=4M status=none
    cmp "$REF/a" "$REF/b"
}

@test "stdio, mmap, fork, exec, appending, closed descriptors and a kill change nothing" {
    preloaded /usr/bin/python3 "$BATS_TEST_DIRNAME/preloaded.py" "$M" || (($? == 137))
    /usr/bin/python3 "$BATS_TEST_DIRNAME/preloaded.py" "$REF" || (($? == 137))
    [[ -s $REF/killed ]]
    diff -r "$REF" "$M"
    diff -r "$REF" "$M2"
}

@test "seeded programs of several processes get the same bytes, offsets and errors as without the library" {
    local seed
    for seed in ${SEEDS-1 2}; do
        agrees "$seed"
        ((SHARE < 95))
    done
}

@test "on a kernel without cachestat they do too, and new files and restarts still bypass the mount" {
    local -r old_kernel=(/usr/bin/python3 "$BATS_TEST_DIRNAME/without.py" cachestat)
    agrees 3 "${old_kernel[@]}"
    bypasses_mount "${old_kernel[@]}" dd if=/dev/zero of="$M/a" bs=1M count=8 status=none
    bypasses_mount "${old_kernel[@]}" dd if="$M/a" of=/dev/null bs=1M status=none
}

@test "a user who may only read a file bypasses the mount, but sees what a writer has in a mapping" {
    local -r user=(setpriv --reuid 1234 --regid 1234 --clear-groups)
    put a 8M
    lab remount
    bypasses_mount "${user[@]}" dd if="$M/a" bs=1M status=none >"$REF/b"
    cmp "$REF/a" "$REF/b"
    /usr/bin/python3 -c '
import mmap, os, subprocess, sys
view = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)
view[3 << 20 : (3 << 20) + 5] = b"dirty"
reader = subprocess.Popen(sys.argv[2:], stdout=subprocess.PIPE, close_fds=False)
assert reader.stdout.read() == view[:]' "$M/a" "${user[@]}" "${PRELOADED[@]}" dd if="$M/a" bs=1M status=none
}

@test "writers that share an output, overlap, are followed or are threads lose and tear nothing" {
    preloaded /usr/bin/python3 "$BATS_TEST_DIRNAME/concurrent_writers.py" "$M"
}

@test "a stream's large records bypass the mount" {
    bypasses_mount /usr/bin/python3 -c '
import ctypes, sys
libc = ctypes.CDLL(None)
libc.fopen.restype = ctypes.c_void_p
stream = ctypes.c_void_p(libc.fopen(sys.argv[1].encode(), b"w"))
for record in (b"head", b"a" * 5000001, b"middle", b"b" * 5000001):
    libc.fwrite(record, len(record), 1, stream)' "$M/a"
    [[ $(tr -s ab <"$M2/a") == headamiddleb && $(stat -c %s "$M2/a") == 10000012 ]]
}

@test "more than the buffer holds is written and verified" {
    DIRECTORY=$M JOBS=2 VERSIONS=4 SIZE=32M bypasses_mount fio --output=/dev/null --do_verify=0 "$SOURCE_ROOT/tests/integration/checkpoints.fio"
    DIRECTORY=$M2 JOBS=2 VERSIONS=4 SIZE=32M fio --output=/dev/null --verify_only "$SOURCE_ROOT/tests/integration/checkpoints.fio"
}

@test "an invalid size is reported, and the mount is used" {
    FROM=big run -0 preloaded dd if=/dev/zero of="$M/a" bs=1M count=1 status=none
    [[ $output == *'SPILLWAY_PRELOAD_FROM must be a size'* && $(stat -c %s "$M/a") == 1048576 ]]
}

@test "the model's operations agree with a plain directory" {
    "$SOURCE_ROOT/scripts/trial" model --preload --operations 1 --episode 600
}

@test "a lone writer's seeded calls, and a visitor's, give what they do on a local disk" {
    local seed
    for seed in ${SEEDS-1 2}; do agrees_alone "$seed"; done
}

@test "large appends bypass the mount, also to a file that is demoted, evicted or larger than the buffer" {
    local step
    head -c 9000001 /dev/urandom >"$REF/part"
    for step in true 'spillway drain' "spillway evict $M/a"; do
        bypasses_mount dd if="$REF/part" of="$M/a" bs=3000K oflag=append conv=notrunc status=none
        cat "$REF/part" >>"$REF/a"
        $step
        lab remount # a brick counts a descriptor for a moment after it has been closed
    done
    head -c 100M /dev/urandom >"$REF/part"
    bypasses_mount dd if="$REF/part" of="$M/a" bs=25M oflag=append conv=notrunc status=none
    bypasses_mount dd if="$REF/part" of="$M/b" bs=25M oflag=append conv=notrunc status=none
    cat "$REF/a" "$REF/part" | cmp "$M2/a"
    cmp "$REF/part" "$M2/b"
    assert_mirrored
}

@test "appends stay whole and in order among threads, streams, readers and leases that end" {
    preloaded /usr/bin/python3 "$BATS_TEST_DIRNAME/appends.py" "$M"
}
