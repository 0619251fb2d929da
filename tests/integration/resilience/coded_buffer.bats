#!/usr/bin/env bats
# lab: --features burst,resilience --brick-size 400M --set quiet-time=1d --set demote-above=100%
# A burst buffer whose files are erasure-coded until they leave for the PFS.
load coded

@test "a coded checkpoint reaches the PFS whole with a brick down, and eviction frees its shards" {
    local other
    put f 13000001
    encode "$M/f"
    overwrite f 4000000 300000
    is dirty "$M/f"
    other=$(((($(replicas_of "$M/f" | head -n 1)) + 2) % 4))
    lab kill brick $other
    run ! spillway drain # for the brick that is down, while the others go on
    eventually is clean "$M/f"
    lab start brick $other
    spillway evict "$M/f"
    cmp "$P/f" "$REF/f"
    eventually nothing_is_coded
    lab remount
    (($(stat -c %b "$M/f") * 512 >= 13000001))
    reads_right f
    protection "$M/f" '.on_pfs'

    spillway recall "$M/f"
    encode "$M/f"
    protection "$M/f" '.coded_chunks == 4'
    is clean "$M/f"
    reads_right f
}

@test "a drained file stays clean while it is decoded, and then follows an edit on the PFS" {
    local before
    put f 9M
    encode "$M/f"
    spillway drain
    before=$(stat -c '%i %y' "$P/f")
    spillway protect --class never "$M/f"
    eventually nothing_is_coded
    is clean "$M/f"
    reads_right f
    spillway drain
    [[ $(stat -c '%i %y' "$P/f") == "$before" ]]
    echo edited | tee "$REF/f" >"$P/f"
    reads_right f
}

@test "drain takes a synced write from the replica that has it, though its client died before it blamed the other" {
    local position stale good blame
    for position in 1 2; do
        put f 1M
        encode "$M/f"
        stale=$(replicas_of "$M/f" | sed -n "${position}p")
        good=$(on_brick "$M/f" | sed "${position}d")
        blame=trusted.afr.$SPILLWAY_VOLUME-client-$stale
        volume_set cluster.self-heal-daemon off
        lab kill brick "$stale"
        overwrite f 8192 8192
        setfattr -x "$blame" "$good"
        setfattr -n trusted.afr.dirty -v 0x000000010000000000000000 "$good"
        lab restart
        spillway drain
        run cmp "$REF/f" "$P/f"
        setfattr -n "$blame" -v 0x000000010000000000000000 "$good"
        volume_set cluster.self-heal-daemon on
        ((status == 0))
        eventually healed
        spillway evict "$M/f"
        reads_right f
        rm "$M/f"
    done
}

@test "replicas agree on a fallocate, wherever each has its holes" {
    local state
    head -c 9M /dev/zero | tee "$REF/f" >"$M/f"
    overwrite f 9M 1000
    fallocate --punch-hole -l 9M "$(on_brick "$M/f" | head -n 1)"
    for state in plain coded evicted; do
        [[ $state != coded ]] || encode "$M/f"
        [[ $state != evicted ]] || { spillway drain && spillway evict "$M/f"; }
        fallocate --zero-range -o 4097 -l 8M "$M/f"
        run -1 fallocate --zero-range -o 4097 -l 9M "$M/f"
        [[ $output == *'not supported'* ]]
        reads_right f
        eventually holds '[.resilience.bricks[].healed] | all'
    done
    [[ $(on_brick "$M/f" | xargs getfattr -d -m 'afr.*client' -e hex) != *=0x*[1-9]* ]]
}

@test "posix_fallocate works on an open file that a rename has replaced" {
    python3 - "$M" <<-'EOF'
		import os, sys
		os.chdir(sys.argv[1])
		descriptor = os.open("old", os.O_RDWR | os.O_CREAT)
		os.write(descriptor, bytes(8192) + b"x")
		open("new", "w").close()
		os.rename("new", "old")
		os.posix_fallocate(descriptor, 100, 4096)
		os.posix_fallocate(descriptor, 100, 20000)
		assert os.pread(descriptor, 30000, 0) == bytes(8192) + b"x" + bytes(11907)
	EOF
}

@test "fsck finds no fault in a brick that the encoders have yet to reach again" {
    put f 5M
    encode "$M/f"
    lab kill brick 0
    eventually holds '.resilience.degraded_chunks > 0'
    lab start brick 0
    spillway fsck
}

@test "files that are coded while they are demoted reach the PFS whole" {
    local i encoder
    for i in {1..12}; do put "f$i" $((2500000 + i)); done
    encode "$M"/f* 2>/dev/null 3>&- &
    encoder=$!
    spillway evict "$M"
    wait $encoder || true # it may find stubs
    for i in {1..12}; do cmp "$P/f$i" "$REF/f$i"; done
    eventually nothing_is_coded
}

@test "operations on coded files that are clean" {
    is_slow
    python3 "$BATS_TEST_DIRNAME/../operations.py" coded-clean
}

@test "a coded file that spills is whole on the PFS" {
    local brick
    put f 12M
    encode "$M/f"
    lab kill daemon
    volume_set user.xlator.tier.hold-time 50ms
    for brick in $(replicas_of "$M/f"); do
        fallocate -l $(($(df -B1 --output=avail "/run/lab/brick$brick" | tail -n 1) - 8000000)) "/run/lab/brick$brick/ballast"
    done
    overwrite f 5000000 12M
    is direct "$M/f"
    reads_right f
    rm /run/lab/brick*/ballast
    lab start daemon
    spillway evict "$M/f"
    cmp "$P/f" "$REF/f"
    reads_right f
    eventually nothing_is_coded
}
