# Shared by the tests that restart bricks under a job.
# shellcheck shell=bash

# Its errors end it, so each later round shows that none has come.
start_job() {
    touch "$REF/rounds"
    python3 "$BATS_TEST_DIRNAME/steady_job.py" "$M" "$REF" 3>&- &
    JOB=$!
    await_round
}

# has_gone_past ROUND
has_gone_past() {
    (($(stat -c %s "$REF/rounds") > $1)) || ! kill -0 "$JOB"
}

await_round() {
    eventually has_gone_past $(($(stat -c %s "$REF/rounds") + 1))
    kill -0 "$JOB"
}

finish_job() {
    touch "$REF/stop"
    wait "$JOB"
    diff -r "$REF/job" "$M2/job"
}

brick_pids() {
    cat {,/run/lab/server*-root}/run/gluster/vols/burst/*-data.pid 2>/dev/null | sort
}

# restarts_all COMMAND...: with no warning, and the job goes on.
restarts_all() {
    local -r before=$(brick_pids)
    run -0 "$@"
    # shellcheck disable=SC2154
    [[ $output != *warning* ]]
    (($(comm -13 <(echo "$before") <(brick_pids) | wc -l) == LAB_BRICKS))
    await_round
}

gluster_options() {
    gluster volume info burst | sed '1,/^Options/d; /^user\.\(spillway\|xlator\.[a-z]*\)\./d' | sort
}
