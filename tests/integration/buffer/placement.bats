#!/usr/bin/env bats
# lab: --bricks 1 --brick-size 128M --set quiet-time=100ms --set max-defer-time=100ms --set demotion-policy=patterns
# What stays in a buffer of about 100 MiB, and what bypasses it.
load ../helpers

# checkpoint NAME SIZE: written, and demoted.
checkpoint() {
    put "$1" "$2"
    spillway drain >/dev/null
}

is_diverted() {
    explains "$1" '.state != "dirty" or (.why | contains("next write"))'
}

@test "a closed file keeps no blocks beyond its end" {
    is_trim() { (($(stat -c %b "$(on_brick "$1")") < 36 * 2048)); }
    put f 35M
    eventually is_trim "$M/f"
    rm "$M/f"
    # XFS expects more of a file that was closed with dirty pages.
    volume_set user.xlator.scheduler.small-write 16M
    exec 4>"$M/g"
    head -c 5M /dev/zero >&4
    head -c 5M /dev/zero >>"$(on_brick "$M/g")"
    head -c 30M /dev/zero >&4
    sync "$M/g"
    exec 4>&-
    volume_set user.xlator.scheduler.small-write 64K
    eventually is_trim "$M/g"
}

@test "superseded versions leave first, then the job least likely to fail" {
    job steady --nodes 10
    job shaky --nodes 1000
    job middling --nodes 100
    checkpoint steady/step1 20M
    checkpoint shaky/step1 20M
    checkpoint shaky/step2 20M
    eventually explains "$M/shaky/step1" .superseded
    checkpoint middling/a 35M
    eventually explains "$M/shaky/step1" '.state == "stub" and (.why | contains("superseded"))'
    is clean "$M/steady/step1"
    checkpoint middling/b 20M
    eventually explains "$M/steady/step1" '.state == "stub" and (.why | contains("least likely"))'
    is clean "$M/shaky/step2" "$M"/middling/{a,b}
    diff -r "$REF" "$M2"
}

@test "reported failures make a small job the hotter one" {
    job small --nodes 10
    job large --nodes 25
    spillway job fail small
    spillway job fail small
    checkpoint small/a 30M
    checkpoint large/a 30M
    checkpoint small/b 35M
    eventually is stub "$M/large/a"
    is clean "$M"/small/{a,b}
}

@test "LRU and FIFO ignore jobs, and differ over a file that was read" {
    local policy
    for policy in lru:second fifo:first; do
        configure "placement-policy=${policy%:*}"
        job hot --nodes 1000
        checkpoint hot/first 30M
        checkpoint hot/second 30M
        cmp "$REF/hot/first" "$M2/hot/first"
        checkpoint third 35M
        eventually is stub "$M/hot/${policy#*:}"
        [ "$(figure stub_files)" = 1 ]
        rm "$M"/hot/* "$M/third"
    done
}

@test "when space is short, a colder checkpoint goes straight to the PFS" {
    job hot --nodes 1000
    job cold --nodes 1
    checkpoint hot/a 40M
    checkpoint hot/b 40M
    spillway pin "$M/hot/a"
    head -c 60M /dev/urandom >"$REF/cold/f"
    exec 4>"$M/cold/f"
    head -c 30M "$REF/cold/f" >&4
    eventually is_diverted "$M/cold/f"
    tail -c 30M "$REF/cold/f" >&4
    exec 4>&-
    explains "$M/cold/f" '(.state == "direct" or .state == "stub") and (.why | contains("space was short"))'
    is clean "$M"/hot/{a,b}
    cmp "$REF/cold/f" "$M2/cold/f"
}

@test "a pinned file is brought back and stays, until it is unpinned" {
    checkpoint f 30M
    spillway evict "$M/f"
    explains "$M/f" '.why | contains("spillway evict")'
    spillway pin "$M/f"
    explains "$M/f" '.state == "clean" and .pinned'
    run -1 spillway evict "$M/f"
    [[ $output == *"unpin it first"* ]]
    lab kill daemon
    lab start daemon
    for name in a b c d; do checkpoint $name 30M; done
    is clean "$M/f"
    holds '.pinned_bytes == 30 * 1048576'
    spillway unpin "$M"
    eventually holds '.pinned_bytes == 0'
    # A checkpoint that spills needs no room.
    gives_way() { checkpoint "e$((++written))" 60M && is stub "$M/f"; }
    eventually gives_way
}

@test "prefetch makes room, and refuses what cannot fit" {
    checkpoint huge 100M
    checkpoint old 40M
    for name in a b c; do checkpoint $name 28M; done
    eventually is stub "$M/old"
    spillway prefetch "$M/old"
    checkpoint d 28M
    explains "$M/old" '.state == "clean" and (.why | contains("prefetched"))'
    cmp "$REF/old" "$M2/old"
    run -1 spillway prefetch "$M/huge"
    [[ $output == *"did not fit"*"$M/huge"* ]]
    run -1 spillway pin "$M/huge"
    [[ $output == *"nothing was pinned"* ]]
}

@test "a prefetched file is ranked like any other once its period is over" {
    configure period=1s
    checkpoint old 30M
    spillway evict "$M/old"
    spillway prefetch "$M/old"
    eventually is_after $(($(date +%s%N) + 1500000000))
    checkpoint a 30M
    checkpoint b 35M
    eventually is stub "$M/old"
    is clean "$M"/{a,b}
}

@test "prefetch fails with the cause when the PFS is away" {
    checkpoint f 1M
    spillway evict "$M/f"
    lab kill pfs
    run -1 spillway prefetch "$M/f"
    [[ $output == *"not mounted"* ]]
}

@test "a user's pins are limited, whether set by the command or by setfattr" {
    configure 'user-pinned-limit = 5M, root=unlimited'
    for name in a b big; do put $name 3M; done
    chown 1234 "$M"/{a,b}
    run -1 as_user spillway pin "$M"/{a,b}
    [[ $output == *"user-pinned-limit allows only 5.0 MiB"* ]]
    holds '.pinned_bytes == 0'
    as_user spillway pin "$M/a"
    as_user setfattr -n user.spillway.pin -v "1 $(gfid_of "$M/b")" "$M/b"
    explains "$M/b" '.pinned == false'
    spillway pin "$M/big"
    holds '.pinned_bytes == 6 * 1048576'
}

@test "a user with too much undrained writes through to the PFS" {
    configure 'user-undrained-limit = 1234=8M' demotion-rate=1M
    chmod 777 "$M"
    as_user sh -c "head -c 40M /dev/zero >'$M/first'"
    spillway status >/dev/null
    head -c 10M /dev/urandom >"$REF/second"
    as_user cp "$REF/second" "$M/second"
    put roots 10M
    explains "$M/second" '.state != "dirty" and (.why | contains("user-undrained-limit"))'
    is dirty "$M/roots"
    cmp "$REF/second" "$M2/second"
}

@test "under dedicated allocation a job cannot use another's share" {
    configure demotion-policy=dedicated
    job a
    job b
    checkpoint a/f 2M
    exec 4>"$M/b/f"
    head -c 60M /dev/zero >&4
    eventually is_diverted "$M/b/f"
    head -c 1M /dev/zero >&4
    exec 4>&-
    explains "$M/b/f" '.state != "dirty" and (.why | contains("its share"))'
    cmp -n 61M "$M2/b/f" /dev/zero
}
