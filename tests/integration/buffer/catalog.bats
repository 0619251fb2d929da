#!/usr/bin/env bats
# lab: --bricks 1 --brick-size 128M --set quiet-time=1d --set demote-above=100% --set stubs-in-memory=0 --set version-gap=100ms
# Stubs that spillwayd keeps only in the brick's catalog, and what else outlasts its restart.
load ../helpers

STATE=/run/lab/brick0/data/.glusterfs/spillway

# in_memory COUNT: Redis has the files that have entries.
in_memory() {
    [[ $(redis-cli hlen "spillway:1:brick:burst:$(readlink $STATE/id | cut -c 3-):files") == "$1" ]]
}

make_stubs() {
    local name
    for name in "$@"; do put "$name" 10K; done
    spillway evict "$M"
    spillway fsck # which brings Redis up to date
    eventually in_memory 0
}

# counts RESIDENT STUBS
counts() {
    eventually holds ".complete and .dirty_files + .clean_files == $1 and .stub_files == $2 and .stub_bytes == $2 * 10240"
}

@test "stubs leave the memory, still count, and come back when they are asked about or changed" {
    make_stubs {1..6}
    counts 0 6
    run -1 spillway disable --yes
    [[ $output == *'6 files are stubs'* ]]
    explains "$M/1" '.state == "stub" and (.why | contains("long ago"))'
    spillway pin "$M/2"
    eventually is clean "$M/2"
    put 3 1K
    rm "$M/4" "$REF/4"
    counts 2 3
    assert_mirrored
    diff -r "$REF" "$M2"
    spillway fsck
}

@test "a start finds all that has changed while neither the daemon nor its brick could say so" {
    make_stubs {1..8}
    lab kill daemon
    put 1 1K
    echo more | tee -a "$REF/2" >>"$M/2"
    rm "$M/3" "$REF/3"
    put new 1K # which may get that inode's number
    setfattr -n user.spillway.pin -v "1 $(gfid_of "$M/4")" "$M/4"
    lab kill brick 0
    lab restart
    eventually is clean "$M/4"
    counts 4 4
    spillway drain
    diff -r "$REF" "$P"
    spillway fsck
}

@test "a start asks nothing about the stubs that have not changed" {
    make_stubs {1..3}
    lab kill daemon
    redis-cli flushall
    redis-cli config resetstat
    lab start daemon
    counts 0 3
    spillway fsck
    [[ $(redis-cli info commandstats) != *cmdstat_zrem* ]] # as for each stub that had an entry
}

@test "retention finds the stubs of a job that was registered while the daemon was down" {
    job run --keep 1 --pattern 'step{version}'
    local -r record=$(getfattr --absolute-names -e base64 -n user.spillway.job "$M/run")
    spillway job remove run
    put run/step1 10K
    age
    make_stubs run/step2
    lab kill daemon
    setfattr --restore=- <<<"$record"
    lab kill brick 0
    lab restart
    eventually test ! -e "$P/run/step1"
    cmp "$REF/run/step2" "$M2/run/step2"
}

@test "a catalog that is damaged, or of a later version, is made anew" {
    make_stubs {1..3}
    lab kill daemon
    python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute("PRAGMA user_version = 2")' $STATE/catalog
    lab start daemon
    counts 0 3
    lab kill daemon
    rm -f $STATE/catalog-wal
    head -c 20000 /dev/urandom >$STATE/catalog
    lab start daemon
    counts 0 3
    eventually in_memory 0
}

@test "imported files that are only in the catalog are released like any others" {
    put_on_pfs in 10K
    spillway refresh "$M"
    stat "$M/in"
    counts 0 1
    eventually in_memory 0
    spillway release "$M/in"
    counts 0 0
    cmp "$REF/in" "$M2/in"
}

@test "a job's learned period outlasts a restart of the daemon and of Redis" {
    local version
    job periodic
    for version in 1 2; do
        put periodic/step$version 1M
        eventually holds '.bricks[0].control.turns == []'
    done
    eventually job_is periodic '.period_seconds > 0'
    local -r period=$(spillway job list --json | jq '.jobs[] | select(.name == "periodic").period_seconds')
    is_stored() { cat $STATE/catalog* | grep -aq '"beats":\[[0-9]*,[0-9]*,[0-9]'; }
    eventually is_stored
    lab kill daemon
    lab kill redis
    lab start redis
    lab start daemon
    eventually job_is periodic ".period_seconds == $period"
}

@test "fsck resumes only when it is asked to, and examines again what it had found" {
    make_stubs lost whole
    flip "$(copies "$(gfid_of "$M/lost")")" 5
    stop_at_end() {
        printf '{"version": 1, "deep": true, "files": 70, "parts": [%s], "suspects": [{"gfid": "%s"}]}' \
            "$(seq -s , 0 255)" "$(gfid_of "$M/$1")" >$STATE/fsck
    }
    stop_at_end whole
    spillway fsck --deep --resume --json | jq -e '.files == 70 and .consistent'
    [ ! -e $STATE/fsck ]
    stop_at_end lost
    run -1 spillway fsck --deep --resume
    [[ $output == *'/lost: its only copy'* ]]
    stop_at_end whole
    run -1 spillway fsck --deep
    [[ $output == *'Checked 2 files: 1 faults'* ]]
    rm "$M/lost"
    spillway drain
    spillway fsck --repair
}
