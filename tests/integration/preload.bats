#!/usr/bin/env bats
# lab: --features burst,layout --brick-size 96M --set quiet-time=200ms
# The way around FUSE.
load helpers

# ASan has to come first in a program that was not built with it. It wraps XDR, and so needs that from the start.
preloaded() {
    env LD_PRELOAD="$(gcc -print-file-name=libasan.so) libtirpc.so.3 $SPILLWAY_PRELOAD" ASAN_OPTIONS="${ASAN_OPTIONS-}:detect_leaks=0" \
        SPILLWAY_PRELOAD_FROM="${FROM-64K}" "$@"
}

through_mount() {
    awk '$1 == "rchar:" { print $2 }' "/proc/$(</run/lab/mount.pid)/io"
}

# goes_around COMMAND...: which moves 8 MiB or more.
goes_around() {
    local -r before=$(through_mount)
    preloaded "$@"
    (($(through_mount) - before < 2 << 20))
}

@test "a user's large writes and reads go around the mount, which sees them at once" {
    head -c 9000001 /dev/urandom >"$REF/a"
    chmod 777 "$M"
    goes_around setpriv --reuid 1234 --regid 1234 --clear-groups dd if="$REF/a" of="$M/a" bs=3000K status=none
    [[ $(stat -c %s:%u "$M/a") == 9000001:1234 ]]
    cmp "$REF/a" "$M/a"
    spillway drain
    cmp "$REF/a" "$P/a"
    spillway evict "$M/a"
    goes_around dd if="$M/a" of="$REF/b" bs=4M status=none
    cmp "$REF/a" "$REF/b"
}

@test "stdio, mmap, fork, exec, appending, closed descriptors and a kill change nothing" {
    preloaded /usr/bin/python3 "$BATS_TEST_DIRNAME/preloaded.py" "$M" || (($? == 137))
    /usr/bin/python3 "$BATS_TEST_DIRNAME/preloaded.py" "$REF" || (($? == 137))
    [[ -s $REF/killed ]]
    diff -r "$REF" "$M"
    diff -r "$REF" "$M2"
}

@test "more than the buffer holds is written and verified" {
    DIRECTORY=$M JOBS=2 VERSIONS=4 SIZE=32M goes_around fio --output=/dev/null --do_verify=0 "$SOURCE_ROOT/tests/fio/checkpoints.fio"
    DIRECTORY=$M2 JOBS=2 VERSIONS=4 SIZE=32M fio --output=/dev/null --verify_only "$SOURCE_ROOT/tests/fio/checkpoints.fio"
}

@test "a size that is none is named, and the mount is used" {
    FROM=big run -0 preloaded dd if=/dev/zero of="$M/a" bs=1M count=1 status=none
    [[ $output == *'SPILLWAY_PRELOAD_FROM must be a size'* && $(stat -c %s "$M/a") == 1048576 ]]
}

@test "the model's operations agree with a plain directory" {
    lab uncache
    FROM=4K PYTHONPATH=$SOURCE_ROOT/scripts/lib preloaded /usr/bin/python3 -B -c '
import random
from trials.model import Model
from trials.operations import draw
assert Model().attempt(draw(random.Random(1), 600)) is None'
}
