#!/usr/bin/env bats
# lab: --features none --brick-size 128M --set quiet-time=100ms
# The clients of a distributed volume wait while its bricks restart.
load ../helpers
load restart

@test "a job goes on through enable and disable, which gives the options back" {
    local before
    volume_set storage.reserve 2
    volume_set performance.lazy-open on
    volume_set user.note 'two words'
    before=$(gluster_options)
    start_job
    restarts_all spillway enable --pfs "$SPILLWAY_PFS" --profile checkpoint
    put evicted 1M
    spillway evict "$M/evicted"
    cmp "$REF/evicted" "$P/evicted"
    volume_set performance.write-behind-window-size 2MB

    restarts_all spillway disable --recall
    finish_job
    cmp "$REF/evicted" "$(on_brick "$M/evicted")"
    diff <(gluster_options) <(sort <<<"$before"$'\nperformance.write-behind-window-size: 2MB')
}

@test "restart refuses one server of it, and mends what a killed command has left" {
    run -1 spillway restart --server "$(hostname)"
    [[ $output == *"cannot do without a server"* ]]
    volume_set user.spillway.restart held
    volume_set user.spillway.restart held
    gluster --mode=script volume stop burst
    run ! gluster volume start burst
    spillway restart
    put f 1M
    cmp "$REF/f" "$M2/f"
}
