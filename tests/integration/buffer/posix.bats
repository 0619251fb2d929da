#!/usr/bin/env bats
# lab: --bricks 1 --brick-size 320M --set quiet-time=1d --set demote-above=100%
# Every operation on a file in every state, against a plain directory.
load ../helpers

operations() {
    python3 "$BATS_TEST_DIRNAME/../operations.py" "$1"
}

@test "operations on dirty files" { operations dirty; }
@test "operations on clean files" { operations clean; }
@test "operations on small stubs" { operations small-stub; }
@test "operations on large stubs" {
    is_slow
    operations large-stub
}
@test "operations on direct files" { operations direct; }
@test "operations on spilled files, in a full buffer" { operations spilled; }
