# What the tests of the preload library share.

# ASan has to come first in a program that was not built with it.
setup() {
    enter_test_directory
    PRELOADED=(env LD_PRELOAD="$(gcc -print-file-name=libasan.so) $SPILLWAY_PRELOAD"
        ASAN_OPTIONS="${ASAN_OPTIONS-}:detect_leaks=0")
}

preloaded() {
    "${PRELOADED[@]}" SPILLWAY_PRELOAD_FROM="${FROM-64K}" "$@"
}

# bypasses_mount COMMAND...: which moves 8 MiB or more, and less than $MOST MiB of that through the mount.
bypasses_mount() {
    local -r before=$(through_mount)
    preloaded "$@"
    (($(through_mount) - before < ${MOST-2} << 20))
}

# agrees SEED [COMMAND...]: which starts the preloaded run. Sets SHARE to the percentage of the plain run's
# bytes that still went through the mount.
agrees() {
    local -r program=(/usr/bin/python3 "$SOURCE_ROOT/tests/integration/preload/differential.py")
    local start plain
    mkdir "$M"/{plain,preloaded}
    start=$(through_mount)
    "${program[@]}" "$M/plain" "$1" 500 env >"$REF/plain"
    plain=$(($(through_mount) - start)) start=$(through_mount)
    "${@:2}" "${program[@]}" "$M/preloaded" "$1" 500 "${PRELOADED[@]}" SPILLWAY_PRELOAD_FROM=16K >"$REF/preloaded"
    SHARE=$((100 * ($(through_mount) - start) / plain))
    echo "seed $1: $SHARE%"
    diff "$REF/plain" "$REF/preloaded"
    diff -r "$M/plain" "$M/preloaded"
    diff -r "$M/plain" "$M2/preloaded"
    rm -r "$M"/{plain,preloaded}
}

# agrees_alone SEED [SETTING...]: likewise for a writer that has its file to itself.
agrees_alone() {
    local -r start=$(through_mount)
    /usr/bin/python3 "$SOURCE_ROOT/tests/integration/preload/lone_writer.py" "$M" "$1" "${STEPS-150}" "${PRELOADED[@]}" "${@:2}"
    echo "seed $1: $((($(through_mount) - start) >> 20)) MiB through the mount"
    cmp "$M/file" "$M2/file"
    rm "$M/file"
}

agrees_on_bad_addresses() {
    local -r program=(/usr/bin/python3 "$BATS_TEST_DIRNAME/bad_address.py")
    "${program[@]}" "$M/plain" >"$REF/plain"
    preloaded "${program[@]}" "$M/preloaded" >"$REF/preloaded"
    diff "$REF/plain" "$REF/preloaded"
}

# The bytes that the bricks have read from files and sockets.
read_by_bricks() {
    pgrep -x glusterfsd | xargs -I{} cat /proc/{}/io | awk '$1 == "rchar:" { sum += $2 } END { print sum }'
}

# reads_on_pfs NAME [COMMAND...]: whether dd, started by COMMAND, gets NAME's bytes without its brick.
# Wrong bytes give the status 2.
reads_on_pfs() {
    local -r before=$(read_by_bricks)
    preloaded "${@:2}" dd if="$M/$1" bs=1000K status=none | cmp "$REF/$1" || return 2
    (($(read_by_bricks) - before < 2 << 20))
}

has_no_lease() {
    local -r listeners=$((2 * LAB_BRICKS))
    (($(pgrep glusterfsd | xargs -I{} sh -c 'cat /proc/{}/task/*/comm' 2>/dev/null | grep -c 'swlease\|swchannel') == listeners))
}

# start_writer: writes REF/a over M/a again and again, until REF/stop exists. Sets WRITER.
start_writer() {
    head -c 8M /dev/urandom >"$REF/a"
    "${PRELOADED[@]}" /usr/bin/python3 -c '
import os, sys
data, fd = open(sys.argv[1] + "/a", "rb").read(), os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT)
os.write(fd, data), os.fsync(fd), open(sys.argv[1] + "/synced", "w")
while not os.path.exists(sys.argv[1] + "/stop"):
    assert os.pwrite(fd, data, 0) == len(data)
os.close(fd)' "$REF" "$M/a" 3>&- &
    export WRITER=$!
    eventually test -e "$REF/synced"
}
