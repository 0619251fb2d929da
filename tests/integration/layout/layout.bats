#!/usr/bin/env bats
# lab: --features burst,layout --brick-size 160M --set quiet-time=1d --set demote-above=100%
# Partial replicas, on a burst buffer. Uncalibrated bricks count as disks, so replicas are advised.
load ../helpers

setup_file() {
    set_up --layout-mode manual
}

set_up() {
    spillway enable "$@" >/dev/null
}

# column NAME [OFFSET [DIRECTORY]]: reads 128 blocks of 8 KiB, and compares them.
column() {
    python3 "$BATS_TEST_DIRNAME/layouts.py" read "${3-$M2}/$1" "$REF/$1" "${2-4096}" 8192 128 65536
}

# shows NAME JQ-CONDITION
shows() {
    spillway layout show --json "$M/$1" | jq -e "$2" >/dev/null
}

build() {
    spillway layout build "$@" >/dev/null
}

# with_replica NAME
with_replica() {
    put "$1" 8M
    column "$1"
    build "$M/$1"
    shows "$1" '.replica_count == 1'
}

served_bytes() {
    statedumps | awk -F = '$1 == "served_bytes" { sum += $2 } END { print sum }'
}

# is_served COMMAND...
is_served() {
    local -r before=$(served_bytes)
    "$@"
    (($(served_bytes) > before))
}

# without_expiry COMMAND...: in memory a replica may measure no faster, and would be dropped.
without_expiry() {
    local builders
    mapfile -t builders < <(pgrep -x spillway-layout)
    kill -STOP "${builders[@]}"
    run "$@"
    kill -CONT "${builders[@]}"
    echo "$output"
    ((status == 0))
}

stored() {
    find /run/lab/brick*/data/{.glusterfs/spillway/layouts,.spillway-layout} -type f 2>/dev/null || true
}

nothing_is_stored() {
    [[ -z $(stored) ]]
}

restart_bricks() {
    lab kill brick 0
    lab kill brick 1
    "$@"
    lab start bricks
}

# send_hint PATH KIND NANOSECONDS: as the interposer would send it.
send_hint() {
    getfattr --absolute-names --only-values -n "glusterfs.spillway.mpi.1 $2 0 $3 0+4096 64x65536" "$1"
}

@test "a column is found, replicated inside the cgroup, and then read from its replica" {
    local pid
    put f 8M
    dd if="$M2/f" of=/dev/null bs=1M status=none
    shows f '.readings | length > 0 and all(.verdict == "no gain")'
    column f
    shows f '.readings[0] | .patterns == ["4096+8192 128x65536"] and .verdict == "advised"'
    spillway layout advise "$M/f" | grep 'predicted gain'
    nothing_is_stored

    build "$M/f"
    (($(stat -c %s "$(stored)") == 4096 + 128 * 8192))
    is_served column f
    eventually holds '.layout.served_bytes > 0'
    spillway layout show "$M/f" | grep '|.*o'
    spillway layout build "$M/f" | grep ': 0 replicas built'
    column f 2048
    cmp "$M2/f" "$REF/f"
    for pid in $(pgrep -x spillway-layout); do grep -q "$LAB_ID" "/proc/$pid/cgroup"; done
    spillway layout drop "$M/f"
    nothing_is_stored
}

@test "no read is stale, whatever two mounts do to the file" {
    python3 "$BATS_TEST_DIRNAME/layouts.py" mix "${LAYOUT_SEED-1}" "${LAYOUT_STEPS-12}"
    rm "$M/f"
    nothing_is_stored
}

@test "a create that finds another client's file drops its replicas" {
    mount_unaware_of f
    with_replica f
    : >"$M3/f"
    umount /run/third
    [[ $(stat -c %s "$(on_brick "$M/f")") == 0 ]]
    nothing_is_stored
}

@test "an unfinished replica that a killed builder left is removed" {
    local unfinished=/run/lab/brick0/data/.glusterfs/spillway/layouts/left.new
    lab kill daemon
    touch "$unfinished"
    lab start daemon
    [ ! -e "$unfinished" ]
}

@test "replicas outlive a crash, unless their file was changed or they are damaged" {
    local name
    for name in kept changed damaged short; do with_replica $name; done
    printf new | tee >(dd of="$REF/changed" bs=1 seek=70000 conv=notrunc status=none) |
        dd of="$M/changed" bs=1 seek=70000 conv=notrunc,fsync status=none
    truncate -s 50000 "$(stored | grep "$(gfid_of "$M/short")")"
    restart_bricks flip "$(stored | grep "$(gfid_of "$M/damaged")")" 104
    shows damaged '.replica_count == 0'
    for name in changed damaged short; do column $name; done
    eventually shows short '.replica_count == 0'
    is_served column kept
}

@test "an evicted file's replica stays on the SSD, and one can be built from the PFS" {
    with_replica f
    put g 8M
    spillway evict "$M/f" "$M/g"
    column g
    build "$M/g"
    lab kill pfs
    is_served column f
    is_served column g
    is stub "$M/f" "$M/g"
}

@test "replicas are dropped before a file is evicted" {
    local name filler
    name=$(name_on 0 "$M" f) filler=$(name_on 0 "$M" filler)
    with_replica "${name##*/}"
    spillway drain
    until nothing_is_stored; do
        is clean "$name"
        dd if=/dev/zero of="$filler" bs=1M count=2 oflag=append conv=notrunc,fsync status=none
    done
}

@test "the budget holds, unused replicas go, and the automatic mode needs no command" {
    local offset
    set_up --layout-budget ' 2.5 MiB'
    put f 8M
    for offset in 0 16384 32768; do column f $offset; done
    run -1 spillway layout build "$M/f"
    [[ $output == *budget* ]]
    shows f '.replica_count == 2'
    set_up --layout-budget 10% --layout-unused-after 1s
    eventually nothing_is_stored

    set_up --layout-unused-after 7d --layout-mode Automatic
    eventually holds .layout.automatic
    put g 8M
    column g
    eventually shows g '.replica_count == 1'
    set_up --layout-mode manual
    eventually holds '.layout.automatic == false'
}

@test "a replica that measures no faster is dropped, and is not built again" {
    put f 8M
    send_hint "$M/f" 1 1000000
    build "$M/f"
    [[ $(send_hint "$M/f" 0 0) == '- '* ]]
    send_hint "$M/f" 2 2000000
    eventually nothing_is_stored
    build "$M/f"
    shows f '.unpaid_count == 1 and .replica_count == 0 and any(.readings[]; .verdict == "did not pay")'
}

# views SEED [plain]: with "plain", the second of the two ranks does not preload the interposer.
views() {
    local preload=$SPILLWAY_MPIIO second
    local -r rank=(setpriv --reuid 1234 --regid 1234 --clear-groups "$REF/views" "$M2/f" "$REF/f" "$1" 16)
    [[ $LAB_VARIANT != sanitize ]] || preload="$(gcc -print-file-name=libasan.so) $preload"
    [[ ${2-} == plain ]] || second=$preload
    mpiexec.mpich -genv ASAN_OPTIONS "${ASAN_OPTIONS-}:detect_leaks=0" \
        -n 1 env LD_PRELOAD="$preload" "${rank[@]}" : -n 1 env LD_PRELOAD="${second-}" "${rank[@]}"
}

read_parts_until_some_are_lost() {
    is_served views 1 && is_served views 1 plain && ! as_user ls "$SPILLWAY_MOUNT/.spillway-layout" &&
        find "$SPILLWAY_MOUNT2/.spillway-layout" -type f | sed -n '1~2p' | xargs rm && views 1
}

@test "MPI-IO reads through random views are served from parts, and are never stale" {
    mpicc.mpich -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -Wno-missing-field-initializers -o "$REF/views" "$BATS_TEST_DIRNAME/views.c"
    put f 16M
    views 1
    shows f 'any(.readings[]; .mpi and .collective) and any(.readings[]; .mpi and (.collective | not))'
    build "$M/f"
    shows f '.replica_count >= 8'
    without_expiry read_parts_until_some_are_lost
    put f 16M
    shows f '.replica_count == 0'
    lab remount # a stock client keeps what it has read for a second
    views 1
    rm "$M/f"
    eventually nothing_is_stored
}

strided() {
    local preload=$SPILLWAY_PRELOAD
    [[ $LAB_VARIANT != sanitize ]] || preload="$(gcc -print-file-name=libasan.so) $preload"
    timeout 120 env LD_PRELOAD="$preload" ASAN_OPTIONS="${ASAN_OPTIONS-}:detect_leaks=0" \
        python3 "$BATS_TEST_DIRNAME/strided.py" "$@"
}

replay_until_parts_are_lost() {
    is_served strided read 1 replay && rm "$SPILLWAY_MOUNT2"/.spillway-layout/* && strided read 1 learn
}

@test "a preloaded program's small reads are served from parts, and are never stale" {
    put f 8M
    strided read 1 learn
    build "$M/f"
    shows f '.replica_count == 6 and all(.replicas[]; .parts > 0) and all(.readings[]; .mpi | not)'
    without_expiry replay_until_parts_are_lost
    strided change
}

@test "what cannot be done is refused with the reason" {
    with_replica f
    run -1 as_user spillway layout drop "$M/f"
    [[ $output == *'only its owner and root'* ]]
    chmod 600 "$M/f"
    run -1 as_user spillway layout show "$M2/f"
    run -1 as_user getfattr -n 'glusterfs.spillway.mpi.1 0 0 0 0+4096 64x65536' "$M2/f"
    run -1 spillway layout show "$REF/f"
    run -2 spillway enable --layout-budget 10
    run -2 spillway enable --layout-budget 101%
    run -2 spillway enable --layout-mode sometimes
    lab kill daemon
    column f
    run -1 spillway layout show "$M/f"
    [[ $output == *'spillwayd is not running'* ]]
}

@test "a query to a stopped builder times out" {
    is_slow
    local builders
    put f 1M
    wait_for 30 spillway layout show "$M/f"
    mapfile -t builders < <(pgrep -x spillway-layout)
    kill -STOP "${builders[@]}"
    run timeout 300 spillway layout show "$M/f"
    kill -CONT "${builders[@]}"
    [[ $status == 1 && $output == *'spillwayd is not running'* ]]
}

@test "disable leaves no replica, and calibrate times each brick" {
    is_slow
    with_replica f
    spillway disable --layout
    nothing_is_stored
    eventually holds .healthy
    lab remount
    run -1 spillway layout show "$M/f"
    [[ $output == *'without partial replicas'* ]]
    spillway enable --layout
    spillway disable
    spillway enable --layout
    spillway calibrate --json | jq -e '.read_costs | length == 2 and all(.storage_seconds > 0 and .network_bytes_per_second > 0)'
    holds '.layout.calibrated and .capacity_bytes > 0'
    spillway doctor
    spillway enable --pfs "$SPILLWAY_PFS"
    lab remount
}
