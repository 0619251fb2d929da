#!/usr/bin/env bats
# lab: --features burst,recovery
# Job input on a burst buffer, where a file is lost whole.
load inputs

@test "a lost file is fetched from where it is being read, before its beginning" {
    use_tape
    stage f 24M tape://lab/f
    close_tape
    kill_brick_of f
    let_pass f 17
    read_segment f 17
    [[ $(head -n 1 "$S/asked") == 'f 17' ]]
    eventually was_asked f 18
    open_tape
    python3 "$BATS_TEST_DIRNAME/reader.py" "$M2/f" "$S/f" 1
    (($(fetched) == 24 << 20))
}

@test "a file that is open when its brick is emptied reads on, is put back, and reaches the PFS" {
    local brick
    stage f 24M
    brick=$(brick_of f)
    exec 5<"$M2/f"
    cmp -n 1000000 - "$S/f" <&5
    lab wipe brick "$brick"
    lab start brick "$brick"
    cmp /proc/self/fd/5 "$S/f"
    eventually is_restored
    cmp - "$S/f" -i 0:1000000 <&5
    exec 5<&-
    spillway drain
    cmp "$P/f" "$S/f"
    is clean "$M/f"
}

@test "recovery's own directory follows neither a file that is left on the PFS, nor a purge" {
    local -r own=.spillway-recovery
    eventually is_restored
    spillway drain
    mkdir -p "$SPILLWAY_PFS/$own"
    echo stale >"$SPILLWAY_PFS/$own/left"
    spillway refresh "$M"
    run ls "$SPILLWAY_MOUNT/$own" "$SPILLWAY_MOUNT/$own/left"
    no_substitutes

    rm -r "${SPILLWAY_PFS:?}/$own"
    spillway refresh "$M"
    ls -A "$SPILLWAY_MOUNT"
    [ "$(getfattr -n trusted.spillway.stamp /run/lab/brick?/data/$own | grep -c stamp=)" = 4 ]
}

@test "an input that was evicted is still an input" {
    stage f 8M
    spillway drain
    spillway evict "$M/f"
    is stub "$M/f"
    spillway source show "$M/f" | grep ': recoverable'
    kill_brick_of f
    intact f
}

@test "a file that is open and unlinked is written and read for longer than the client trusts its cache" {
    python3 - "$M/scratch" <<'PYTHON'
import os, sys, time
fd = os.open(sys.argv[1], os.O_RDWR | os.O_CREAT | os.O_SYNC)
os.unlink(sys.argv[1])
end, size = time.monotonic() + 2.5, 0
while time.monotonic() < end:
    size += os.pwrite(fd, b"0123456789", size)
    os.ftruncate(fd, size)
    assert os.pread(fd, 100, size - 10) == b"0123456789"
PYTHON
}

@test "a file that is open and unlinked is read to its end while another client lengthens it" {
    python3 - "$M/scratch" "$M2/scratch" <<'PYTHON'
import mmap, os, sys, time
writing = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_DSYNC)
os.write(writing, b"x")
reading = os.open(sys.argv[2], os.O_RDONLY | os.O_DIRECT)
os.fsync(reading)  # so that the client really opens it
buffer = mmap.mmap(-1, 128 << 10)
assert os.preadv(reading, [buffer], 0) == 1
os.unlink(sys.argv[1])
end = time.monotonic() + 3
if os.fork() == 0:
    while time.monotonic() < end:
        os.write(writing, b"x")
    os._exit(0)
while time.monotonic() < end:
    count = os.preadv(reading, [buffer], 0)
    assert count > 0 and buffer[:count] == b"x" * count
assert os.wait()[1] == 0
PYTHON
}

@test "an input that is open and unlinked can grow" {
    stage f 1000
    grows_unlinked f true
}

@test "a standby takes over from a coordinator that dies, with its catalog; a rival is refused" {
    local -r address='recovery-address = spillway-lab:24030'
    stage f 4M
    { echo "$address" && sed "s|^recovery-state.*|recovery-state = $REF/state|" "$SPILLWAY_CONFIG"; } >"$REF/rival.conf"
    run -1 env SPILLWAY_CONFIG="$REF/rival.conf" ASAN_OPTIONS=detect_leaks=0 spillway-recoverd localhost:/burst
    [[ $output == *"already runs at spillway-lab:24020"* ]]

    { echo "$address" && cat "$SPILLWAY_CONFIG"; } >"$REF/standby.conf"
    # shellcheck disable=SC2016
    SPILLWAY_CONFIG=$REF/standby.conf bash -ec 'source "$LAB_SOURCE/tests/lab/cluster.sh"; gluster_service standby spillway-recoverd localhost:/burst'
    cp /run/lab/standby.pid "$REF"
    eventually grep -q 'standing by' /run/lab/log/standby.log
    kill_brick_of f
    lab kill recoverd
    intact f
    # As if this host had been cut off, and had lost the lock.
    ln -sfn '1 0000000000000001' /run/lab/state/burst.holder
    eventually grep -q 'has taken over' /run/lab/log/standby.log
}
