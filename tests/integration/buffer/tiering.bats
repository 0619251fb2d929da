#!/usr/bin/env bats
# lab: --brick-size 128M --set quiet-time=1d --set demote-above=100%
# Demotion, eviction and recall, driven by commands, and what each state survives.
load ../helpers

@test "a drained file is a plain file on the PFS and stays cached" {
    mkdir -p "$M/a/b" "$REF/a/b"
    put a/b/f 3000001
    is dirty "$M/a/b/f"
    [ ! -e "$P/a/b/f" ]
    [ "$(figure dirty_bytes)" = 3000001 ]
    spillway drain
    is clean "$M/a/b/f"
    cmp "$REF/a/b/f" "$P/a/b/f"
    cmp "$REF/a/b/f" "$(on_brick "$M/a/b/f")"
    [ "$(figure dirty_bytes)" = 0 ]
}

@test "eviction frees the blocks, and a stub that is read stays a stub" {
    local size sizes=(0 1 4096 65535 65536 65537 1048576 9000001)
    for size in "${sizes[@]}"; do put "f$size" "$size"; done
    spillway evict "$M"
    for size in "${sizes[@]}"; do
        [ "$(stat -c %b "$(on_brick "$M/f$size")")" -le 8 ]
        cmp "$REF/f$size" "$M2/f$size"
        is stub "$M/f$size"
    done
}

@test "size, blocks, times, mode, owner and xattrs never change" {
    put f 2000000
    chown 1234:5678 "$M/f"
    chmod 2750 "$M/f"
    setfacl -m u:99:r "$M/f"
    setfattr -n user.colour -v blue "$M/f"
    setfattr -n security.capability -v 0x0100000200200000000000000000000000000000 "$(on_brick "$M/f")"
    touch -d '2001-02-03 04:05:06.789' "$M/f"
    attributes() {
        lab remount
        find "$M" -name f -printf '%s %b\n'
        stat -c '%i %s %b %a %u:%g %h %x %y %z' "$M/f"
        getfattr --absolute-names -d -m - "$M/f" | sort
        getfattr --absolute-names -n security.capability "$(on_brick "$M/f")"
    }
    local command before
    before=$(attributes | grep .)
    for command in drain evict recall; do
        spillway $command "$M/f"
        diff <(echo "$before") <(attributes | grep .)
    done
    is clean "$M/f"
    cmp "$REF/f" "$M/f"
    [ "$(stat -c '%a %u:%g %y' "$P/f")" = "$(stat -c '%a %u:%g %y' "$M/f")" ]
    [ "$(getfattr --only-values -n user.colour "$P/f")" = blue ]
    [ "$(getfacl -cp "$P/f")" = "$(getfacl -cp "$M/f")" ]
}

@test "holes stay holes, and demotion leaves the page cache alone" {
    head -c 4M /dev/urandom >"$REF/data"
    truncate -s 50G "$M/f"
    dd if="$REF/data" of="$M/f" bs=1M seek=20000 conv=notrunc oflag=direct status=none
    spillway drain
    [ "$(fincore -nb -o RES "$P/f")" -eq 0 ]
    [ "$(stat -c %s "$P/f")" = $((50 << 30)) ]
    [ "$(stat -c %b "$P/f")" -le 8300 ]
    spillway evict "$M/f"
    cmp -i 0:20000M -n 4M "$REF/data" "$M2/f"
}

@test "a file is demoted though XFS has reserved blocks past its end" {
    # XFS keeps its preallocation after the close of a file that has been appended to before.
    xfs_io -f -c 'pwrite -q 0 100k' "$M/f"
    xfs_io -c 'pwrite -q 100k 28k' "$M/f"
    xfs_io -c 'truncate 8m' -c 'pwrite -q 8m 8k' -c 'falloc -k 8204k 16k' -c fsync "$M/f"
    spillway evict "$M/f"
    cmp -i 8M:0 "$M/f" <(head -c 8K /dev/zero | tr '\0' '\315')
}

@test "a damaged block gives EIO, and the others still read" {
    put f 4M
    put small 100
    spillway evict "$M"
    flip "$P/f" 3000000
    flip "$P/small" 50
    cmp -n 1M "$REF/f" <(dd if="$M2/f" bs=1M count=1 iflag=direct status=none)
    local name
    for name in f small; do
        run ! dd if="$M2/$name" of=/dev/null
        [[ $output == *"Input/output error"* ]]
    done
    run ! spillway recall "$M/f"
    [[ $output == *"fails its checksum"* ]]
    is stub "$M/f"
}

@test "a copy that was cut short or punched is not read as zeros" {
    put cut 2M
    put punched 2M
    spillway evict "$M"
    local cut
    exec {cut}<"$M2/cut"
    truncate -s 1M "$P/cut"
    fallocate -p -o 512K -l 1M "$P/punched"
    touch -r "$M/punched" "$P/punched"
    run ! cmp - "$REF/cut" <&"$cut"
    [[ $output == *"Input/output error"* ]]
    exec {cut}<&-
    run ! python3 -c 'import os, sys; os.lseek(os.open(sys.argv[1], 0), 600000, os.SEEK_DATA)' "$M2/punched"
    [[ $output == *"Input/output error"* ]]
}

@test "a clean file whose hidden copy was removed is not evicted without one" {
    put f 1M
    spillway drain
    copies "$(gfid_of "$M/f")" | xargs rm
    cp -p "$P/f" "$P/new"
    mv "$P/new" "$P/f"
    spillway evict "$M"
    cmp "$REF/f" "$M2/f"
    cmp "$REF/f" "$P/f"
}

@test "stubs are readable and writable with the daemon and Redis down" {
    put big 12M
    put small 1000
    spillway evict "$M"
    lab kill daemon
    lab kill redis
    diff -r "$REF" "$M2"
    echo more | tee -a "$M/big" "$REF/big" "$M/small" "$REF/small"
    is direct "$M/big"
    is dirty "$M/small"
    lab start daemon
    assert_mirrored
    diff -r "$REF" "$M"
}

@test "without the PFS a stub gives EIO, and nothing lands in the empty mount point" {
    put stub 1000
    spillway evict "$M"
    lab kill pfs
    put new 1000
    run ! cat "$M2/stub"
    [[ $output == *"Input/output error"* ]]
    run -1 spillway drain
    [[ $output == *"not mounted"* ]]
    holds '.healthy == false and (.problems[0] | contains("not mounted"))'
    [ -z "$(ls -A "$SPILLWAY_PFS")" ]
    lab start pfs
    assert_mirrored
    diff -r "$REF" "$M"
}

@test "every state survives a killed brick" {
    put stub 1M
    put direct 12M
    spillway evict "$M"
    put clean 1M
    spillway drain
    put dirty 1M
    echo changed | tee >(dd of="$REF/direct" conv=notrunc) | dd of="$M/direct" conv=notrunc,fsync
    local name
    for name in 0 1; do lab kill brick $name; done
    holds '.healthy == false and .complete == false'
    for name in 0 1; do lab start brick $name; done
    for name in stub direct clean dirty; do is $name "$M/$name"; done
    diff -r "$REF" "$M2"
    assert_mirrored
    diff -r "$REF" "$M"
}

@test "after a killed brick, all that was synced of a direct file is still checked" {
    local overlay
    put f 20M
    spillway evict "$M/f"
    overwrite f 0 20M
    overlay=$(copies "$(gfid_of "$M/f")" | grep -vxF "$(find "$SPILLWAY_PFS/.spillway" -samefile "$P/f")")
    # Not synced, and as if the kill had come between the bytes and their checksum.
    printf x | dd of="$M/f" bs=1M seek=15 conv=notrunc status=none
    printf y | dd of="$REF/f" bs=1M seek=15 conv=notrunc status=none
    is direct "$M/f"
    for brick in 0 1; do lab kill brick $brick; done
    printf y | dd of="$overlay" bs=1M seek=15 conv=notrunc status=none
    for megabyte in 3 10; do flip "$overlay" $((megabyte << 20)); done
    lab start bricks

    read_megabyte() { dd if="$M2/f" bs=1M skip="$1" count=1 iflag=direct status=none; }
    for state in direct stub; do
        is $state "$M/f"
        cmp <(read_megabyte 15) <(tail -c +$(((15 << 20) + 1)) "$REF/f" | head -c 1M)
        for megabyte in 3 10; do
            run -1 read_megabyte $megabyte
            [[ $output == *"Input/output error"* ]]
        done
        spillway drain
    done
    for megabyte in 3 10; do flip "$P/f" $((megabyte << 20)); done
    cmp "$REF/f" "$M2/f"
}

@test "a stub survives a crash that took its handle and left its name" {
    put old 100K
    spillway evict "$M/old"
    lab kill daemon
    mv "$M/old" "$M/f"
    local gfid brick
    gfid=$(gfid_of "$M/f") brick=$(on_brick "$M/f" | sed -n 's|/run/lab/brick\([01]\)/.*|\1|p')
    lab kill brick "$brick"
    rm "/run/lab/brick$brick/data/.glusterfs/${gfid:0:2}/${gfid:2:2}/$gfid"
    lab unmount
    lab restart
    spillway drain
    cmp "$M2/f" "$REF/old"
    cmp "$P/f" "$REF/old"
}

@test "a stub that a crash left emptied is dirty, and the PFS follows" {
    put f 100K
    spillway evict "$M/f"
    local -r stub=$(on_brick "$M/f")
    lab kill brick 0
    lab kill brick 1
    truncate -s 0 "$stub"
    lab unmount
    lab restart
    spillway drain
    [[ -f $P/f && ! -s $P/f ]]
    spillway fsck
}

@test "clients cannot see, set or remove the record" {
    put f 1000
    spillway evict "$M/f"
    run getfattr -d -m - "$M2/f"
    [[ $output != *spillway* ]]
    run ! getfattr -n trusted.spillway.tier "$M2/f"
    run ! setfattr -n trusted.spillway.tier -v 0x01 "$M/f"
    run ! setfattr -x trusted.spillway.tier "$M/f"
    run ! mkdir "$SPILLWAY_MOUNT/.spillway"
    run ! mv "$M/f" "$SPILLWAY_MOUNT/.spillway"
    cmp "$REF/f" "$M2/f"
}

@test "a record of an unknown version gives EIO, and the file can still be removed" {
    put f 1000
    spillway evict "$M/f"
    setfattr -n trusted.spillway.tier -v 0x7f "$(on_brick "$M/f")"
    local brick
    for brick in 0 1; do lab kill brick $brick; done
    for brick in 0 1; do lab start brick $brick; done
    run ! cat "$M2/f"
    [[ $output == *"Input/output error"* ]]
    eventually holds '.unreadable_files == 1 and .healthy == false'
    rm "$M/f" "$P/f"
    holds .healthy
}

@test "a create that finds another client's stub truncates it properly" {
    mount_unaware_of f
    put f 1M
    spillway evict "$M/f"
    echo short >"$M3/f"
    umount /run/third
    truncate -s 100 "$M2/f"
    cmp "$M2/f" <(echo short && head -c 94 /dev/zero)
}

@test "Redis holds locations, the cold list and counters, and gets them back after a flush" {
    put cold 1M
    put gone 1M
    spillway drain
    spillway evict "$M/gone"
    each_key() { redis-cli --scan --pattern "spillway:1:brick:*:$1" | xargs -I{} redis-cli "$2" {} "${@:3}"; }
    published() {
        each_key files hget "$(gfid_of "$M/gone")" | grep -q '^stub 1048576 ' &&
            [[ $(each_key cold zrange 0 -1) == "$(gfid_of "$M/cold")" ]]
    }
    counted() { each_key 'period:*' hget demoted_bytes | grep -q '^[1-9]'; }
    eventually published
    eventually counted
    redis-cli flushall
    eventually published
    lab kill redis
    put more 1M
    rm "$M/more"
    holds '.healthy == false and (.problems[0] | contains("Redis"))'
    lab start redis
    eventually published
}

@test "freed space is trimmed" {
    local image before
    put f 60M
    sync "$M/f"
    image=$(on_brick "$M/f" | cut -d/ -f4)
    image=$(echo /run/lab/images/*."$image")
    before=$(stat -c %b "$image")
    spillway evict "$M/f"
    shrunk() { (($(stat -c %b "$image") < before - 50 * 2048)); }
    eventually shrunk
}
