#!/usr/bin/env bats
# lab: --brick-size 128M --set quiet-time=1d --set demote-above=100%
# The admin's commands, and spillwayd's configuration and cgroup.
load ../helpers

options() {
    gluster volume info "$1" | sort
}

# The limits on the movers' cgroup, under cgroup v1 or v2.
limits() {
    cat /sys/fs/cgroup/blkio/"$LAB_ID"/blkio.throttle.read_bps_device 2>/dev/null ||
        cat /sys/fs/cgroup/"$LAB_ID"/io.max
}

is_limited_to() {
    [[ $(limits | grep -cw "$1") == 2 ]]
}

@test "every command has help, the manual has every option, and wrong usage exits with 2" {
    local words option
    spillway --help | sed -n 's/^  \([a-z-]*\( [a-z]\+\)\?\) .*/\1/p' >"$REF/commands"
    grep -qx 'job add' "$REF/commands"
    while read -ra words; do
        spillway "${words[@]}" --help >>"$REF/help"
        run -2 spillway "${words[@]}" --bogus
    done <"$REF/commands"
    [[ $(grep -c '^  --json ' "$REF/help") == $(wc -l <"$REF/commands") ]]
    spillway --help-all >"$REF/manual"
    while read -r option; do
        grep -qw -- "$option" "$REF/manual"
    done < <(sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p' "$REF/help" | sort -u)
    run -2 spillway
    run -2 spillway bogus
    run -2 spillway evict
    run -2 spillway throttle fast
    [[ $output == *"such as 200M"* ]]
}

@test "bad paths are refused with the cause, before anything is done" {
    put f 1000
    run -1 spillway evict "$M/f" "$M/missing"
    [[ $output == *"missing: No such file"* ]]
    run -1 spillway release "$M/f" "$REF/f"
    [[ $output == *"not under a Gluster mount"* ]]
    run -1 spillway where "$M/missing"
    run -1 spillway status nonesuch
    is dirty "$M/f"
    (cd "$M" && spillway evict f)
    is stub "$M/f"
}

@test "users can ask where a file is, but not move another's" {
    put f 1000
    chmod 777 "$M"
    as_user sh -c "echo mine >'$M/mine'"
    spillway evict "$M"
    [ "$(as_user spillway where --json "$M/mine" | jq -r .state)" = stub ]
    [ "$(as_user cat "$M2/mine")" = mine ]
    [ "$(stat -c %u "$P/mine")" = 1234 ]
    run -1 as_user spillway evict "$M/f"
    run ! as_user ls "$SPILLWAY_PFS/.spillway"
}

@test "status and doctor name what is wrong" {
    holds '.healthy and .capacity_bytes > 200e6 and .used_bytes < .capacity_bytes'
    spillway status | grep -q ': healthy'
    spillway doctor
    volume_set storage.reserve 5
    lab kill daemon
    holds '.healthy == false and (.problems[0] | contains("not running"))'
    run -1 spillway doctor
    [[ $output == *"set storage.reserve to 0"* && $output == *"not running"* ]]
    run -1 spillway drain
    lab start daemon
    spillway enable
    [ "$(spillway doctor --json | jq .healthy)" = true ]
}

@test "the checkpoint profile sets its options, and one that does not exist changes nothing" {
    local -r before=$(gluster volume info "$SPILLWAY_VOLUME")
    run -1 spillway enable --profile fastest
    [[ $output == *'no profile fastest'* && $(gluster volume info "$SPILLWAY_VOLUME") == "$before" ]]
    spillway enable --profile Checkpoint
    gluster volume info "$SPILLWAY_VOLUME" | grep -x 'performance.client-io-threads: off'
    spillway doctor
    lab remount
    put f 9M
    cmp "$REF/f" "$M2/f"
}

@test "movers run in the cgroup, whose limit changes at run time" {
    local pid
    put f 1M
    spillway drain
    for pid in $(movers); do grep -q "/$LAB_ID" "/proc/$pid/cgroup"; done
    [ -n "$pid" ]
    spillway throttle 20M
    is_limited_to 20971520
    [ "$(spillway throttle --json | jq '.bytes_per_second[]')" = 20971520 ]

    cp "$SPILLWAY_CONFIG" "$REF/conf"
    printf 'Demotion-Rate = 30 MiB/s\r\n' >>"$SPILLWAY_CONFIG"
    kill -HUP "$(cat /run/lab/spillwayd.pid)"
    eventually is_limited_to 31457280
    echo 'demoters = many' >>"$SPILLWAY_CONFIG"
    kill -HUP "$(cat /run/lab/spillwayd.pid)"
    eventually grep -q 'keeping the old configuration.*demoters is "many"' /run/lab/log/spillwayd.log
    cp "$REF/conf" "$SPILLWAY_CONFIG"
    is_limited_to 31457280
}

@test "killed movers are replaced" {
    put f 1M
    spillway drain
    movers | xargs kill -KILL

    put g 1M
    eventually spillway evict "$M"
    diff -r "$REF" "$M2"
}

@test "another server's daemon is reached through Redis" {
    # Under another identity, the command takes this server for a remote one.
    echo UUID=00000000-0000-4000-8000-000000000001 >"$REF/identity"
    elsewhere() {
        # shellcheck disable=SC2016
        unshare --mount sh -c 'mount --bind "$0" /var/lib/glusterd/glusterd.info && exec "$@"' \
            "$REF/identity" spillway "$@"
    }
    put f 1M
    redis-cli lpush "spillway:1:requests:$(sed -n 's/^UUID=//p' /var/lib/glusterd/glusterd.info)" '{"op": ['
    elsewhere evict "$M/f"
    is stub "$M/f"
    lab kill redis
    run -1 elsewhere drain
    [[ $output == *"Redis at"* ]]
    spillway drain
}

@test "enable changes nothing when a check fails" {
    mkdir -p "$REF/pfs" "$REF/read-only"
    mount -t tmpfs -o ro tmpfs "$REF/read-only"
    gluster --mode=script volume create spare "$HOSTNAME":/run/lab/brick0/spare force
    refused() {
        local before
        before=$(options spare)
        run -1 spillway enable spare "${@:2}"
        [[ $output == *"$1"* ]]
        [ "$(options spare)" = "$before" ]
        [ -z "$(ls -A "$REF/pfs")" ]
    }
    refused --pfs
    refused 'No such file' --pfs "$REF/missing"
    refused 'Read-only' --pfs "$REF/read-only"
    refused overlap --pfs /run/lab/brick0
    refused 'another volume' --pfs "$SPILLWAY_PFS"
    lab kill redis
    refused Redis --pfs "$REF/pfs"
    lab start redis
    gluster --mode=script volume set spare features.shard on
    gluster --mode=script volume set spare server.root-squash on
    refused server.root-squash --pfs "$REF/pfs"
    gluster --mode=script volume delete spare
    umount "$REF/read-only"
}

@test "disable refuses while there are stubs, and enable notices what changed meanwhile" {
    is_slow
    put stub 1M
    put changed 1M
    spillway evict "$M"
    run -1 spillway disable
    [[ $output == *--recall* ]]
    spillway recall "$SPILLWAY_MOUNT"
    volume_set auth.allow '192.0.2.*,127.0.0.1'
    volume_set user.note 'two words'
    local before
    before=$(options "$SPILLWAY_VOLUME" | grep -v -e 'user.xlator.[a-z]*:' -e ^user.spillway -e ^storage.reserve -e ^performance -e rmdir-optimize)
    spillway disable
    diff <(echo "$before") <(options "$SPILLWAY_VOLUME" | grep -v -e ^user.spillway -e ^performance.client-io-threads)
    lab remount
    diff -r "$REF" "$M"
    run -1 spillway where "$M/stub"
    [[ $output == *"without Spillway"* ]]

    echo new | tee >(dd of="$REF/changed" conv=notrunc) | dd of="$M/changed" conv=notrunc
    mkdir "$M/empty" "$REF/empty"
    put added 1000
    spillway enable
    lab remount
    spillway evict "$M"
    assert_mirrored
    diff -r "$REF" "$M"
}
