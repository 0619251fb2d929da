#!/usr/bin/env bats
# lab: --bricks 1
# The preload library under the I/O libraries that applications use.
load ../helpers
load preload

PROGRAMS=$BATS_TEST_DIRNAME/programs

# gains PERCENT PROGRAM...: it writes the same file as on a local disk, and reads it back. At most so
# much of that goes through the mount. LAUNCHER starts it.
gains() {
    local -r before=$(through_mount)
    "${LAUNCHER[@]}" "${PRELOADED[@]}" "${@:2}" "$M/file"
    local -r share=$((50 * ($(through_mount) - before) / $(stat -c %s "$M/file")))
    echo "$share% went through the mount"
    "${LAUNCHER[@]}" "${@:2}" "$REF/file"
    cmp "$REF/file" "$M2/file"
    ((share <= $1))
}

@test "C++ streams" {
    g++ -std=c++17 -Wall -Wextra -Werror -o "$REF/program" "$PROGRAMS/streams.cpp"
    gains 25 "$REF/program"
}

@test "Fortran's unformatted records" {
    gfortran -o "$REF/program" "$PROGRAMS/units.f90"
    gains 25 "$REF/program"
}

@test "HDF5" {
    gains 25 /usr/bin/python3 "$PROGRAMS/datasets.py"
}

@test "MPI-IO under MPICH" {
    mpicc.mpich -std=c11 -Wall -Wextra -Werror -o "$REF/program" "$PROGRAMS/ranks.c"
    LAUNCHER=(mpiexec.mpich -n 2)
    gains 25 "$REF/program"
}

@test "MPI-IO under Open MPI" {
    mpicc.openmpi -std=c11 -Wall -Wextra -Werror -o "$REF/program" "$PROGRAMS/ranks.c"
    LAUNCHER=(mpiexec.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo --mca btl 'self,vader' -n 2)
    gains 25 "$REF/program"
}
