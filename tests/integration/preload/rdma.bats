#!/usr/bin/env bats
# The bulk channel on an RDMA device, which only the emulated machine has.
load ../skips

@test "a large file is written and read by RDMA, with no setting" {
    needs_site_tools 'qemu and a kernel for it'
    "$BATS_TEST_DIRNAME/../../../scripts/rdma-lab" --bricks 1 -- bash -x "$BATS_TEST_DIRNAME/rdma.bash"
}
