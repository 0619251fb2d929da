# Shared by the tests of recovery. S is the test's own directory of sources.
# shellcheck shell=bash
load ../helpers

setup() {
    enter_test_directory
    export S=$SPILLWAY_SOURCE/${M##*/}
    mkdir "$S"
    cp /run/lab/sources "$REF.sources"
    LOG_START=$(wc -l </run/lab/log/recoverd.log)
    FETCHED_BEFORE=$(figure recovery.total_fetched_bytes)
}

teardown() {
    local brick pid
    if [[ -z ${BATS_TEST_COMPLETED-} ]]; then
        tail -n 8 /run/lab/log/recoverd.log
        grep -h -- '-recovery:' /run/lab/log/mount*.log | tail -n 4
    fi
    rm -f "$S/closed"
    for pid in "$REF"/*.pid; do
        [[ ! -s $pid ]] || kill "$(<"$pid")" || true
    done
    if [[ -f $REF.conf ]]; then
        cp "$REF.conf" "$SPILLWAY_CONFIG"
        lab kill recoverd
    fi
    for brick in 0 1 2 3; do
        kill -CONT "$(brick_pid $brick)" 2>/dev/null || lab start brick $brick
    done
    lab start recoverd
    rm -rf "$M"
    wait_for 15 holds '.recovery | (.restoring | not) and .inputs == 0'
    cp "$REF.sources" /run/lab/sources
    rm -rf "$S" "$REF"
}

is_up() {
    kill -0 "$(brick_pid "$1")" 2>/dev/null
}

# make_source NAME SIZE
make_source() {
    head -c "$2" /dev/urandom >"$S/$1"
}

# stage NAME SIZE [URI OPTION...]: makes a source, and stages it in, by default from its path.
stage() {
    make_source "$1" "$2"
    [[ $(spillway stage-in --json "${3-$S/$1}" "$M/$1" "${@:4}" | jq .protected_files) == 1 ]]
}

# stripes_on BRICK NAME: the numbers of the file's stripes there, in order.
stripes_on() {
    local root=/run/lab/brick$1/data gfid
    gfid=$(getfattr --absolute-names -e hex -n trusted.gfid "$(on_brick "$M/$2")" |
        sed -En 's/.*=0x(.{8})(.{4})(.{4})(.{4})/\1-\2-\3-\4-/p')
    [[ $(on_brick "$M/$2") != "$root"/* ]] || echo 0
    find "$root/.shard" -name "$gfid.*" -printf '%f\n' 2>/dev/null | cut -d. -f2 | sort -n
}

# brick_of NAME: the brick with its base file.
brick_of() {
    on_brick "$M/$1" | sed -E 's|/run/lab/brick([0-9]+)/.*|\1|'
}

# busiest_other NAME: of the other bricks, the one with most of its stripes.
busiest_other() {
    local brick
    for brick in 0 1 2 3; do
        [[ $brick == "$(brick_of "$1")" ]] || echo "$(stripes_on $brick "$1" | wc -l) $brick"
    done | sort -rn | awk 'NR == 1 { print $2 }'
}

kill_brick_of() {
    lab kill brick "$(brick_of "$1")"
}

# intact NAME...: through the client that has not read them.
intact() {
    local name
    for name in "$@"; do
        cmp "$S/$name" "$M2/$name" || return
    done
}

# fails_to_read NAME: with EIO, and after nothing but right bytes.
fails_to_read() {
    if cat "$M2/$1" >"$REF/got" 2>"$REF/error"; then return 1; fi
    grep 'Input/output error' "$REF/error" && cmp -n "$(stat -c %s "$REF/got")" "$REF/got" "${2-$S/$1}"
}

fetched() {
    echo $(($(figure recovery.total_fetched_bytes) - FETCHED_BEFORE))
}

logged() {
    tail -n "+$((LOG_START + 1))" /run/lab/log/recoverd.log | grep -E -- "$1"
}

no_substitutes() {
    [[ -z $(find /run/lab/brick?/data/.spillway-recovery -type f ! -name 'report.*') ]]
}

# no_reports GFID: on the bricks that are up.
no_reports() {
    local brick
    for brick in 0 1 2 3; do
        ! is_up $brick || ! getfattr -Rd -m report "/run/lab/brick$brick/data/.spillway-recovery" 2>&1 |
            grep "$1" || return
    done
}

# grows_unlinked NAME COMMAND...: the file is opened and unlinked, the command is run, and the file
# is then lengthened and read to its end a few times.
grows_unlinked() {
    python3 - "$M/$1" "${@:2}" <<-'END'
		import os, subprocess, sys
		expected = open(sys.argv[1], "rb").read()
		fd = os.open(sys.argv[1], os.O_RDWR | os.O_SYNC)
		os.fsync(fd)  # so that the client really opens it
		os.unlink(sys.argv[1])
		subprocess.run(sys.argv[2:], check=True)
		for size in 10, 700_000, 700_000:
		    more = os.urandom(size)
		    assert os.pwrite(fd, more, len(expected)) == size
		    expected += more
		    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
		    assert os.pread(fd, 8 << 20, 0) == expected
	END
}

is_restored() {
    holds '.recovery | (.restoring | not) and .active_recoveries == 0' && no_substitutes
}

# restart_with KEY=VALUE...: until the end of the test.
restart_with() {
    configure "$@"
    lab kill recoverd
    lab start recoverd
}

# Allows tape://lab/NAME, which tests/integration/recovery/tape serves from S.
use_tape() {
    install "$SOURCE_ROOT/tests/integration/recovery/tape" "$S/tape"
    echo "tape://lab $S/tape" >>/run/lab/sources
}

# From now on, each segment waits for `let_pass NAME SEGMENT` or `open_tape`.
close_tape() {
    : >"$S/asked"
    touch "$S/closed"
}

let_pass() {
    touch "$S/pass.$1.$2"
}

open_tape() {
    rm "$S/closed"
}

# was_asked NAME SEGMENT
was_asked() {
    grep -qx "$1 $2" "$S/asked"
}

# read_segment NAME SEGMENT [DIRECTORY]: compares it, and reads nothing else.
read_segment() {
    cmp <(dd if="${3-$M2}/$1" bs=1M skip="$2" count=1 iflag=direct status=none) \
        <(dd if="$S/$1" bs=1M skip="$2" count=1 status=none)
}

# serve NAME PORT COMMAND...: until the end of the test.
serve() {
    "${@:3}" </dev/null >>"$REF/$1.log" 2>&1 3>&- &
    echo $! >"$REF/$1.pid"
    disown
    eventually listens "$2" "$REF/$1.pid" && [[ -d /proc/$! ]]
}

listens() {
    [[ ! -d /proc/$(<"$2") ]] || ss -Hltnp "sport = $1" | grep -q "pid=$(<"$2"),"
}
