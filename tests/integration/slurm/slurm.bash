# Shared by the suites that submit jobs. Each test works in OUT, and has IN for its inputs.
# shellcheck shell=bash
load ../helpers

setup() {
    IN=$SPILLWAY_SOURCE/t$BATS_TEST_NUMBER OUT=/run/lab/alice/t$BATS_TEST_NUMBER
    install -d -o alice "$IN" "$OUT"
    cd "$OUT" || exit
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED-} ]] || tail -n 8 /run/lab/log/slurmctld.log "$OUT"/*.out
    [[ ! -e /run/lab/pfs-device.pid ]] || kill -CONT "$(</run/lab/pfs-device.pid)"
    scancel --user alice
}

as_alice() {
    runuser -u alice -- "$@"
}

# follow ID: sets ID, and DIR and ON_PFS to the job's directory.
follow() {
    export ID=$1 DIR=$SPILLWAY_MOUNT/slurm/alice/job.$1 ON_PFS=$SPILLWAY_PFS/slurm/alice/job.$1
}

# submit [OPTION...] <SCRIPT
submit() {
    local id
    { echo '#!/bin/bash -e' && cat; } >job.sh
    id=$(as_alice sbatch --parsable "$@" job.sh) || return
    follow "$id"
}

shows() {
    [[ $(as_alice scontrol show job "$ID") == *$1* ]]
}

has_freed_pool() {
    [[ $(scontrol show burst) != *"JobID=$ID "* ]]
}

is_over() {
    [[ $(squeue --noheader --states=all --jobs "$ID" --format=%T) == "${1-COMPLETED}" ]] && has_freed_pool
}

is_released() {
    [[ -z $(on_brick "$1") ]]
}
