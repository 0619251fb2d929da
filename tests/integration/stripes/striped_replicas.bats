#!/usr/bin/env bats
# lab: --striped --stripe-size 1M --bricks 4 --replicas 2 --tripwire --set quiet-time=1d --set demote-above=100%
# Striped and plain files on two replicas, which share their copy on the PFS.
load stripes

all_are_healed() {
    gluster volume heal "$SPILLWAY_VOLUME" >/dev/null
    [[ $(gluster volume heal "$SPILLWAY_VOLUME" info | grep -c 'entries: 0') == 4 ]]
}

each_replica_has() {
    cmp "$REF/$1" "$(lab replica 0)/${M##*/}/$1" && cmp "$REF/$1" "$(lab replica 1)/${M##*/}/$1"
}

@test "the PFS gets the data once, and either replica reads it there" {
    write_records shared 700
    put plain 1K
    head -c 32M /dev/urandom | tee -a "$REF/plain" >>"$M/plain"
    local -r before=$(pfs_bytes_written)
    spillway evict "$M/shared" "$M/plain"
    (($(pfs_bytes_written) - before < 70 << 20))
    each_replica_has shared
    each_replica_has plain
    agrees_everywhere shared
    spillway fsck --deep
}

@test "a replica that has missed a truncation and writes never shows on the PFS, and is healed" {
    put f 12M
    spillway evict "$M/f"
    volume_set cluster.self-heal-daemon off
    lab kill brick 1
    lab kill brick 3
    both truncate -s 3500000 f
    overwrite f 9000000 5M
    lab start bricks
    spillway drain
    cmp "$REF/f" "$P/f"
    volume_set cluster.self-heal-daemon on
    eventually all_are_healed
    each_replica_has f
    spillway evict "$M/f"
    agrees_everywhere f
    spillway fsck --deep
}

@test "the preload library writes each stripe to both replicas" {
    head -c 32M /dev/urandom >"$REF/f"
    MOST=6 bypasses_mount dd if="$REF/f" of="$M/f" bs=1M status=none
    each_replica_has f
    eventually all_are_healed
}

@test "random operations from several clients do what they do to a plain directory" {
    configure quiet-time=200ms
    "$SOURCE_ROOT/scripts/trial" model --operations 1 --episode 300
}
