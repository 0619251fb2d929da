#!/usr/bin/env bats
# lab: --bricks 1 --brick-size 128M --set quiet-time=1d --set demote-above=100%
# How users and projects share a brick.
load ../helpers

# put_as UID:GID NAME SIZE
put_as() {
    chmod 1777 "$M"
    head -c "$3" /dev/urandom >"$REF/$2"
    setpriv --reuid "${1%:*}" --regid "${1#*:}" --clear-groups dd of="$M/$2" bs=1M conv=fsync status=none <"$REF/$2"
}

# user_is UID JQ-CONDITION
user_is() {
    spillway top --json --count 1 --interval 100ms | jq -e ".users[] | select(.owner == $1) | $2" >/dev/null
}

@test "no room is kept for a job whose directory is gone" {
    job gone
    for _ in 1 2; do
        put gone/f 8M
        eventually holds '.bricks[0].control.turns == []'
    done
    eventually job_is gone 'any(.learned[]; . == "period_seconds")'
    rm -r "$M/gone"
    lab kill daemon
    lab start daemon
    spillway throttle pause
    put_as 1001:1001 f 1M
    eventually user_is 1001 ".dirty_bytes > 0 and .dirty_limit_bytes == $(figure capacity_bytes)"
}

@test "a user who is alone may fill the brick; beside another, the rest goes to the PFS" {
    local -r capacity=$(figure capacity_bytes)
    spillway throttle pause
    put_as 1001:1001 first $((capacity / 2 - 500000))
    user_is 1001 ".dirty_limit_bytes == $capacity"

    put_as 1002:1002 other 43M
    eventually holds '.bricks[0].control.turns == []'
    rm "$M/other" "$REF/other" # room is kept for the job's next checkpoint
    put_as 1001:1001 last 1000000
    eventually user_is 1001 ".dirty_limit_bytes == ($capacity / 2 | floor) and .dirty_bytes > .dirty_limit_bytes"
    spillway top --count 1 --interval 100ms | grep -E '^ +5[0-9.]+ MiB +5[0-9.]+ MiB .* 1001$'
    put_as 1001:1001 second 2M
    explains "$M/second" '.state != "dirty" and (.why | contains("their share"))'
    put_as 1002:1002 more 2M
    is dirty "$M/more"

    configure fair-shares=no
    eventually user_is 1001 ".dirty_limit_bytes == $capacity"
    put_as 1001:1001 third 1M
    is dirty "$M/third"
    assert_mirrored
    diff -r "$REF" "$P"
}

@test "a project's limit holds for all its users together, and for no one else" {
    configure 'project-undrained-limit=unlimited, users=3M'
    spillway throttle pause
    local -r gid=$(getent group users | cut -d : -f 3)
    put_as "1003:$gid" a 1M
    put_as "1004:$gid" b 2M
    eventually user_is 1003 '.dirty_limit_bytes == 1048576'
    put_as "1003:$gid" c 2M
    explains "$M/c" '.state != "dirty" and (.why | contains("project-undrained-limit"))'
    put_as 1005:1005 d 4M
    is dirty "$M/d"
    diff -r "$REF" "$M2"
}
