# Shared by the tests of a volume with resilience.
# shellcheck shell=bash
load ../helpers

teardown() {
    xfs_freeze -u /run/lab/brick2 2>/dev/null || true
    if [[ -z ${BATS_TEST_COMPLETED-} ]]; then
        tail -n 3 /run/lab/log/spillwayd.log
        grep -h ' [CE] \[.*-resilience:' /var/log/glusterfs/bricks/*.log | tail -n 3
        spillway status
    fi
    touch "$REF/stop"
    lab start bricks
    lab start daemon
    rm -rf "$M" "$REF"
}

encode() {
    spillway protect --encode-now "$@" >/dev/null
}

# protection PATH JQ-CONDITION
protection() {
    spillway protect --json -- "$1" | jq -e "$2" >/dev/null
}

# set_up OPTION...: changes the volume's settings.
set_up() {
    spillway enable --resilience "$@" >/dev/null
}

# stored KIND PATH: the shards or maps of a file, on all bricks.
stored() {
    local gfid
    gfid=$(gfid_of "$2")
    find /run/lab/brick*/data/.glusterfs/spillway/"$1" -name "$gfid*" | sort
}

nothing_is_coded() {
    [[ -z $(find /run/lab/brick*/data/.glusterfs/spillway/{maps,shards} -type f) ]]
}

# replicas_of PATH: the numbers of its bricks.
replicas_of() {
    on_brick "$1" | sed 's|/run/lab/brick\([0-9]*\)/.*|\1|'
}

# holder_of PATH CHUNK INDEX: a file with that shard.
holder_of() {
    local shard
    for shard in $(stored shards "$1" | grep "\.$(printf %08x "$2")[0-9a-f]\{8\}\."); do
        if (($(od -An -tu1 -j1 -N1 "$shard") == $3)); then break; fi
    done
    echo "$shard"
}

brick_number() {
    local rest=${1#/run/lab/brick}
    echo "${rest%%/*}"
}

# reads_right NAME [DIRECTORY]: from the bricks, not from a cache.
reads_right() {
    cmp <(dd if="${2-$M2}/$1" iflag=direct bs=1M status=none) "$REF/$1"
}

healed() {
    gluster volume heal "$SPILLWAY_VOLUME" >/dev/null
    holds '.resilience.bricks | all(.healed)'
}

# losses wipes|kills ROUNDS
losses() {
    PYTHONPATH=$LAB_SOURCE:$LAB_SOURCE/python /usr/bin/python3 -B -m bench.measure "coded-$1" "$2" |
        jq -e '.[0].samples.whole[0] > 0'
}
