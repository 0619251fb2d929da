# What the suites of the staging service share.

# A group of its own gives each test its own variables.
setup() {
    enter_test_directory
    export SPILLWAY_STAGING_GROUP=$((2000 + BATS_TEST_NUMBER))
    export V=$SPILLWAY_MOUNT/staging/$SPILLWAY_STAGING_GROUP
}

is_healthy() {
    spillway staging status --json | jq -e .healthy >/dev/null
}

teardown() {
    local name
    [[ -n ${BATS_TEST_COMPLETED-} ]] || tail -n 5 /run/lab/log/staged*.log
    lab start redis
    lab start staged
    eventually is_healthy
    for name in $(spillway staging ls --json | jq -r '[.versions[].name] | unique[]'); do
        spillway staging rm "$name" >/dev/null
    done
}

# A program that is not built with the sanitizers needs their library first. Its own leaks are its own.
with_library() {
    if [[ $LAB_VARIANT != sanitize ]]; then "$@"; else
        LD_PRELOAD=$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0:allocator_may_return_null=1 "$@"
    fi
}
