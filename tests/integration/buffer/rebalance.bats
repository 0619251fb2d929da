#!/usr/bin/env bats
# lab: --brick-size 128M --set quiet-time=1d --set demote-above=100%
# Rebalance moves stubs' real bytes between bricks. Snapshots, which would not, are refused.
load ../helpers
load ../snapshots

@test "a snapshot is refused, and a copy of a brick does not start" {
    barrier_is_refused
    clone_is_refused tier
    enable_refuses_snapshots
}

@test "add-brick, rebalance and remove-brick carry stubs' real bytes to the other bricks" {
    local i brick=$HOSTNAME:/run/lab/brick2/data
    for i in {1..20}; do put "f$i" $((i * 30001)); done
    truncate -s 9M "$M"/f1? "$REF"/f1?
    spillway evict "$M"
    lab add device 2
    gluster --mode=script volume add-brick "$SPILLWAY_VOLUME" "$brick" force
    gluster --mode=script volume rebalance "$SPILLWAY_VOLUME" start force
    balanced() { gluster volume rebalance "$SPILLWAY_VOLUME" status | grep -q completed; }
    eventually balanced
    spillway doctor
    spillway evict "$M"
    [ -n "$(find /run/lab/brick2/data/"${M##*/}" -type f -size +0)" ]
    gluster --mode=script volume remove-brick "$SPILLWAY_VOLUME" "$brick" start
    moved() { gluster volume remove-brick "$SPILLWAY_VOLUME" "$brick" status | grep -q completed; }
    eventually moved
    diff -r "$REF" "$P"
    gluster --mode=script volume remove-brick "$SPILLWAY_VOLUME" "$brick" commit
    eventually spillway doctor
    eventually diff -r "$REF" "$M2"

    spillway evict "$M"
    spillway fsck --repair
    rm "$M"/f? "$REF"/f?
    assert_mirrored
    diff -r "$REF" "$M"
}
