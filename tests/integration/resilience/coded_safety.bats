#!/usr/bin/env bats
# lab: --features resilience
# Damaged maps, hung holders, forbidden calls, and Gluster's commands that take bricks away.
load coded
load ../snapshots

brick_name() {
    echo "$HOSTNAME:/run/lab/brick$1/data"
}

# other_set PATH: the number of the first brick of the replica set that does not have the file.
other_set() {
    echo $((($(replicas_of "$1" | head -n 1) + 2) % 4))
}

has_no_map() {
    [[ -z $(find /run/lab/brick*/data/.glusterfs/spillway/maps -name "$1") ]]
}

@test "a damaged slot, map or header is repaired from the other replica" {
    local name first
    for name in slot map header; do put $name 9M; done
    encode "$M"
    overwrite slot 70000 5000
    flip "$(stored maps "$M/slot" | head -n 1)" 200
    rm "$(stored maps "$M/map" | head -n 1)"
    first=$(replicas_of "$M/header" | head -n 1)
    setfattr -n trusted.spillway.coded -v 0x01000000 "$(on_brick "$M/header" | head -n 1)"
    lab kill brick "$first"
    lab start brick "$first"
    spillway scrub
    eventually holds '.resilience.lost_chunks == 0'

    # The second replica can now be repaired only if the first is whole.
    for name in slot map header; do
        rm "$(stored maps "$M/$name" | tail -n 1)"
        spillway scrub "$M/$name"
    done
    for first in 0 1; do diff -r -x .new "$(lab replica $first)/${M##*/}" "$REF"; done
}

@test "a scrub says so when it cannot reach a replica" {
    local second
    put f 1K
    spillway scrub "$M/f"
    second=$(replicas_of "$M/f" | tail -n 1)
    lab kill brick "$second"
    run -1 spillway scrub "$M/f"
    [[ $output == *'a replica cannot be reached'* ]]
    lab start brick "$second"
    eventually spillway scrub "$M/f"
}

@test "a call that is forbidden, or that fails, changes neither bytes nor map" {
    local before map
    put f 5M
    encode "$M/f"
    before=$(stored maps "$M/f" | xargs cat | cksum)
    python3 "$BATS_TEST_DIRNAME/coded_read_only.py" "$SPILLWAY_VOLUME" "/${M##*/}/f"
    sync "$M/f"
    [[ $(stored maps "$M/f" | xargs cat | cksum) == "$before" ]]
    reads_right f

    for map in $(stored maps "$M/f"); do flip "$map" 200; done
    run -1 truncate -s 8192 "$M/f"
    [[ $(on_brick "$M/f" | xargs stat -c %s | sort -u) == $((5 << 20)) ]]
}

@test "zeroing a range zeroes it or is refused, and space can still be reserved" {
    local name
    put coded 5M
    encode "$M/coded"
    put plain 5000
    for name in coded plain; do
        if fallocate --zero-range -o 1000 -l 3000 "$M/$name"; then
            dd if=/dev/zero of="$REF/$name" bs=1000 seek=1 count=3 conv=notrunc status=none
        fi
        fallocate -o 5M -l 1M "$M/$name"
        fallocate --posix -l 7M "$M/$name"
        truncate -s 7M "$REF/$name"
        reads_right $name
    done
}

@test "a sparse file costs the encoder and the map only what it holds" {
    local pid
    put f 4M
    dd if="$REF/f" of="$M/f" bs=4M seek=$(((1 << 22) - 2)) conv=notrunc,fsync status=none
    set_up --cold-after 1s
    eventually holds '.resilience | .user_bytes == 8 * 1048576 and .coded_chunks > 0 and .pending_chunks == 0'
    set_up --cold-after 30s
    for pid in $(pgrep -f libexec.spillway-encoder); do
        (($(awk '/^VmHWM/ { print $2 }' "/proc/$pid/status") < 200000))
    done
    (($(stored maps "$M/f" | xargs cat | wc -c) < 1 << 20))
    cmp <(tail -c 4M "$M2/f") "$REF/f"
}

@test "a hung holder does not stall maps, and reads that need it end" {
    local name gfid pids
    for name in f g h; do
        name=$(name_on 0 "$M" $name)
        put "${name##*/}" 4M
    done
    encode "$M"
    xfs_freeze -f /run/lab/brick2
    for name in "$M"/[fg]*; do
        gfid=$(gfid_of "$name")
        rm "$name"
        PATIENCE=30 eventually has_no_map "$gfid"
    done
    xfs_freeze -u /run/lab/brick2

    pids=$(cat /run/gluster/vols/*/*-brick[23]-data.pid)
    # shellcheck disable=SC2086
    run python3 - "$M2"/h* $pids <<-'END'
		import os, signal, sys
		fd = os.open(sys.argv[1], os.O_RDWR | os.O_DIRECT)
		for pid in sys.argv[2:]:
		    os.kill(int(pid), signal.SIGSTOP)
		try:
		    os.pread(fd, 4 << 20, 0)
		    os.pread(fd, 4096, 3 << 20)
		finally:
		    for pid in sys.argv[2:]:
		        os.kill(int(pid), signal.SIGCONT)
	END
    [[ $output == *'Input/output error'* ]]
    grep -q 'brick2/data has not answered in time' /var/log/glusterfs/bricks/*brick[01]-data.log
    name=$(echo "$REF"/h*)
    eventually reads_right "${name##*/}"
}

@test "a snapshot is refused, and a copy of a brick does not start" {
    barrier_is_refused
    clone_is_refused resilience
    enable_refuses_snapshots --resilience
}

@test "shards are scrubbed without being asked, every two weeks" {
    local brick
    put f 4M
    encode "$M/f"
    flip "$(holder_of "$M/f" 0 3)" 70000
    lab kill daemon
    for brick in $SPILLWAY_BRICKS; do ln -sfn "1 $(date -d '15 days ago' +%s%N)" "$brick/.glusterfs/spillway/scrubbed"; done
    lab start daemon
    eventually holds '[.resilience.bricks[].scrub.damaged_shards] | add > 0'
    spillway scrub --json "$M/f" | jq -e '.damaged_shards == 0'
}

@test "the shards of a replaced brick are made again at once" {
    is_slow
    local other
    put f 8M
    encode "$M/f"
    other=$(other_set "$M/f")
    lab wipe brick "$other"
    lab start brick "$other"
    PATIENCE=30 eventually protection "$M/f" '.degraded_chunks == 0 and .survives == 1'
    eventually healed
}

@test "bricks that were removed by force bring their shards back" {
    is_slow
    local name bricks=("$(brick_name 2)" "$(brick_name 3)")
    name=$(name_on 0 "$M" f)
    put "${name##*/}" 4M
    encode "$M"
    gluster --mode=script volume remove-brick "$SPILLWAY_VOLUME" "${bricks[@]}" force
    eventually holds '.resilience.lost_chunks > 0'
    gluster --mode=script volume add-brick "$SPILLWAY_VOLUME" "${bricks[@]}" force
    eventually holds '.resilience.bricks | length == 4 and all(.bricks_up == 4)'
    eventually reads_right "${name##*/}"
}

@test "remove-brick cannot be committed before the shards have moved" {
    local name bricks=("$(brick_name 2)" "$(brick_name 3)")
    for name in "$(name_on 0 "$M" stays)" "$(name_on 2 "$M" moves)"; do put "${name##*/}" 9M; done
    encode "$M"
    remove() { gluster --mode=script volume remove-brick "$SPILLWAY_VOLUME" "${bricks[@]}" "$1"; }
    is_held() { remove status | grep -q completed || grep -q 'migration waits' /var/log/glusterfs/bricks/*.log; }
    lab kill daemon
    remove start
    eventually is_held
    gluster --mode=script volume statedump "$SPILLWAY_VOLUME"
    eventually grep -qrs 'reason=shards to leave' /run/gluster --include '*.dump.*'
    run -1 remove commit
    lab start daemon
    eventually remove commit
    lab remount
    diff -r "$REF" "$M2"
    gluster --mode=script volume add-brick "$SPILLWAY_VOLUME" "${bricks[@]}" force # for the teardown
}
