#!/usr/bin/env bats
# lab: --tripwire --brick-size 128M --set quiet-time=100ms --set max-defer-time=100ms
# Redis, the daemon, the PFS and the clock go wrong. I/O that can go on does, and the status says why not.
load ../helpers

# reports_problem TEXT...: the status has a problem with all of them, in that order.
reports_problem() {
    local IFS='*'
    # shellcheck disable=SC2053
    [[ $(spillway status --json | jq -r '.problems[]') == *$** ]]
}

# io_works NAME: a new file is written, evicted and read.
io_works() {
    put "$1" 300K
    spillway evict "$M/$1"
    cmp "$REF/$1" "$M2/$1"
}

indexed() {
    (($(redis-cli --scan --pattern 'spillway:1:brick:*:files' | xargs -r -n 1 redis-cli hlen | paste -sd + | sed 's/$/+0/') == $1))
}

@test "Redis is stopped, and then comes back from an old dump" {
    io_works old
    eventually indexed 1
    redis-cli save
    kill -STOP "$(</run/lab/redis.pid)"
    io_works new
    reports_problem 'Redis at' 'go on without it'
    kill -CONT "$(</run/lab/redis.pid)"
    rm "$M/old"
    io_works newer
    lab kill redis
    lab start redis
    rm /run/lab/dump.rdb
    eventually indexed 2
    spillway fsck
    cmp "$REF/new" "$P/new"
}

@test "Redis has a user with a password, on a socket, and what it holds is rubbish" {
    local key
    redis-cli acl setuser spillway on '>s3cret' '~spillway:*' '&spillway:*' +@all -@admin
    printf '\xef\xbb\xbfs3cret\r\n' >"$REF/password"
    configure redis=/run/lab/redis.sock redis-user=spillway "redis-password-file=$REF/password"
    job run
    io_works run/f
    eventually holds .healthy
    redis-cli client list | grep 'user=spillway'

    for key in $(redis-cli --scan --pattern 'spillway:1:*:jobs' && redis-cli --scan --pattern 'spillway:1:*:bricks'); do
        redis-cli hset "$key" 0000000000000001 '{"version":1,"pieces":[[-1]]}' ../x '9 9 9'
    done
    for key in $(redis-cli --scan --pattern 'spillway:1:*:files'); do redis-cli set "$key" text; done
    spillway fsck --repair
    io_works run/g
    eventually indexed 2

    echo wrong >"$REF/password"
    reports_problem 'Redis at' WRONGPASS
    io_works run/h
}

@test "the daemon is stopped" {
    io_works stub
    kill -STOP "$(</run/lab/spillwayd.pid)"
    put new 1M
    sync "$M/new"
    overwrite stub 1000 10
    diff -r -x .new "$REF" "$M2"
    reports_problem 'spillwayd does not answer' 'its log'
    kill -CONT "$(</run/lab/spillwayd.pid)"
    eventually is clean "$M/new" "$M/stub"
}

@test "the PFS is read-only, full, or not there" {
    put stub 9M
    spillway evict "$M/stub"
    eventually mount -o remount,ro /run/lab/pfs-device
    put new 1M
    eventually reports_problem 'Read-only file system' 'Mount it for writing'
    cmp "$REF/stub" "$M2/stub"
    run -1 dd if=/dev/zero of="$M/stub" count=1 conv=notrunc,fsync
    [[ $output == *'Read-only file system'* ]]
    mount -o remount,rw /run/lab/pfs-device
    eventually is clean "$M/new"

    fallocate -l $(($(df --output=avail -k "$P" | tail -n 1) - 500))K /run/lab/pfs-device/ballast
    put more 2M
    eventually reports_problem 'No space left' 'Make room'
    rm /run/lab/pfs-device/ballast
    eventually is clean "$M/more"

    lab kill pfs
    reports_problem 'not mounted' 'Mount it again'
    run -1 spillway fsck
    lab start pfs
    diff -r "$REF" "$M2"
}

# This kernel may have no quotas, so the PFS's refusal is injected.
@test "one user is over quota on the PFS, and others are not held up" {
    local i
    lab set quota 1234
    chmod 777 "$M"
    for i in {1..100}; do echo "$i" >"$REF/full$i"; done
    as_user cp "$REF"/full* "$M"
    put other 1M
    eventually is clean "$M/other"
    eventually reports_problem 'user 1234' 'quota exceeded' "Raise the owner's quota"
    diff -r "$REF" "$M2"
    lab set quota 0
    spillway drain
    holds .healthy
}

@test "a write-back that failed on the PFS fails the next fsync, even once the file is a stub again" {
    put stub 9M
    spillway evict "$M/stub"
    exec 5<"$M/stub"
    exec 6<>"$M/stub"
    head -c 512 /dev/zero >&6
    is direct "$M/stub"
    lab set bad-sync 1
    exec 6>&-
    eventually is stub "$M/stub"
    run -1 sync "$M/stub"
    [[ $output == *'Input/output error'* ]]
    sync "$M/stub"
    exec 5<&-
}

@test "the PFS hangs, and what needs it fails after give-up-time" {
    put stub 20M
    spillway evict "$M/stub"
    volume_set user.xlator.tier.give-up-time 1s
    xfs_freeze -f /run/lab/pfs-device
    run -1 dd if=/dev/zero of="$M/stub" count=1 conv=notrunc,fsync
    [[ $output == *'Input/output error'* ]]
    run -1 dd if="$M2/stub" of=/dev/null count=1 iflag=direct
    [[ $output == *'Input/output error'* ]]
    put other 1M
    sync "$M/other"
    eventually reports_problem 'the PFS does not answer' 'Check its servers'
    xfs_freeze -u /run/lab/pfs-device
    volume_set user.xlator.tier.give-up-time 300s

    overwrite stub 0 4096
    cmp "$REF/stub" "$M2/stub"
    eventually holds .healthy
}

@test "requests that time out behind a hung PFS are freed" {
    local i
    put stub 20M
    spillway evict "$M/stub"
    volume_set user.xlator.tier.give-up-time 1s
    descriptors() {
        pgrep -x glusterfsd | xargs -I{} find -L /proc/{}/fd -maxdepth 1 -samefile "$(on_brick "$M/stub")" | wc -l
    }
    xfs_freeze -f /run/lab/pfs-device
    for i in {1..5}; do run -1 dd if=/dev/zero of="$M/stub" count=1 conv=notrunc,fsync; done
    # The write that is stuck keeps the client's descriptor and one of its own.
    only_one_is_left() { (($(descriptors) >= 1 && $(descriptors) <= 3)); }
    PATIENCE=20 eventually only_one_is_left
    xfs_freeze -u /run/lab/pfs-device
    volume_set user.xlator.tier.give-up-time 300s
    overwrite stub 0 4096
    cmp "$REF/stub" "$M2/stub"
}

@test "the clock steps forward and back" {
    local seconds step=0
    job run --keep 1 --pattern 'step{version}'
    for seconds in 86400 -86400 0; do
        lab set clock $seconds
        io_works run/step$((++step))
        ((seconds == 0)) || reports_problem 'its clock is' Synchronise
        ln -sfn step$step "$M/run/latest"
        spillway drain
        cmp "$REF/run/step$step" "$P/run/latest"
        age
    done
    cmp "$REF/run/step3" "$M2/run/step3"
    spillway fsck
}

@test "a mover that is killed leaves no half-made copy" {
    spillway throttle 1M
    put f 30M
    eventually has_copy
    kill -STOP "$(</run/lab/spillwayd.pid)"
    # shellcheck disable=SC2046
    kill -KILL $(movers)
    kill -CONT "$(</run/lab/spillwayd.pid)"
    spillway throttle unlimited
    spillway drain
    spillway fsck
}

@test "crashes at seeded steps lose nothing" {
    configure quiet-time=1d max-defer-time=30s
    "$SOURCE_ROOT/scripts/trial" crashes --sample 3
    "$SOURCE_ROOT/scripts/trial" crashes --preload --sample 2 --change large_writes --change small_writes
    "$SOURCE_ROOT/scripts/trial" crashes --seed 2 --sample 1 --blow power_with_pfs
}
