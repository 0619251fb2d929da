# Shared by upgrade.bats and by the script that makes its fixture, which runs in the release's lab.
# shellcheck shell=bash

# shellcheck disable=SC2034
DEVICES=(brick0 brick1 brick2 brick3 pfs-device)

image_of() {
    echo "/run/lab/images/$LAB_ID.$1"
}

# A brick that has been told to stop may take a moment to let go.
unmount_device() {
    local -r deadline=$((SECONDS + 60))
    until umount "/run/lab/$1" 2>/dev/null; do
        ((SECONDS < deadline)) || return 1
        sleep 0.1
    done
}

# seeded_bytes SEED LENGTH: they compress to almost nothing. Their period is a prime, so that a page,
# block or chunk in the wrong place differs.
seeded_bytes() {
    head -c "$2" < <(yes "$(printf '%-1020s' "$(cksum <<<"$1")")")
}

# list_tree DIRECTORY: every name with its type, mode and owner; and the size, links and time of files.
list_tree() {
    (cd "$1" && find . \( -type f -printf '%p %m %U:%G %s %n %T@\0' \) -o -printf '%p %y %m %U:%G %l\0' |
        LC_ALL=C sort -z | tr '\n\0' '?\n')
}

# list_states DIRECTORY: the state that each file's brick reports.
list_states() {
    (cd "$1" && find . -type f -print0 | LC_ALL=C sort -z |
        xargs -0 getfattr -n glusterfs.spillway.state | paste - - -)
}

# read_column PATH PLAIN-COPY: reads 128 blocks of 8 KiB, and compares them.
read_column() {
    python3 "${BASH_SOURCE[0]%/*}/../layout/layouts.py" read "$1" "$2" 4096 8192 128 65536
}

# send_hint PATH KIND NANOSECONDS: as the MPI-IO interposer would, for 64 blocks of 4 KiB.
send_hint() {
    getfattr --absolute-names --only-values -n "glusterfs.spillway.mpi.1 $2 0 $3 0+4096 64x65536" "$1"
}
