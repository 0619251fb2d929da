#!/usr/bin/env bats
# lab: --striped --stripe-size 1M --bricks 4 --tripwire --set quiet-time=1d --set demote-above=100%
# Files that are striped over four bricks.
load stripes

@test "interleaved records from two clients make one file on all bricks, and one on the PFS" {
    write_records f 600
    agrees_everywhere f
    explains "$M/f" '.stripe_bytes == 1048576 and (.stripes | length == 27) and ([.stripes[].brick] | unique | length == 4)'
    [[ $(ls -A "$P") == f && ! -e $SPILLWAY_PFS/.shard && ! -e $SPILLWAY_MOUNT/.shard ]]
    spillway evict "$M/f"
    all_stripes_are stub "$M/f"
    lab remount
    cmp "$REF/f" "$M2/f"
    spillway fsck --deep
}

@test "a file that fits in a stripe, or is only appended to, stays plain" {
    put small 1M
    put log 1K
    head -c 3M /dev/urandom | tee -a "$REF/log" >>"$M/log"
    agrees_everywhere log
    [[ -z $(getfattr -m 'shard|stripe' "$(on_brick "$M/small")" "$(on_brick "$M/log")") ]]
}

@test "rewriting a stripe of an evicted file copies only that one, and replaces the PFS's file whole" {
    put f 32M
    spillway evict "$M/f"
    cp "$REF/f" "$REF/old"
    exec 5<"$P/f"
    local -r before=$(pfs_bytes_written)
    overwrite f $((5 << 20)) 1M
    cmp "$REF/old" "$P/f"
    spillway drain
    (($(pfs_bytes_written) - before < 4 << 20))
    cmp "$REF/old" - <&5
    exec 5<&-
    agrees_everywhere f
}

@test "truncation, holes, appends, links and renames are right on the SSD and when evicted" {
    local step
    put f 9M
    for step in true 'spillway evict'; do
        both truncate -s 2500000 f && $step "$M/f"
        both truncate -s 20M f && $step "$M/f"
        overwrite f $((15 << 20)) 1500000 && $step "$M/f"
        both fallocate --punch-hole -o 1000000 -l 1200000 f && $step "$M/f"
        echo end | tee -a "$REF/f" >>"$M/f"
        agrees_everywhere f
    done
    (($(du -k "$P/f" | cut -f1) < 8192))
    mkdir "$M/d"
    ln "$M/f" "$M/d/link"
    mv "$M/f" "$M/d/g"
    assert_mirrored
    cmp "$REF/f" "$P/d/g"
}

@test "a removed file lasts while it is open, and then leaves nothing on the bricks or the PFS" {
    put f 8M
    put g 8M
    spillway evict "$M/f"
    exec 5<>"$M/f"
    sync "$M/f"
    mv "$M/g" "$M/f"
    spillway drain
    cmp "$REF/f" - <&5
    exec 5<&-
    rm "$M/f"
    eventually has_no_stripe_files
    spillway drain
    [[ -z $(copies) && -z $(find "$SPILLWAY_PFS/.spillway/assemblies" ! -type d) ]]
}

@test "while a brick is down, its stripes come from the PFS if the file is there, and are an error if not" {
    local brick
    put drained 24M
    spillway drain
    put dirty 24M
    sync "$M/dirty"
    for brick in 0 1 2 3; do
        [[ $(on_brick "$M/drained")$(on_brick "$M/dirty") == *brick$brick/* ]] || break
    done
    lab remount
    lab kill brick "$brick"
    cmp "$REF/drained" "$M/drained"
    run ! cp "$M/dirty" "$REF/got"
    cmp -n "$(stat -c %s "$REF/got")" "$REF/got" "$REF/dirty"
    [ ! -e "$P/dirty" ]
    lab start brick "$brick"
    agrees_everywhere dirty
}

@test "fsck finds a lost stripe, and brings the file back from the PFS" {
    put f 16M
    spillway drain
    local -r brick=$(other_brick_than "$M/f")
    lab wipe brick "$brick"
    lab start brick "$brick"
    lab remount
    cmp "$REF/f" "$M/f"
    run ! spillway fsck
    [[ $output == *stripe* ]]
    spillway fsck --repair
    spillway fsck
    overwrite f 3000000 5M
    agrees_everywhere f
}

@test "the owner pins, prefetches and sees all stripes, which count as the job's" {
    job a
    chown 1234 "$M/a"
    as_user dd if=/dev/urandom of="$M/a/f" bs=1M count=12 status=none
    eventually job_is a '.ssd_bytes == 12582912 and .dirty_bytes == 12582912'
    [[ $(as_user spillway where --json "$M/a/f" | jq '.stripes | length') == 12 ]]
    spillway evict "$M/a/f"
    as_user spillway prefetch "$M/a/f"
    all_stripes_are clean "$M/a/f"
    spillway evict "$M/a/f"
    as_user spillway pin "$M/a/f"
    all_stripes_are clean "$M/a/f"
    run spillway evict "$M/a/f"
    all_stripes_are clean "$M/a/f"
}

@test "retention deletes whole striped versions" {
    configure version-gap=300ms
    job a --keep 1 --pattern 'restart.{version}'
    put a/restart.1 6M
    age
    put a/restart.2 6M
    spillway drain
    eventually test ! -e "$M/a/restart.1"
    spillway drain
    eventually eval "(( \$(find /run/lab/brick?/data/.shard -type f | wc -l) == 5 ))"
    cmp "$REF/a/restart.2" "$P/a/restart.2"
}

@test "a job's capacity sends its oldest checkpoint to the PFS as a whole, and the newest stays" {
    configure version-gap=300ms
    job a --capacity 16M
    put a/restart.1 16M
    age
    put a/restart.2 16M
    eventually job_is a '.ssd_bytes <= 16777216 and .capacity_bytes == 16777216'
    eventually all_stripes_are stub "$M/a/restart.1"
    explains "$M/a/restart.2" 'all(.stripes[]; .state != "stub")'
    put a/restart.3 40M
    eventually job_is a '.ssd_bytes <= 16777216'
    agrees_everywhere a/restart.3
    cmp "$REF/a/restart.1" "$M/a/restart.1"
}

@test "a file from the PFS is read and changed, and a striped one is released to it" {
    put_on_pfs theirs 6M
    spillway refresh "$M"
    overwrite theirs 4500000 3M
    agrees_everywhere theirs
    mkdir "$M/d" "$REF/d"
    put d/f 6M
    spillway release "$M/d"
    eventually has_no_stripe_files
    agrees_everywhere d/f
}

@test "the preload library takes stripes around the mount, and agrees with it" {
    head -c 32M /dev/urandom >"$REF/f"
    MOST=4 bypasses_mount dd if="$REF/f" of="$M/f" bs=1500K status=none
    (($(stripe_files "$M/f" | wc -l) == 31))
    agrees_everywhere f
    MOST=4 bypasses_mount dd if="$M/f" of="$REF/back" bs=1500K status=none
    cmp "$REF/f" "$REF/back"
    spillway evict "$M/f"
    lab remount
    preloaded dd if="$M/f" bs=3M status=none | cmp "$REF/f"
    eventually has_no_lease
    agrees 1
    agrees_alone 1
}

@test "random operations from several clients do what they do to a plain directory" {
    configure quiet-time=200ms
    "$SOURCE_ROOT/scripts/trial" model --operations 1 --episode 500
}

@test "a read of the hole before a write finds zeros, although another client has emptied the file" {
    lab uncache
    python3 - "$M" "$M2" <<-'END'
		import os, sys
		for number in range(20):
		    first, here, there = f"{sys.argv[1]}/a{number}", f"{sys.argv[1]}/b{number}", f"{sys.argv[2]}/b{number}"
		    with open(first, "wb") as file:
		        file.write(b"x" * 80000)
		    os.stat(first)
		    os.link(f"{sys.argv[2]}/a{number}", there)
		    os.truncate(there, 0)
		    fd = os.open(here, os.O_RDWR)
		    for _ in range(number % 3):  # write-behind holds the next write while these are under way
		        os.pwrite(fd, b"w", 0)
		    os.pwrite(fd, b"y", 4 << 20)
		    assert os.pread(fd, 4096, 8192) == bytes(4096)
		    os.pwrite(fd, b"z", 8 << 20)
		    assert os.lseek(fd, 6 << 20, os.SEEK_DATA) == 8 << 20
		    os.close(fd)
	END
}

@test "a file keeps its size while it gains and loses attributes" {
    lab uncache
    put f 3M
    python3 - "$M2/f" "$(on_brick "$M/f")" <<-'END'
		import os, signal, sys
		changer = os.fork()
		while changer == 0:
		    os.setxattr(sys.argv[2], "user.passing", b"1")
		    os.removexattr(sys.argv[2], "user.passing")
		try:
		    assert {os.stat(sys.argv[1]).st_size for _ in range(1000)} == {3 << 20}
		finally:
		    os.kill(changer, signal.SIGKILL)
	END
}

@test "crashes at seeded steps lose nothing" {
    "$SOURCE_ROOT/scripts/trial" crashes --sample 3 --change write_shared --change rewrite_stripes --change truncate_stripes
}

@test "a brick that dies as it commits an evicted stripe's new copy keeps that copy" {
    "$SOURCE_ROOT/scripts/trial" crashes --change write_one_stripe --blow kill --site 'fsync at tier'
}

@test "stripes move with add-brick and rebalance, and disable --recall leaves them to Gluster's sharding" {
    put dirty 12M
    put stub 12M
    spillway evict "$M/stub"
    lab add device 4
    gluster --mode=script volume add-brick "$SPILLWAY_VOLUME" "$HOSTNAME:/run/lab/brick4/data" force
    spillway enable
    gluster volume rebalance "$SPILLWAY_VOLUME" start force
    eventually eval "gluster volume rebalance $SPILLWAY_VOLUME status | grep -q completed"
    agrees_everywhere dirty
    agrees_everywhere stub

    spillway disable --recall
    lab remount
    cmp "$REF/stub" "$M/stub"
    overwrite stub 11000000 4M
    put stock 7M
    spillway enable --pfs "$SPILLWAY_PFS"
    lab remount
    overwrite stock 6000000 3M
    agrees_everywhere stock
    agrees_everywhere stub
}

@test "an append just after another client's truncation is made once" {
    python3 - "$M" "$M2" <<-'END'
		import os, sys
		for name in range(10):
		    first, second = (os.open(f"{path}/{name}", os.O_RDWR | os.O_CREAT) for path in sys.argv[1:])
		    appender = os.open(f"{sys.argv[1]}/{name}", os.O_WRONLY | os.O_APPEND)
		    os.pwrite(first, b"x", 5 << 20)
		    os.fsync(first)
		    os.ftruncate(second, 0)
		    os.write(appender, b"once\n")
		    os.fsync(appender)
	END
    lab remount
    diff <(cat "$M"/*) <(yes once | head -n 10)
}
