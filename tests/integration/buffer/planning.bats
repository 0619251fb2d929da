#!/usr/bin/env bats
# The commands that need no volume.
bats_require_minimum_version 1.5.0
load ../jq

setup() {
    cd "$BATS_TEST_DIRNAME/../../.." || return
    PATH=$PWD/build/sanitize:$PATH
    PAPER=(--capacity 3200G --write-max 3.56GB/s --write-min 3g --demote-max 1.6GiB --demote-min 0.08G --period 3800)
}

@test "plan sizes a system that does not exist yet" {
    run -0 spillway plan "${PAPER[@]}" --load 3840G
    [[ $output == *'from empty'*214%*'every period'*174%*'Pattern 2'*'can be sustained'* ]]
    spillway plan "${PAPER[@]}" --load 6400G --json | jq -e '.pattern == 3 and .threshold_bytes == 0 and .sustainable == false'
    run -2 spillway plan "${PAPER[@]}" --write-min 4G
    run -2 spillway plan "${PAPER[@]}" --load lots
}

@test "simulate runs each value of a list, and says that its figures are simulated" {
    spillway simulate scenarios/burst.scenario | grep -q '^Simulated'
    spillway simulate --json scenarios/burst.scenario | jq -e '.simulated and (.runs | length == 12) and
        (.runs[0] | .settings == {"load": "190%", "demotion-policy": "maxeff"} and .stalled_checkpoints == 0)'
    run -1 spillway simulate scenarios/missing
    run -1 spillway simulate README.md
    [[ $output == *README.md:* ]]
}

@test "every scenario is valid, and a file saved on Windows gives the same result" {
    local file small=$BATS_TEST_TMPDIR/small
    for file in scenarios/*; do
        sed -E '/^(periods|warm-up|repeats) =/d; s/^(servers|jobs) = (.*)00$/\1 = \2/' "$file" >"$small"
        grep -q '^study = queue' "$small" || printf 'periods = 1\nwarm-up = 0\n' >>"$small"
        { printf '\xef\xbb\xbf' && sed 's/$/\r/; s/^capacity/  CAPACITY/' "$small"; } >"$small.dos"
        spillway simulate "$small" >"$small.out"
        spillway simulate "$small.dos" | cmp - "$small.out"
    done
}

@test "the queue study reads a trace beside its scenario" {
    cd "$BATS_TEST_TMPDIR"
    mkdir study
    printf '%s -1 100 1024 -1 -1 -1 100 -1 1 1 1 1 1 1 -1 -1\n' '1 0' '2 40' >study/jobs.swf
    printf 'study = queue\ntrace = jobs.swf\non-failure = ignore\n' >study/scenario
    [[ $(spillway simulate --json study/scenario | jq -c '[.simulated, .runs[0].all.wait_seconds]') == '[true,30]' ]]
    rm study/jobs.swf
    run -1 spillway simulate study/scenario
    [[ $output == *jobs.swf*'No such file'* ]]
}
