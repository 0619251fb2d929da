#!/usr/bin/env bats
# lab: --features resilience --replicas 3
# Three copies on six bricks, while bricks fail. scripts/bench has the long forms.
load coded

@test "each class survives what protect says, and past that the answer is EIO" {
    local first second
    mkdir "$M/vital" "$M/rest" "$REF/vital" "$REF/rest"
    spillway protect --class 'RS(6,5)' "$M/rest"
    put vital/f 6M
    put rest/f 6M
    encode "$M"
    protection "$M/vital/f" '.class == "RS(6,4)" and .survives == 2 and .stays_online == 1'
    protection "$M/rest/f" '.survives == 1'

    first=$(brick_number "$(holder_of "$M/rest/f" 0 0)")
    second=$(((first + 3) % 6))
    lab kill brick "$first"
    reads_right rest/f
    overwrite rest/f 5000000 70000
    lab kill brick $second
    reads_right vital/f
    protection "$M/vital/f" '.survives == 0'
    overwrite vital/f 4190000 1M
    protection "$M/rest/f" '.lost_chunks > 0'
    run -1 dd if="$M2/rest/f" of=/dev/null bs=1M count=1 iflag=direct
    [[ $output == *'Input/output error'* ]]
    eventually holds '.healthy == false and .resilience.lost_chunks > 0'

    lab start bricks
    eventually healed
    for first in 0 1 2; do diff -r -x .new "$(lab replica $first)/${M##*/}" "$REF"; done
}

@test "a spare brick takes a lost shard: on access, by the deadline, or at once" {
    local name lost
    spillway protect --class 'RS(5,3)' "$M"
    for name in read waiting; do
        put $name 24M
    done
    encode "$M"
    lost=$(brick_number "$(holder_of "$M/waiting" 0 0)")
    lab kill brick "$lost"
    reads_right read
    eventually protection "$M/read" '.degraded_chunks == 0'
    protection "$M/waiting" '.degraded_chunks > 0'
    holds '.resilience.repair_within_seconds > 20000'
    lab start brick "$lost"

    encode "$M"
    lab kill brick "$(brick_number "$(holder_of "$M/waiting" 0 0)")"
    set_up --mtbf 8s
    eventually protection "$M/waiting" '.degraded_chunks == 0'
    lab start bricks
    set_up --mtbf 24h --repair eager
    encode "$M"
    lab kill brick "$(brick_number "$(holder_of "$M/waiting" 0 0)")"
    eventually protection "$M/waiting" '.degraded_chunks == 0'
    reads_right waiting
    set_up --repair lazy
}

@test "shards move apart when the failure domains change" {
    local i racks=''
    spillway protect --class 'RS(3,2)' "$M"
    put f 32M
    encode "$M"
    for i in 0 1 2 3 4 5; do racks+=$HOSTNAME:/run/lab/brick$i/data=rack$((i % 3)),; done
    set_up --domains "$racks"
    run -1 spillway protect --class 'RS(6,5)' "$M"
    [[ $output == *'only 1 of its 6 shards'* ]]
    # shellcheck disable=SC2317
    is_spread() {
        (($(stored shards "$M/f" | wc -l) == 8 * 3 * 3)) &&
            (($(stored shards "$M/f" | sed -E 's|.*brick([0-9]).*\.([0-9a-f]{8})[0-9a-f]{8}\..*|\1 \2|' |
                awk '{ print $1 % 3, $2 }' | sort -u | wc -l) == 8 * 3))
    }
    eventually is_spread
    reads_right f
    set_up --domains brick
}

@test "seeded kills during encoding, rewriting and recovery onto a wiped brick" {
    is_slow
    losses kills 3
}

@test "a remove-brick that gives up waiting for the shards fails, and can be started again" {
    is_slow
    local name bricks=("$HOSTNAME":/run/lab/brick{3,4,5}/data)
    remove() { gluster --mode=script volume remove-brick "$SPILLWAY_VOLUME" "${bricks[@]}" "$1"; }
    has_failed() { remove status | grep -q failed; }
    spillway protect --class 'RS(3,2)' "$M"
    for name in "$(name_on 0 "$M" stays)" "$(name_on 3 "$M" moves)"; do put "${name##*/}" 16M; done
    encode "$M"
    volume_set network.frame-timeout 5
    lab kill daemon
    remove start
    eventually has_failed
    run -1 remove commit

    volume_set network.frame-timeout 1800
    lab start daemon
    eventually holds .healthy
    remove stop
    remove start
    eventually remove commit
    lab remount
    diff -r "$REF" "$M2"
    eventually protection "$M"/stays* '.coded_chunks == 4 and .degraded_chunks == 0'
    gluster --mode=script volume add-brick "$SPILLWAY_VOLUME" "${bricks[@]}" force # for the teardown
}
