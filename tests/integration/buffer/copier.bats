#!/usr/bin/env bats
# lab: --brick-size 128M --set quiet-time=200ms
# stage-in and stage-out, as an ordinary user.
load ../helpers

setup() {
    enter_test_directory
    IN=$SPILLWAY_SOURCE/t$BATS_TEST_NUMBER OUT=/run/lab/pfs-device/out$BATS_TEST_NUMBER
    install -d -o 1234 -g 1234 "$IN" "$OUT" "$M" "$REF"
}

# is_copy FROM TO [OPTION...]: rsync finds nothing to do, down to the bytes and the nanoseconds.
is_copy() {
    run -0 rsync -aHAXS --dry-run --itemize-changes --checksum --modify-window=-1 --delete \
        --filter='-x user.spillway.*' --filter='-x trusted.*' "${@:3}" "$1/" "$2/"
    [[ -z $output ]] || { echo "$output" && false; }
}

# unprotect FROM TO: what is read-only in TO alone would count as protected by its owner.
unprotect() {
    local kind path
    [[ -d $2 ]] || return 0
    find "$2" ! -type l ! -perm -u+w -printf '%y %P\0' | while IFS=' ' read -rd '' kind path; do
        [[ $(find "$1/$path" -maxdepth 0 -type "$kind" ! -perm -u+w 2>/dev/null) ]] || chmod u+w "$2/$path"
    done
}

kibibytes() {
    du -sk "$1" | cut -f 1
}

free_on_pfs() {
    sync -f "$SPILLWAY_PFS"
    df -k --output=avail "$SPILLWAY_PFS" | tail -n 1
}

@test "random trees are staged in and out, changed and staged again, and rsync finds nothing to do" {
    local seed round
    for seed in ${TREE_SEEDS-1 2}; do
        for round in 1 2; do
            echo "seed $seed$round"
            /usr/bin/python3 "$BATS_TEST_DIRNAME/trees.py" "$seed$round" "$IN/$seed"
            as_user spillway stage-in "$IN/$seed" "$M/$seed"
            is_copy "$IN/$seed" "$M/$seed"
            unprotect "$IN/$seed" "$OUT/$seed"
            unprotect "$IN/$seed" "$REF/$seed"
            as_user spillway stage-out "$M/$seed" "$OUT/$seed"
            is_copy "$IN/$seed" "$OUT/$seed"
            as_user spillway stage-out "$M/$seed" "$REF/$seed"
            is_copy "$IN/$seed" "$REF/$seed"
            as_user spillway drain "$M/$seed"
            is_copy "$IN/$seed" "$P/$seed" --no-specials --info=nonreg0
        done
        (($(kibibytes "$REF/$seed") <= $(kibibytes "$IN/$seed") + 1024))
        as_user spillway stage-in --json "$IN/$seed" "$M/$seed" | jq -e '.copied_bytes == 0 and .bytes > 0'
        as_user spillway stage-out --json "$M/$seed" "$REF/$seed" | jq -e '.copied_bytes == 0'
    done
}

@test "staging out to the PFS moves no byte that is there, and the copy is a file of its own" {
    head -c 40M /dev/urandom >"$REF/f"
    as_user cp "$REF/f" "$M/f"
    as_user spillway evict "$M/f"
    local -r before=$(free_on_pfs)
    as_user spillway stage-out --json "$M/f" "$OUT/" | jq -e '.copied_bytes == 0'
    ((before - $(free_on_pfs) < 1024))
    cmp "$REF/f" "$OUT/f"
    flip "$OUT/f" 5
    cmp "$REF/f" "$M2/f"
}

@test "an output that was changed without its size or time is copied again" {
    as_user sh -c "echo one >$M/f && touch -d @1000 $M/f"
    as_user spillway stage-out "$M/f" "$REF/"
    as_user sh -c "echo two >$M/f && touch -d @1000 $M/f"
    as_user spillway stage-out "$M/f" "$REF/"
    as_user spillway stage-out "$M/f" "$OUT/"
    [[ $(cat "$REF/f" "$OUT/f") == $'two\ntwo' ]]
}

@test "a pattern copies its matches, and a mistake is named and changes nothing" {
    as_user mkdir "$IN"/{a,b}
    as_user touch "$IN"/{1.nc,2.nc,3.txt,a/same,b/same}
    as_user spillway stage-in "$IN/*.nc" "$M/in"
    [[ $(ls -A "$M/in") == $'1.nc\n2.nc' ]]
    run -1 as_user spillway stage-in "$IN/*.h5" "$M/none"
    [[ $output == *"nothing matches $IN/*.h5" ]]
    run -1 as_user spillway stage-in "$IN/*/same" "$M/none"
    [[ $output == *'several named same'* ]]
    run -1 as_user spillway stage-out "$M/missing" "$OUT/none/"
    [[ $output == *'missing: No such file or directory' ]]
    run -1 as_user spillway stage-out "$M" "$M/in/none"
    [[ $output == *'lies within it' && ! -e $M/none && ! -e $OUT/none && ! -e $M/in/none ]]
}

has_synced_segments() {
    getfattr -n user.spillway.partial "$OUT"/.spillway-stage-out.*/tree/f &>/dev/null
}

@test "a stage-out that is killed leaves the earlier result, and goes on from where it was" {
    head -c 300M /dev/urandom >"$REF/f"
    as_user sh -c "echo earlier >$OUT/f"
    # The limit on a file's size ends it, always at the same place.
    run ! as_user prlimit --fsize=$((100 << 20)) --core=0 spillway stage-out --streams 1 "$REF/f" "$OUT/"
    has_synced_segments
    [[ $(<"$OUT/f") == earlier ]]
    as_user spillway stage-out --json --progress "$REF/f" "$OUT/" 2>"$REF/progress" | jq -e '.copied_bytes < .bytes * 0.8'
    grep -q '1 of 1 files, 300.* of 300' "$REF/progress"
    cmp "$REF/f" "$OUT/f"
    [[ $(ls -A "$OUT") == f ]]
}
