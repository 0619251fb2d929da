#!/usr/bin/env bats
# lab: --features staging --set staging-memory=32M --set staging-piece-size=1M
# Two staging nodes under crashes, overwrites, lost events, and forged entries in Redis.
load ../helpers
load staging

check() {
    with_library /usr/bin/python3 -B "$BATS_TEST_DIRNAME/staging_faults.py" "$1"
}

@test "a reserved array never shows or changes another put" { check reserved_arrays; }
@test "a box passes from memory to memory, once, and reaches the volume later" { check direct_transfer; }

@test "a node that cannot be reached sends its pieces through the volume" {
    { cat "$SPILLWAY_CONFIG" && echo "staging-socket = $REF/socket"; } >"$REF/hidden.conf"
    # shellcheck disable=SC2016
    SPILLWAY_CONFIG=$REF/hidden.conf unshare --uts sh -c 'hostname hidden.invalid && exec spillway-staged "$0"' "$SPILLWAY_MOUNT" 3>&- &
    local -r hidden=$!
    /usr/bin/python3 -c 'import numpy, sys; numpy.save(sys.argv[1], numpy.arange(1000))' "$REF/a.npy"
    SPILLWAY_STAGING_SOCKET=$REF/socket eventually spillway staging put a 1 "$REF/a.npy"
    spillway staging get a 1 "$REF/b.npy" --wait 60s
    kill $hidden
    wait $hidden
    cmp -i 128 "$REF"/{a,b}.npy
    grep 'cannot reach spillway-staged at hidden.invalid' /run/lab/log/staged.log
}

@test "a view outlives its handle, and either side of a fork" { check forked_views; }
@test "an overwritten file is freed once what replaces it is durable" { check overwritten_files; }
@test "the later put counts, also on the node of the earlier one" { check later_put_counts; }
@test "retention keeps a version until the next is whole, and the last durable one" { check last_copies; }
@test "nothing written to Redis deletes an array or changes its owner" { check forgeries; }
@test "a node that has missed events catches up" { check missed_events; }
@test "a subscription skips no version while Redis is down" { check subscription_in_outage; }
@test "a killed durable put is not seen, and files of the first format are" { check killed_put; }
