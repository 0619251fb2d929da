#!/usr/bin/env bats
# lab: --bricks 1 --brick-size 128M --set quiet-time=1d --set demote-above=100%
# Settings, Redis Sentinel, and a volume on two servers.
load helpers

# sentinel_says PORT
sentinel_says() {
    [[ $(redis-cli -p 26379 sentinel get-master-addr-by-name spillway) == *$'\n'"$1" ]]
}

fail_over() {
    [[ $(redis-cli -p 26379 sentinel failover spillway) == OK ]]
}

is_indexed_at() {
    redis-cli -p "$1" --scan --pattern '*:files' | xargs -r -I{} redis-cli -p "$1" hexists {} "$(gfid_of "$2")" | grep -qx 1
}

on_server() {
    lab on-server env SPILLWAY_CONFIG=/run/lab/server.conf "$@"
}

@test "config check gives the file, the line and the nearest key" {
    spillway config check "$SOURCE_ROOT/etc/spillway.conf"
    printf '\xef\xbb\xbf# ours\r\n\r\nDemotion_Rat = 10GiB\r\n' >"$REF/my.conf"
    run -1 spillway config check "$REF/my.conf"
    [[ $output == *"$REF/my.conf:3: there is no key \"Demotion_Rat\"; the nearest is demotion-rate" ]]
}

@test "striping leaves a copy whole on a PFS that is not Lustre" {
    configure pfs-bytes-per-stripe=1M
    put a 5M
    spillway evict "$M/a"
    cmp "$REF/a" "$P/a"
    cmp "$REF/a" "$M2/a"
}

@test "the daemon follows a sentinel's failover, and passes over a dead sentinel" {
    printf 'bind 127.0.0.1\nsentinel monitor spillway 127.0.0.1 6380 1\n' >"$REF/sentinel.conf"
    local -r options=(--bind 127.0.0.1 --save '' --dir "$REF" --daemonize yes --repl-diskless-sync-delay 0)
    redis-server --port 6380 "${options[@]}" 3>&-
    redis-server --port 6381 "${options[@]}" --replicaof 127.0.0.1 6380 3>&-
    eventually sh -c 'redis-cli -p 6380 info replication | grep -q state=online'
    redis-server "$REF/sentinel.conf" --sentinel --daemonize yes 3>&-
    configure 'redis-sentinels=127.0.0.1:26380, 127.0.0.1'
    put a 1M
    eventually is_indexed_at 6380 "$M/a"

    eventually fail_over
    eventually sentinel_says 6381
    redis-cli -p 6380 shutdown nosave
    put b 1M
    eventually is_indexed_at 6381 "$M/b"
    eventually holds .healthy
    redis-cli -p 26379 shutdown
    redis-cli -p 6381 shutdown nosave
}

@test "a second server is added, drained while the first works on, and resumed" {
    local brick i
    brick=$(lab add server)
    gluster --mode=script volume add-brick "$SPILLWAY_VOLUME" "$brick" force
    spillway enable
    lab remount
    mkdir "$M/d" "$REF/d"
    for i in {1..12}; do put "d/$i" 100K; done
    eventually holds '.healthy and (.bricks | length == 2 and all(.dirty_files > 0))'

    spillway drain --server spillway-lab2
    holds '.bricks | map(.draining) == [false, true] and .[0].dirty_files > 0 and .[1].dirty_files == 0'
    for i in {13..24}; do put "d/$i" 100K; done
    eventually holds '.dirty_files + .clean_files == 24 and .bricks[1].dirty_files == 0'
    on_server spillway resume spillway-lab2
    holds '.bricks | all(.draining | not)'
    run -1 spillway drain --server nowhere
    [[ $output == *'has no brick on nowhere'* ]]

    on_server spillway drain
    spillway evict "$M"
    diff -r "$REF" "$P"
    diff -r "$REF" "$M2"
    spillway fsck
}
