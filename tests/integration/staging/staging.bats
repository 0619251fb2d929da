#!/usr/bin/env bats
# lab: --features burst,resilience,staging --set staging-memory=32M --set staging-piece-size=4M --set quiet-time=1d
# Two staging nodes on a volume that has a burst buffer and resilience.
load ../helpers
load staging

arrays() {
    with_library /usr/bin/python3 "$BATS_TEST_DIRNAME/arrays.py" "$1"
}

far() {
    SPILLWAY_STAGING_SOCKET=$SPILLWAY_STAGING_SOCKET2 "$@"
}

# array NAME ROWS COLUMNS: an .npy file in REF.
array() {
    /usr/bin/python3 -c "import numpy; numpy.save('$REF/$1', numpy.random.default_rng($2).random(($2, $3)))"
}

# has NAME VERSION FILE: the elements, as headers can differ.
has() {
    cmp <(spillway staging get "$1" "$2" - --wait 60s | tail -c +129) <(tail -c +129 "$REF/$3")
}

@test "boxes of 1 to 5 dimensions are assembled as NumPy slices them" { arrays overlapping_puts; }
@test "boxes are assembled from the pieces of two nodes" {
    is_slow
    arrays two_nodes
}
@test "inverted, overflowing and mistyped boxes get a clear error, and change nothing" { arrays bad_requests; }
@test "a view has no copy, and outlives its version" { arrays views; }
@test "a retention can be changed between puts" { arrays retention; }
@test "a series without a retention gets its memory ahead, within the budget" { arrays series; }
@test "gets and subscriptions wait for puts on either node" { arrays waiting; }
@test "a dead application's buffers and views are reclaimed" { arrays crashes; }
@test "the next version moves to its reader ahead of time" { arrays prefetching; }
@test "the command takes .npy files as NumPy saves them, and names the fault of others" { arrays npy_files; }
@test "a persisted version is an .npy file in the volume" { arrays persisting; }

@test "the command writes into a pipe that is named by its descriptor" {
    array a.npy 10 10
    spillway staging put a 0 "$REF/a.npy"
    cmp <(spillway staging get a 0 /dev/fd/7 7>&1 >/dev/null | tail -c +129) <(tail -c +129 "$REF/a.npy")
}

@test "past the budget, the least needed goes to the volume, and on to the PFS" {
    arrays over_budget
    spillway staging get b 6 "$REF/before.npy"
    spillway evict "$V"
    [[ $(find "$SPILLWAY_PFS/staging/$SPILLWAY_STAGING_GROUP/b/6" -name '*.npy' | wc -l) == 16 ]]
    far spillway staging get b 6 - | cmp - "$REF/before.npy"
}

@test "a variable is its owner's to change, its group's to read, and nobody else's" {
    local -r member=(setpriv --reuid 1235 --regid 77 --groups "$SPILLWAY_STAGING_GROUP")
    array a.npy 10 10
    setpriv --reuid 1234 --regid "$SPILLWAY_STAGING_GROUP" --clear-groups spillway staging put a 0 "$REF/a.npy"
    "${member[@]}" spillway staging get a 0 - | tail -c +129 | cmp - <(tail -c +129 "$REF/a.npy")
    far "${member[@]}" spillway staging get a 0 /dev/null
    run -1 "${member[@]}" spillway staging put a 1 "$REF/a.npy"
    [[ $output == *'belongs to user 1234'* ]]
    run -1 far "${member[@]}" spillway staging rm a
    run -1 as_user spillway staging get a 0 /dev/null
    [[ $output == *'not in group'* ]]
    run -1 as_user env -u SPILLWAY_STAGING_GROUP spillway staging get a 0 /dev/null
    run ! as_user ls "$V"
    run -1 as_user env -u SPILLWAY_STAGING_GROUP spillway staging backup
    [[ -z $(ls /dev/shm) ]]
}

@test "a variable's files take its class, go to the nearest server, and leave with its retention" {
    local file version
    array a.npy 1024 1024
    cp "$SPILLWAY_CONFIG" "$REF.conf"
    echo "staging-servers = $HOSTNAME:/run/lab/brick3/data" >>"$SPILLWAY_CONFIG"
    lab stop staged
    lab start staged
    cp "$REF.conf" "$SPILLWAY_CONFIG"

    run -1 spillway staging set a --class 'RS(9,6)'
    [[ $output == *'needs 9 bricks'* ]]
    spillway staging set a --class 'RS(3,2)' --keep 2
    for version in 1 2 3; do spillway staging put a $version "$REF/a.npy" --durable; done
    far spillway staging put a 4 "$REF/a.npy" --durable
    eventually test ! -e "$V/a/2" -a ! -e "$V/a/1"
    for file in "$V"/a/3/*.npy; do
        [[ $(on_brick "$file") == /run/lab/brick2/*/run/lab/brick3/* ]]
        spillway protect --json --encode-now "$file" | jq -e '.class == "RS(3,2)" and .coded_chunks == 1'
    done
    far has a 3 a.npy
}

@test "arrays survive the loss of Redis, an orderly stop, and after a backup a kill" {
    array a.npy 700 1000
    array b.npy 30 40
    spillway staging put a 1 "$REF/a.npy"
    far spillway staging put b 1 "$REF/b.npy"
    lab kill redis
    spillway staging put a 2 "$REF/b.npy"
    has a 2 b.npy
    spillway staging status | grep 'Redis is unreachable'
    lab start redis
    has b 1 b.npy

    lab stop staged
    lab kill redis
    lab start staged
    far has a 2 b.npy
    lab start redis
    far spillway staging put b 2 "$REF/a.npy"
    eventually bash -c 'spillway staging status --json | jq -e ".nodes | length == 2"'
    spillway staging backup
    lab kill staged
    lab kill redis
    lab start redis
    lab start staged
    spillway staging restore
    [[ $(spillway staging ls --json | jq -c '[.versions[] | .name + (.version | tostring)]') == '["a1","a2","b1","b2"]' ]]
    has b 2 a.npy
    far has a 1 a.npy
}

@test "two MPI programs are coupled both ways on two nodes, and an analysis joins late" {
    local -r example=$BATS_TEST_DIRNAME/../../../examples/coupling
    local name flags pids=() before
    read -ra flags < <(pkg-config --cflags --libs spillway-staging)
    [[ $LAB_VARIANT != sanitize ]] || flags+=('-fsanitize=address,undefined')
    for name in turbulence transport; do
        mpicc.mpich -std=c11 -Wall -Wextra -Werror -o "$REF/$name" "$example/$name.c" "$example/coupling.c" "${flags[@]}"
    done
    before=$(spillway staging status --json | jq '.nodes[0].registrations')
    ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 mpiexec.mpich -n 3 "$REF/turbulence" 40 &
    pids+=($!)
    ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 far mpiexec.mpich -n 2 "$REF/transport" 40 &
    pids+=($!)
    spillway staging get particles 20 /dev/null --wait 120s
    with_library /usr/bin/python3 "$example/analysis.py" 40 >"$REF/out"
    for name in "${pids[@]}"; do wait "$name"; done
    [[ $(wc -l <"$REF/out") == 41 ]]
    # The three ranks count once, beside the analysis and two commands.
    spillway staging status --json | jq -e --argjson before "$before" '.nodes[0].registrations == $before + 4'
}

@test "the library exports its header's functions, and needs only the C library" {
    local -r library=/run/lab/usr/lib/libspillway-staging.so.1
    diff <(nm -D --defined-only $library | sed -n 's/.* T \(.*\)@@SPILLWAY_STAGING_[0-9]*/\1/p' | sort) \
        <(grep -o 'spillway_staging_[a-z_]*(' /run/lab/usr/include/spillway-staging.h | tr -d '(' | sort -u)
    run ! grep -vE 'lib(c|asan|ubsan)\.so|ld-linux' <(readelf -d $library | grep NEEDED)
}
