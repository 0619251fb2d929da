# Shared by the suites whose PFS is in the emulated machine. Each has two servers with one brick.
# shellcheck shell=bash
load ../helpers

setup() {
    [[ -n ${LAB_IN_MACHINE-} ]] ||
        skip "this needs an emulated machine, and so $(sed -n 's/^# only with: //p' "$BATS_TEST_FILENAME")"
    enter_test_directory
}

[[ -n ${LAB_IN_MACHINE-} ]] || teardown() { :; }

# checkpoints DIRECTORY [FIO-OPTION...]: 432 MiB, for a buffer of 210.
checkpoints() {
    DIRECTORY=$1 JOBS=4 VERSIONS=6 SIZE=18M fio --output=/dev/null "${@:2}" \
        "$SOURCE_ROOT/tests/integration/checkpoints.fio"
}

oversubscribe() {
    checkpoints "$M" --do_verify=0
    spillway drain
    holds '.total_written_bytes >= 2 * .capacity_bytes and all(.bricks[]; .total_written_bytes > 0)'
    lab remount
    checkpoints "$M2" --verify_only
    checkpoints "$P" --verify_only
    spillway fsck
}
