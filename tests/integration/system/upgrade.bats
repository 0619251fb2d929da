#!/usr/bin/env bats
# lab: --features burst,resilience,layout,staging --brick-size 200M --pfs-size 512M --set quiet-time=1d --set demote-above=100%
# This build opens a volume that the last release filled: see upgrade_fixture.bash. The tests follow
# the steps of an upgrade, and those that come before spillwayd has started depend on that order.
load ../helpers
load upgrade

FIXTURE=/run/fixture

# Ends all that the lab has started, and puts the release's devices and state in place of its own.
restore_fixture() (
    # shellcheck source=tests/lab/cluster.sh
    source "$LAB_SOURCE/tests/lab/cluster.sh"
    mkdir $FIXTURE
    tar --extract --xattrs --numeric-owner --file "$BATS_TEST_DIRNAME/upgrade_fixture.tar.xz" --directory $FIXTURE
    lab stop staged
    lab kill daemon
    lab unmount
    gluster_volume stop "$VOLUME"
    end_process KILL "$LAB/glusterd.pid"
    lab kill redis
    lab kill pfs

    for name in "${DEVICES[@]}"; do
        unmount_device "$name"
        mv "$FIXTURE/$name" "$(image_of "$name")"
        xfs_admin -U generate "$(image_of "$name")" # or two labs could not mount it at once
        mount_device "$name"
    done
    rm -r /var/lib/glusterd/* /run/spillway/*
    cp -a $FIXTURE/glusterd /var/lib
    cp $FIXTURE/dump.rdb "$LAB"
    # Partial replicas and their parts expire, and the archive may be older than that.
    touch "$LAB"/brick?/data/{.glusterfs/spillway/layouts,.spillway-layout}/*.* --no-create

    lab start pfs
    lab start redis
    start_glusterd
    gluster_volume start "$VOLUME"
    lab remount
)

setup_file() {
    restore_fixture
}

setup() {
    M=$SPILLWAY_MOUNT/data M2=$SPILLWAY_MOUNT2/data P=$SPILLWAY_PFS/data REF=$FIXTURE/expected/data
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED-} ]] || grep -h ' [CE] \[' /var/log/glusterfs/bricks/*.log | tail -n 5
    [[ -n ${BATS_TEST_COMPLETED-} ]] || tail -n 5 /run/lab/log/spillwayd.log
}

# in_bricks DIRECTORY: what all bricks have in that directory of Spillway's.
in_bricks() {
    find /run/lab/brick?/data/.glusterfs/spillway/"$1" ! -type d
}

has_none() {
    [[ -z $("$@") ]]
}

# is_whole DIRECTORY
is_whole() {
    diff -r --no-dereference "$REF" "$1"
}

@test "the fixture has every state, shards, partial replicas, a pending journal and an index" {
    local state
    for state in stub clean dirty direct; do
        grep "file: $state/" $FIXTURE/expected/states >"$BATS_TEST_TMPDIR/states"
        run ! grep -v "\"1 $state" "$BATS_TEST_TMPDIR/states"
    done
    (($(in_bricks shards | wc -l) >= 24 && $(in_bricks layouts | wc -l) == 3))
    (($(in_bricks journal | xargs readlink | grep -c '^1') >= 20))
    [[ -f $P/journal/removed && -f $P/journal/renamed && ! -e $P/journal/new-name ]]
    (($(redis-cli --scan --pattern 'spillway:1:brick:*:files' | wc -l) == 4))
}

@test "before spillwayd starts, every name, attribute, state and byte is as the release showed it" {
    local replica
    diff $FIXTURE/expected/listing <(list_tree "$M")
    diff $FIXTURE/expected/states <(list_states "$M")
    [[ $(getfattr --absolute-names --only-values -n user.origin "$M/stub/large") == release ]]
    for replica in 0 1; do is_whole "$(lab replica $replica)/data"; done
}

@test "spillwayd replays the pending journal, and a drain brings the dirty and direct files to the PFS" {
    lab start daemon
    spillway enable # as the changelog asks
    spillway drain
    is_whole "$P"
    diff $FIXTURE/expected/listing <(list_tree "$M2")
    diff <(listing "$M2") <(listing "$P")
    eventually has_none in_bricks journal
    is stub "$M"/stub/{large,one-block,sparse} "$M"/direct/*
    is clean "$M"/{clean,dirty}/*
    holds '.conflicting_files == 0'
    spillway fsck
}

@test "jobs, pins and classes are kept" {
    lab start daemon
    eventually job_is melt '.registered and .nodes == 100 and .period_seconds == 1800'
    explains "$M/clean/pinned" .pinned
    spillway protect --json "$M/coded/class/inherited" | jq -e '.class == "RS(3,2)" and .class_from == "directory"'
}

@test "partial replicas serve their patterns" {
    local name served parts block
    lab start daemon
    eventually holds '.layout.replicas == 3'
    for name in of-a-column of-a-stub; do
        served=$(figure layout.served_bytes)
        read_column "$(lab replica 0)/data/replicas/$name" "$REF/replicas/$name"
        eventually holds ".layout.served_bytes == $served + 128 * 8192"
    done
    read -ra parts <<<"$(send_hint "$(lab replica 0)/data/replicas/in-parts" 0 0)"
    ((${#parts[@]} > 1))
    cmp <(cd "$SPILLWAY_MOUNT/.spillway-layout" && cat "${parts[@]:1}") <(for block in {0..63}; do
        dd if="$REF/replicas/in-parts" bs=4K skip=$((block * 16)) count=1 status=none
    done)
}

@test "every shard passes a scrub, and the parity rebuilds a lost brick's data" {
    lab start daemon
    spillway protect --json "$M/coded/whole" | jq -e '.coded_bytes == 9000001 and .survives == 1'
    spillway scrub --json | jq -e '.damaged_shards == 0 and .repaired_chunks == 0'
    lab kill brick 1
    lab remount
    diff -r "$REF/coded" "$M/coded"
    lab start bricks
}

@test "staged arrays are found without the old index, and their variable keeps its retention" {
    local version
    lab start daemon
    lab start staged
    for version in 1 2 3; do
        cmp -i 128 <(spillway staging get field $version - --wait 60s) "$FIXTURE/expected/arrays/$version.npy"
    done
    cmp -i 128 "$SPILLWAY_MOUNT/staging/0/field/1.npy" $FIXTURE/expected/arrays/1.npy
    spillway staging put field 4 $FIXTURE/expected/arrays/1.npy --durable
    [[ $(spillway staging ls --json | jq -c '[.versions[].version]') == '[2,3,4]' ]]
}

@test "the release's files can be changed, evicted and removed, and leave nothing behind" {
    local file root
    lab start daemon
    while read -rd '' file; do
        for root in "$REF" "$M"; do printf changed | dd of="$root/$file" bs=7 seek=600 conv=notrunc status=none; done
    done < <(find "$REF" -type f -printf '%P\0')
    mv "$M/stub/deep" "$M/deep"
    mv "$REF/stub/deep" "$REF/deep"
    has_none in_bricks layouts
    spillway unpin "$M/clean/pinned"
    spillway evict "$M"
    spillway drain
    lab remount
    is_whole "$M2"
    is_whole "$P"
    spillway fsck

    lab stop staged
    rm -r "$M" "$SPILLWAY_MOUNT/staging"
    eventually has_none find "$SPILLWAY_MOUNT/.spillway-layout" -type f
    spillway drain
    [[ ! -e $P ]]
    eventually has_none copies
    eventually has_none in_bricks shards
}
