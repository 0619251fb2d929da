#!/usr/bin/env bats
# lab: --brick-size 96M --pfs-size 900M --pfs-bandwidth 300M --set quiet-time=200ms
# A buffer that is too small, left to the daemon's own decisions.
load ../helpers

checkpoint() {
    DIRECTORY=$1 SIZE=$2 JOBS=$3 VERSIONS=$4 fio --output=/dev/null "${@:5}" "$SOURCE_ROOT/tests/integration/checkpoints.fio"
}

# More than both bricks hold.
fill_with_closed_files() {
    local i
    head -c 4M /dev/urandom >"$REF/part"
    for i in {1..50}; do cp "$REF/part" "$M/part$i"; done
}

# is_stuck NAME: a brick's thread of that name is waiting for a device.
is_stuck() {
    ps -eLo state=,comm= | awk -v name="$1" '$1 == "D" && $2 ~ name { found = 1 } END { exit !found }'
}

held_calls() {
    statedumps | sed -n '/^\[xlator.user.tier.held_calls\]/,/^$/s/^held_call=//p'
}

# is_held FOP GFID REASON, each a regular expression.
is_held() {
    [[ $(held_calls | grep -cEx "fop=$1 gfid=$2 held_ms=[1-9][0-9]* reason=$3") != 0 ]]
}

holds_no_call() {
    local calls
    calls=$(held_calls) && [[ -z $calls ]]
}

@test "a closed file is demoted by itself, and stays cached while there is space" {
    put f 5M
    eventually is clean "$M/f"
    eventually cmp "$REF/f" "$P/f"
}

@test "checkpoints of three times the capacity verify, through a new client and on the PFS" {
    checkpoint "$M" 16M 4 8
    eventually holds '.stub_files > 0'
    spillway drain
    lab remount
    checkpoint "$M" 16M 4 8 --verify_only
    checkpoint "$P" 16M 4 8 --verify_only
}

@test "a file larger than the whole buffer spills" {
    put f 300M
    cmp "$REF/f" "$M2/f"
    eventually is stub "$M/f"
    eventually cmp "$REF/f" "$P/f"
}

@test "open files that together exceed the buffer spill, whatever the order of their writes" {
    local job=(--output=/dev/null --name=j --size=64M --numjobs=5 --bs=128k --rw=randwrite --verify=crc32c --verify_state_save=0)
    fio "${job[@]}" --directory="$M" --fallocate=none --do_verify=0 --end_fsync=1
    fio "${job[@]}" --directory="$M2" --verify_only
    spillway drain
    fio "${job[@]}" --directory="$P" --verify_only
}

@test "fallocate of more than the buffer succeeds" {
    fallocate -l 400M "$M/f"
    echo end >>"$M/f"
    [ "$(tail -c 4 "$M2/f")" = end ]
    cmp -n 400M "$M2/f" /dev/zero
}

@test "writes wait for space, other I/O goes on, and they finish when it comes" {
    volume_set user.xlator.tier.hold-time 200s
    put other 1M
    spillway throttle 1M
    fill_with_closed_files 3>&- &
    eventually holds '.held_writes > 0'
    cmp "$REF/other" "$M2/other"
    spillway throttle unlimited
    wait $!
    volume_set user.xlator.tier.hold-time 10s
    cmp "$REF/part" "$M2/part50"
}

@test "a killed client's held writes are dropped" {
    # Without the daemon no space is freed, so only the disconnect can end them before hold-time.
    volume_set user.xlator.tier.hold-time 200s
    lab kill daemon
    fill_with_closed_files 3>&- 2>/dev/null &
    eventually is_held WRITE '[0-9a-f-]{36}' 'SSD space'
    kill $!
    lab remount
    PATIENCE=30 eventually holds_no_call
    volume_set user.xlator.tier.hold-time 10s
}

@test "a statedump lists each held call, and why it waits" {
    local device name pid pids=()
    local -A gfid
    for name in read recalled; do
        put $name 20M
        gfid[$name]=$(gfid_of "$M/$name")
    done
    spillway evict "$M"
    eventually holds_no_call
    device=$(</run/lab/pfs-device.pid)
    kill -STOP "$device"
    spillway recall "$M/recalled" 3>&- &
    pids+=($!)
    eventually is_stuck swctl
    for name in read recalled; do
        cmp "$REF/$name" "$M2/$name" 3>&- &
        pids+=($!)
    done
    eventually is_held READ "${gfid[read]}" PFS
    eventually is_held READ "${gfid[recalled]}" 'file lock, held for recall'
    kill -CONT "$device"
    for pid in "${pids[@]}"; do wait "$pid"; done
    eventually holds_no_call
}

@test "a hung PFS stalls only the I/O that needs it" {
    local device readers=() i
    put stub 40M
    spillway evict "$M/stub"
    put cached 1M
    device=$(cat /run/lab/pfs-device.pid)
    kill -STOP "$device"
    for i in {0..19}; do
        cmp -i $((i * 2))M -n 1M "$REF/stub" "$M2/stub" 3>&- &
        readers+=($!)
    done
    eventually is_stuck swremote
    cmp "$REF/cached" <(dd if="$M/cached" bs=1M iflag=direct status=none)
    for i in {1..9}; do dd if="$REF/cached" of="$M/$i" bs=1M conv=fsync status=none; done
    kill -CONT "$device"
    for i in "${readers[@]}"; do wait "$i"; done
}

@test "a recall does not undo a change of times or capabilities that it overlaps" {
    local device stored
    put stub 20M
    stored=$(on_brick "$M/stub")
    setfattr -n security.capability -v 0x0100000200200000000000000000000000000000 "$stored"
    spillway evict "$M/stub"
    device=$(</run/lab/pfs-device.pid)
    kill -STOP "$device"
    spillway recall "$M/stub" 3>&- &
    eventually is_stuck swctl
    chown 1234 "$M/stub" # which drops the capability
    touch -c -h -d @1000000000 "$M/stub"
    kill -CONT "$device"
    wait $!
    is clean "$M/stub"
    [ "$(stat -c %Y "$stored")" = 1000000000 ]
    run ! getfattr -n security.capability "$stored"
    cmp "$REF/stub" "$stored"
}

@test "with the daemon down, a full buffer spills" {
    volume_set user.xlator.tier.hold-time 200ms
    lab kill daemon
    fill_with_closed_files
    spillway where "$M"/part* | grep -q ': direct'
    head -c 3M /dev/urandom | tee "$REF/late" | dd of="$M/late" bs=1M conv=fsync status=none
    for brick in 0 1; do lab kill brick $brick; done
    for brick in 0 1; do lab start brick $brick; done
    eventually cmp "$REF/late" "$M2/late"
    (($(stat --cached=never -c %b "$M2/late") > 0)) # or tar would take it for a hole
    lab start daemon
    volume_set user.xlator.tier.hold-time 10s
    assert_mirrored
    cmp "$REF/part" "$P/part50"
}

@test "ENOSPC comes only when the PFS is full too, as df predicted, and ends with rm" {
    is_slow
    local promised written i
    avail() { df --output=avail -B1M "$1" | tail -n 1; }
    is_empty() { (($(avail "$M") > 700)); }
    eventually is_empty
    promised=$(avail "$M")
    head -c 8M /dev/urandom >"$REF/part"
    for ((i = 0; i < 200; i++)); do
        cp "$REF/part" "$M/part$i" 2>"$REF/error" || break
    done
    grep -q 'No space left' "$REF/error"
    written=$((i * 8))
    ((written >= promised * 95 / 100))
    (($(avail "$SPILLWAY_PFS") < 40))
    for ((i--; i >= 0; i--)); do cmp "$REF/part" "$M2/part$i"; done

    rm "$M"/part*
    spillway drain
    put f 200M
    cmp "$REF/f" "$M2/f"
}

@test "a write that an SSD cuts short, because something else has just filled it, is made whole" {
    head -c 1M /dev/urandom >"$REF/f"
    python3 - "$M/f" "$REF/f" <<-'END'
		import os, sys
		fd = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
		data = open(sys.argv[2], "rb").read()
		ballast = []
		for brick in os.environ["SPILLWAY_BRICKS"].split():
		    ballast.append(os.open(f"{brick}/..", os.O_TMPFILE | os.O_WRONLY))
		    free = os.statvfs(brick)
		    os.posix_fallocate(ballast[-1], 0, free.f_bavail * free.f_frsize - (600 << 10))
		assert os.write(fd, data) == len(data)
		os.fsync(fd)
	END
    cmp "$REF/f" "$M2/f"
    spillway drain
    cmp "$REF/f" "$P/f"
}

@test "a file that is replaced on the PFS during its recall opens as the new one" {
    local recaller stub
    put f 60M
    spillway evict "$M/f"
    stub=$(on_brick "$M/f")
    echo new >"$P/new"
    spillway recall "$M/f" 3>&- &
    recaller=$!
    while (($(stat -c %b "$stub") < 2048)) && kill -0 $recaller; do :; done
    mv "$P/new" "$P/f"
    cmp "$M2/f" <(echo new)
    wait $recaller || true
    spillway fsck
}
