#!/usr/bin/env bats
# lab: --servers 2 --replicas 2 --brick-size 128M --set quiet-time=100ms
# A server that is cut off from the others, but still has the PFS.
load ../helpers

@test "its replica does not follow what the other has put on the PFS, and the other goes on importing" {
    local -r alone=/run/lab/alone/${M##*/}
    volume_set network.ping-timeout 2
    lab remount
    volume_set user.xlator.tier.revalidate-time 1ms
    put f 100K
    spillway drain
    mkdir /run/lab/alone
    lab on-server glusterfs --volfile-server localhost --volfile-id burst --attribute-timeout=0 \
        --entry-timeout=0 --xlator-option '*-md-cache.md-cache-timeout=0' /run/lab/alone 3>&-
    lab on-server stat "$alone/f"

    lab disconnect server 2
    chmod 600 "$M/f"
    has_followed() { [[ $(stat -c %a "$P/f") == 600 ]]; }
    eventually has_followed
    head -c 100K /dev/urandom | tee "$REF/foreign" >"$P/foreign"
    cmp "$REF/foreign" "$M2/foreign" 3>&- &
    lab on-server stat "$alone/f"
    wait $!
    [[ $(stat -c %a "/run/lab/brick1/data/${M##*/}/f") == 644 ]]

    lab connect server 2
    eventually healed
    [[ $(stat -c %a "/run/lab/brick1/data/${M##*/}/f") == 600 ]]
}

@test "a lookup on it does not put a file that self-heal has just made into split brain" {
    local -r alone=/run/lab/alone/${M##*/}
    volume_set cluster.self-heal-daemon off
    lab kill brick 1
    put f 100K
    lab start brick 1
    is_recreated() { stat "$M/f" "/run/lab/brick1/data/${M##*/}/f"; }
    eventually is_recreated
    eventually lab on-server stat "$alone"

    lab disconnect server 2
    lab on-server stat "$alone/f"
    lab connect server 2
    volume_set cluster.self-heal-daemon on
    eventually healed
    cmp "$REF/f" "$M/f"
}
