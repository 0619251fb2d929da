#!/usr/bin/env bats
# lab: --servers 3 --brick-size 128M --tripwire --set quiet-time=100ms --set version-gap=100ms
# What the bricks of several servers hear of each other, and who tells them.
load ../helpers

KEYS=spillway:1:volume:burst

# brick_id N
brick_id() {
    readlink "/run/lab/brick$1/data/.glusterfs/spillway/id" | cut -c 3-
}

# server_with ROLE
server_with() {
    local -r holder=$(redis-cli get "$KEYS:role:$1")
    local brick
    for brick in 0 1 2; do
        [[ $(brick_id $brick) != "$holder" ]] || { echo $((brick + 1)) && return; }
    done
    return 1
}

# has_moved ROLE FORMER-SERVER
has_moved() {
    local server
    server=$(server_with "$1") && ((server != $2))
}

# hears_of BRICK JOB-ID
hears_of() {
    [[ $(redis-cli hexists "spillway:1:brick:burst:$(brick_id "$1"):merged:jobs" "$2") == 1 ]]
}

# save JOB VERSION: a file on each brick.
save() {
    local brick name
    mkdir "$M/$1/$2" "$REF/$1/$2"
    for brick in 0 1 2; do
        name=$(name_on $brick "$M/$1/$2" "rank$brick-")
        put "${name#"$M"/}" 100K
    done
    eventually is_after $(($(date +%s%N) + 200000000))
}

has_only() {
    [[ $(ls "$M2/$1") == "$2" && $(ls "$P/$1") == "$2" ]]
}

@test "a brick hears only of the jobs that it has files of, yet any can list them all" {
    local id brick
    mkdir "$M/narrow"
    head -c 2M /dev/urandom >"$(name_on 1 "$M/narrow" out)"
    # Without a listing, which has a brick hear of all jobs.
    has_one_job() { id=$(redis-cli hgetall "spillway:1:brick:burst:$(brick_id 1):jobs" | grep -B 1 '"ssd_bytes":2097152' | head -n 1) && [[ -n $id ]]; }
    eventually has_one_job
    eventually hears_of 1 "$id"
    for brick in 0 2; do run ! hears_of $brick "$id"; done
    spillway drain
    diff -r "$M2" "$P"
    spillway job list --json | jq -e --arg id "$id" '.jobs[] | select(.id == $id).ssd_bytes == 2097152'
}

@test "another brick takes over from an aggregator that has died, and retention and the PFS go on" {
    local role server
    job run --keep 1 --pattern 'step{version}'
    save run step1
    for role in digests points; do
        eventually server_with $role
        server=$(server_with $role)
        lab kill daemon "$server"
        eventually has_moved $role "$server"
        lab start daemon "$server"
    done
    save run step2
    eventually has_only run step2
    diff -r "$REF/run/step2" "$P/run/step2"
}

@test "while a server is cut off, no old version is deleted; afterwards all catch up" {
    job cut --pattern 'step{version}'
    save cut step1
    spillway drain
    spillway throttle pause
    save cut step2
    spillway job add cut --dir "$M/cut" --keep 1 --pattern 'step{version}'
    lab disconnect server 3
    for server in '' 2; do
        ${server:+lab on-server} rm /run/spillway/paused
        kill -HUP "$(<"/run/lab/spillwayd$server.pid")"
    done
    is_taken_for_down() { [[ $(redis-cli get $KEYS:members) == *' 0000000000000000' ]]; }
    eventually is_taken_for_down
    diff -r "$REF/cut/step1" "$P/cut/step1"
    [ "$(find /run/lab/brick?/data/"${M##*/}"/cut/step1 -type f ! -perm -1000 | wc -l)" = 3 ]
    [ -z "$(find "$P/cut" -path '*/step2/*')" ]

    lab connect server 3
    eventually spillway throttle resume
    eventually has_only cut step2
    diff -r "$REF/cut/step2" "$P/cut/step2"
}

@test "with servers' clocks a minute ahead and behind, the PFS follows and the status names them" {
    lab skew server 2 60
    lab skew server 3 -60
    replace_directory 2
    run spillway status
    lab skew server 2 0
    lab skew server 3 0
    [[ $output == *'spillway-lab2: its clock is ahead'* && $output == *'spillway-lab3: its clock is behind'* ]]
}

@test "the bricks that demote share the total rate, and one alone gets all of it" {
    # set_total RATE
    set_total() {
        sed -i -e "1i total-demotion-rate = $1" -e /^total-demotion-rate/d "$SPILLWAY_CONFIG" /run/lab/server.conf
        cat /run/lab/spillwayd*.pid | xargs kill -HUP
    }
    limits_are() { holds "[.bricks[].control.demote_bytes_per_second / 1048576] == $1"; }
    spillway drain
    set_total 2M
    head -c 80M /dev/zero >"$(name_on 1 "$M" first)"
    eventually limits_are '[0, 2, 0]'
    head -c 80M /dev/zero >"$(name_on 2 "$M" second)"
    eventually limits_are '[0, 1, 1]'
    set_total unlimited
    spillway drain
    diff -r "$M2" "$P"
}

@test "after Redis has lost everything, the bricks send it all again" {
    job again --keep 1 --pattern 'step{version}'
    save again step1
    spillway drain
    redis-cli flushall
    save again step2
    eventually has_only again step2
}
