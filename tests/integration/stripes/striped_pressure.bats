#!/usr/bin/env bats
# lab: --striped --stripe-size 1M --bricks 4 --brick-size 64M --pfs-size 2G --set quiet-time=200ms
# A striped file that is larger than the buffer.
load stripes

@test "parallel HDF5 writes one file of twice the buffer" {
    local -r mib=$((($(figure capacity_bytes) >> 22) * 8 + 8))
    read -ra flags < <(pkg-config --cflags --libs hdf5-mpich)
    mpicc.mpich -std=c11 -Wall -Wextra -Werror -o "$REF/write" "$BATS_TEST_DIRNAME/parallel_hdf5.c" "${flags[@]}"
    mpiexec.mpich -n 1 "$REF/write" "$REF/f.h5" $mib
    mpiexec.mpich -n 2 "$REF/write" "$M/f.h5" $mib : -n 2 "$REF/write" "$M2/f.h5" $mib
    lab remount
    h5diff "$REF/f.h5" "$M/f.h5"
    spillway drain
    h5diff "$REF/f.h5" "$P/f.h5"
    spillway fsck
}
