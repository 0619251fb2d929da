#!/usr/bin/env bats
# lab: --replicas 2 --pfs-replicas 2 --brick-size 128M --pfs-size 512M --set quiet-time=1d --set demote-above=100%
# A PFS of the servers' own disks: a replicated Gluster volume. Brick N and disk N stand for one server.
load ../helpers

pfs_set() {
    gluster --mode=script volume set pfs "$@" >/dev/null
}

@test "a PFS that squashes root is named, and nothing is lost to it" {
    put stub 1M
    spillway evict "$M/stub"
    pfs_set server.root-squash on
    put new 1M
    squashed() { [[ $(spillway status) == *'root squashing off'* ]]; }
    run -1 spillway drain
    eventually squashed
    cmp "$REF/new" "$M2/new"
    run -1 spillway doctor
    pfs_set server.root-squash off
    eventually spillway drain
    diff -r "$REF" "$M2"
    diff -r "$REF" "$P"
}

@test "a PFS without replicas, on the same servers, is refused" {
    gluster --mode=script volume create single "$HOSTNAME:/run/lab/disk0/single" force
    gluster --mode=script volume create second "$HOSTNAME:/run/lab/brick0/second" force
    gluster --mode=script volume start single
    mkdir "$REF/single"
    glusterfs --volfile-server "$HOSTNAME" --volfile-id single "$REF/single" 3>&-
    run -1 spillway enable second --pfs "$REF/single"
    umount "$REF/single"
    [[ $output == *'make that volume replicated'* ]]
}

@test "a demoted checkpoint goes to its replication group, and outlives its server" {
    local disk
    put f 9M
    spillway evict "$M/f"
    for disk in 0 1; do cmp "$REF/f" "/run/lab/disk$disk/data/root/${M##*/}/f"; done
    overwrite f 100000 5000
    spillway drain
    spillway fsck --deep

    kill -KILL "$(cat /run/gluster/vols/pfs/*-disk0-data.pid)"
    lab wipe brick 0
    lab remount
    cmp "$REF/f" "$M/f"
    cmp "$REF/f" "$P/f"
    lab start brick 0
}
