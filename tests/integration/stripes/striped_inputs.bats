#!/usr/bin/env bats
# lab: --features burst,recovery --striped --bricks 4 --set recovery-retry-time=1s --set quiet-time=1d --set demote-above=100%
# Job input on a striped burst buffer.
load ../recovery/inputs

@test "lost stripes come from the PFS's copy, also when the first is among them" {
    local brick
    stage f 24M
    spillway drain
    mv "$S/f" "$REF/f"
    for brick in "$(busiest_other f)" "$(brick_of f)"; do
        lab remount
        lab kill brick "$brick"
        cmp "$REF/f" "$M2/f"
        lab start brick "$brick"
        eventually no_substitutes
    done
    (($(fetched) == 0))
}

@test "without a copy, or with a wrong one, they come from the source, in the order of reading" {
    local brick last
    use_tape
    stage f 24M tape://lab/f
    brick=$(busiest_other f)
    last=$(stripes_on "$brick" f | tail -n 1)
    close_tape
    lab remount
    lab kill brick "$brick"
    let_pass f "$last"
    read_segment f "$last"
    open_tape
    intact f
    (($(fetched) > 0))
    lab start brick "$brick"
    eventually no_substitutes

    spillway drain
    brick=$(brick_of f)
    flip "$P/f" 5
    lab remount
    lab kill brick "$brick"
    intact f
}

@test "an emptied brick gets its stripes back, and they are drained and evicted as before" {
    local brick
    stage f 24M
    spillway evict "$M/f"
    for brick in "$(busiest_other f)" "$(brick_of f)"; do
        lab wipe brick "$brick"
        lab start brick "$brick"
        lab remount
        intact f
        eventually is_restored
        spillway fsck --repair
        spillway evict "$M/f"
        lab remount
        intact f
        cmp "$S/f" "$P/f"
    done
    (($(fetched) == 0))
    [[ $(ls "$P") == f ]]
}
