#!/usr/bin/env bats
# lab: --features burst,resilience,layout --tripwire --brick-size 200M --set quiet-time=1d --set demote-above=100%
# Every translator that a replicated volume can have: the short trials, and Gluster's own operations.
load ../resilience/coded

brick() {
    echo "$HOSTNAME:/run/lab/brick$1/data"
}

volume() {
    gluster --mode=script volume "$1" "$SPILLWAY_VOLUME" "${@:2}"
}

is_complete() {
    [[ $(volume "$@" status) == *' completed '* ]]
}

# Checks that every file survived a change of bricks, then makes stubs and shards for the next one.
check_and_move_again() {
    spillway enable >/dev/null
    eventually healed
    eventually holds '.resilience | .degraded_chunks == 0 and .misplaced_chunks == 0'
    lab remount
    diff -r "$REF" "$M2"
    spillway evict "$M"/stub*
    encode "$M"/coded*
    spillway fsck --repair
}

@test "crashes at seeded steps lose nothing" {
    "$SOURCE_ROOT/scripts/trial" crashes --sample 2 --change encode --change arrange
}

@test "random operations from two mounts do what they do to a plain directory" {
    "$SOURCE_ROOT/scripts/trial" model --operations 1
}

@test "a create that finds another client's coded file leaves none of its bytes" {
    mount_unaware_of f
    put f 1M
    encode "$M/f"
    : >"$M3/f"
    truncate -s 1M "$M3/f"
    umount /run/third
    cmp -n 1M "$M2/f" /dev/zero
}

@test "a failing list of operations is shrunk to those that matter" {
    PYTHONPATH=$SOURCE_ROOT:$SOURCE_ROOT/tests /usr/bin/python3 -B -c '
from stress.model import shrink
assert shrink(list(range(100)), lambda steps: {17, 80} <= set(steps), 600) == [17, 80]'
}

@test "add-brick, rebalance, replace-brick and remove-brick keep stubs and shards whole" {
    is_slow
    local i
    for i in {1..8}; do
        put "stub$i" $((i * 70000))
        put "coded$i" $((i * 200000))
    done
    set_up --repair eager
    spillway evict "$M"/stub*
    encode "$M"/coded*
    for i in 4 5 6; do lab add device $i; done

    volume add-brick "$(brick 4)" "$(brick 5)" force
    volume rebalance start force
    eventually is_complete rebalance
    check_and_move_again

    volume replace-brick "$(brick 2)" "$(brick 6)" commit force
    check_and_move_again

    volume remove-brick "$(brick 0)" "$(brick 1)" start
    eventually is_complete remove-brick "$(brick 0)" "$(brick 1)"
    eventually holds .healthy
    volume remove-brick "$(brick 0)" "$(brick 1)" commit
    check_and_move_again
    spillway drain
    diff -r "$REF" "$P"
    rm -r "$M"
    spillway drain
    [[ ! -e $P && -z $(copies) ]]
}
