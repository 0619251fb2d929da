#!/usr/bin/env bats
# lab: --features none --servers 2 --replicas 2 --brick-size 128M --set quiet-time=100ms
# The bricks of a replicated volume restart in turn.
load ../helpers
load restart

@test "while a brick is down, nothing is changed" {
    local -r before=$(gluster volume info)
    lab kill brick 1
    run -1 spillway enable --pfs "$SPILLWAY_PFS"
    [[ $output == *"nothing was changed"*"brick1/data is down"* ]]
    [[ $(gluster volume info) == "$before" && -z $(ls -A "$SPILLWAY_PFS") ]]
    lab start bricks
}

@test "a job goes on through enable, and nothing is imported until all bricks can take part" {
    local replica
    mkdir "$P" && head -c 100K /dev/urandom | tee "$REF/foreign" >"$P/foreign"
    start_job
    # A stock brick would take an import for an empty file.
    until cmp -s "$REF/foreign" "$M2/foreign" || [[ -e $REF/stop ]]; do :; done 3>&- &
    restarts_all spillway enable --pfs "$SPILLWAY_PFS"
    # The job's lock is gone, which must not keep its descriptor from moving to a new graph.
    local -r graph=$(readlink "$SPILLWAY_MOUNT/.meta/graphs/active")
    volume_set performance.quick-read off
    has_switched() { [[ $(readlink "$SPILLWAY_MOUNT/.meta/graphs/active") != "$graph" ]]; }
    eventually has_switched
    finish_job
    spillway drain
    diff -r "$REF/job" "$P/job"
    for replica in 0 1; do cmp "$REF/foreign" "$(lab replica $replica)/${M##*/}/foreign"; done
}

@test "a job goes on through disable" {
    start_job
    restarts_all spillway disable --recall
    finish_job
    healed
    diff -r /run/lab/brick{0,1}/data/"${M##*/}"
}
