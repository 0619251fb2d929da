#!/usr/bin/env bats
# lab: --remote-clients --brick-size 96M --set quiet-time=200ms
# The preload library on a host that has no brick.
load ../helpers
load preload

@test "large writes and reads bypass the mount, by the network" {
    head -c 9000001 /dev/urandom >"$REF/a"
    bypasses_mount dd if="$REF/a" of="$M/a" bs=3000K status=none
    lab remount
    bypasses_mount dd if="$M/a" of="$REF/b" bs=4M status=none
    cmp "$REF/a" "$REF/b"
    (($(awk '$1 == "servers:" { print $2 }' /proc/net/dev) > 9000001))
}

@test "a seeded program gets the same bytes, offsets and errors as without the library" {
    agrees 4
    ((SHARE < 95))
}

@test "writers that share an output, overlap, are followed or are threads lose and tear nothing" {
    preloaded /usr/bin/python3 "$BATS_TEST_DIRNAME/concurrent_writers.py" "$M"
}

@test "a write whose buffer ends in unmapped memory is as short as without the library" {
    agrees_on_bad_addresses
}
