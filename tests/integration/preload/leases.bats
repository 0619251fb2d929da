#!/usr/bin/env bats
# lab: --bricks 1 --brick-size 256M --brick-bandwidth 200M --set quiet-time=200ms
# Leases, with which a process on a brick's host moves a file's bytes itself.
load ../helpers
load preload

read_by_brick() {
    awk '$1 == "rchar:" { print $2 }' "/proc/$(brick_pid 0)/io"
}

# A grant locks a byte of the brick's file.
has_grant() {
    grep -q "OFDLCK.*WRITE.*:$(stat -c %i "$(on_brick "$M/a")") " /proc/locks
}

# gather_and_stop_brick: see gathered.py. Sets GATHERER and GATHERER_PID.
gather_and_stop_brick() {
    coproc GATHERER {
        exec "${PRELOADED[@]}" /usr/bin/python3 -B "$BATS_TEST_DIRNAME/gathered.py" "$M/a" \
            "$SPILLWAY_BRICKS/${M##*/}/a" "$REF/a" "$(brick_pid 0)" 3>&-
    }
    read -r -u "${GATHERER[0]}"
}

@test "the bytes pass through no other process" {
    head -c 20000001 /dev/urandom >"$REF/a"
    local -r before=$(read_by_brick)
    bypasses_mount /usr/bin/python3 -c '
import os, sys
data, fd = open(sys.argv[1], "rb").read(), os.open(sys.argv[2], os.O_RDWR | os.O_CREAT)
for start in range(0, len(data), 1000001):
    os.write(fd, data[start : start + 1000001])
assert os.pread(fd, len(data) + 1, 1) == data[1:]
assert os.open(".", os.O_RDONLY) == fd + 1' "$REF/a" "$M/a"
    (($(read_by_brick) - before < 2 << 20))
    cmp "$REF/a" "$M2/a"
    eventually has_no_lease
    eventually is clean "$M/a"
    cmp "$REF/a" "$P/a"
}

@test "most of a lone writer's calls send nothing through the mount" {
    local -r before=$(through_mount)
    preloaded dd if=/dev/zero of="$M/a" bs=64K count=512 status=none
    (($(through_mount) - before < 128 * 4096))
}

@test "calls that use the kernel's size see what was written around it" {
    preloaded /usr/bin/python3 -B "$BATS_TEST_DIRNAME/deferred.py" "$M"
}

@test "a lease gives what its descriptor allows, and nothing once it has been taken back" {
    /usr/bin/python3 -B "$BATS_TEST_DIRNAME/lease_rights.py" "$M"
    spillway drain
    [[ $(<"$M2/file") == latelate && $(<"$P/file") == latelate ]]
    eventually has_no_lease
}

@test "a holder that is stopped in the middle of a write keeps nobody waiting, and goes on afterwards" {
    start_writer
    eventually has_grant
    kill -STOP "$WRITER"
    cmp "$REF/a" "$M2/a"
    spillway drain "$M/a"
    cmp "$REF/a" "$P/a"
    touch "$REF/stop"
    kill -CONT "$WRITER"
    wait "$WRITER"
    spillway drain
    cmp "$REF/a" "$M2/a"
    cmp "$REF/a" "$P/a"
}

@test "a killed holder's file is demoted" {
    start_writer
    eventually has_grant
    kill -KILL "$WRITER"
    eventually has_no_lease
    eventually is clean "$M/a"
    cmp "$REF/a" "$P/a"
}

@test "a file is not demoted while a holder that has outlived the brick can write to it" {
    coproc HOLDER {
        PYTHONPATH=$BATS_TEST_DIRNAME exec /usr/bin/python3 -B -c '
import os, signal, sys
from holder import Holder, stop
holder, brick = Holder(os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)), int(sys.argv[2])
while True:
    holder.ask()
    stop(brick)
    if holder.submit() == 4:
        break
    os.kill(brick, signal.SIGCONT)
print(flush=True), input(), holder.submit(offset=4)' "$M/a" "$(brick_pid 0)" 3>&-
    }
    read -r -u "${HOLDER[0]}"
    lab kill brick 0
    lab start brick 0
    put b 1K
    eventually is clean "$M/b"
    is dirty "$M/a"
    echo >&"${HOLDER[1]}"
    eventually is clean "$M/a"
    [[ $(<"$P/a") == latelate ]]
}

@test "a write whose buffer ends in unmapped memory is as short as without the library" {
    agrees_on_bad_addresses
}

@test "small writes, by themselves, in vectors or through a stream, bypass the mount" {
    local -rx MOST=8
    head -c 20M /dev/urandom >"$REF/a"
    bypasses_mount dd if="$REF/a" of="$M/plain" bs=4K status=none
    FROM=512K bypasses_mount /usr/bin/python3 -c '
import ctypes, os, sys
data, libc = open(sys.argv[1], "rb").read(), ctypes.CDLL(None)
libc.fopen.restype = ctypes.c_void_p
stream = ctypes.c_void_p(libc.fopen(sys.argv[2].encode(), b"w"))
for start in range(0, len(data), 1024):
    libc.fwrite(data[start : start + 1024], 1, 1024, stream)' "$REF/a" "$M/stream"
    bypasses_mount /usr/bin/python3 -c '
import os, sys
data, fd = open(sys.argv[1], "rb").read(), os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT)
for start in range(0, len(data), 5000):
    os.writev(fd, [data[start : start + 7], data[start + 7 : start + 5000]])' "$REF/a" "$M/vectors"
    for name in plain stream vectors; do cmp "$REF/a" "$M2/$name"; done
}

@test "gathered writes outlive their process" {
    gather_and_stop_brick
    kill -KILL "$GATHERER_PID"
    kill -CONT "$(brick_pid 0)"
    cmp "$REF/a" "$M2/a"
    eventually is clean "$M/a"
    cmp "$REF/a" "$P/a"
}

@test "gathered writes outlive their brick, and an fsync sends them again" {
    local error
    gather_and_stop_brick
    lab kill brick 0
    lab start brick 0
    echo >&"${GATHERER[1]}"
    read -r -u "${GATHERER[0]}" error
    ((error == 0))
    cmp "$REF/a" "$M2/a"
}

@test "a process without io_uring sends its bytes to the brick" {
    head -c 9000001 /dev/urandom >"$REF/a"
    bypasses_mount /usr/bin/python3 "$BATS_TEST_DIRNAME/without.py" io_uring_setup \
        dd if="$REF/a" of="$M/a" bs=3000K status=none
    cmp "$REF/a" "$M2/a"
}
