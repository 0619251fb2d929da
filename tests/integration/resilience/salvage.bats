#!/usr/bin/env bats
# lab: --features resilience --replicas 2 --bricks 6
# Two copies and two parities: coded files outlast the loss of a whole replica set.
load coded

manifests() {
    find /run/lab/brick*/data/.glusterfs/spillway/manifests -name "${1-*}" -type f
}

has_no_manifest() {
    [[ -z $(manifests "$1") ]]
}

survives() {
    local name
    for name in "${@:2}"; do protection "$M/$name" ".survives == $1" || return 1; done
}

# on_first_set NAME SIZE: like put. A rename leaves the file on its bricks.
on_first_set() {
    local -r first=$(name_on 0 "$M" new)
    put "${first##*/}" "$2"
    mv "$first" "$M/$1"
    mv "$REF/${first##*/}" "$REF/$1"
}

attributes() {
    stat -c '%a %u %g %s %h %y' "$1"
    getfattr --absolute-names -d -m '^user\.|posix_acl_access' "$1" | tail -n +2
}

@test "a manifest follows its file, and protect counts on it only while it is current" {
    local gfid
    spillway protect --class 'RS(6,4)' "$M"
    put f $((4 * 1024 * 1024 + 100))
    put small 10K
    put narrow 5M
    spillway protect --class 'RS(6,5)' "$M/narrow"
    encode "$M"
    gfid=$(gfid_of "$M/f")
    eventually survives 2 f
    survives 1 small narrow
    protection "$M/f" '.stays_online <= 1'

    lab kill daemon
    overwrite f 5000 10
    lab start daemon
    eventually has_no_manifest "$gfid"
    survives 1 f
    encode "$M/f"
    eventually survives 2 f
    rm "$M/f"
    eventually has_no_manifest "$gfid"
    spillway salvage | grep 'No file'
    run -1 as_user spillway salvage
}

@test "salvage restores the files of a lost replica set as they last were, and replaces nothing" {
    local name before broken
    spillway protect --class 'RS(6,4)' "$M"
    mkdir "$M/old" "$REF/old" "$M/gone" "$REF/gone"
    for name in old/$'odd\nname' sparse taken gone/f removed broken; do
        on_first_set "$name" $((4 * 1024 * 1024 + 100))
    done
    truncate -s 4M "$M/sparse" "$REF/sparse"
    overwrite sparse 12M 4M
    truncate -s 18M "$M/sparse" "$REF/sparse"
    encode "$M"
    broken=$(gfid_of "$M/broken")

    # The second brick is lost some time after the first, and the files change in between.
    lab wipe brick 1
    rm "$M/removed"
    mv "$M/old" "$M/new"
    ln "$M/sparse" "$M/new/link"
    chown 1234:4321 "$M/sparse"
    setfacl -m u:99:r,o::- "$M/sparse"
    setfacl -d -m u:98:rw "$M/new"
    setfattr -n user.note -v 0x00ff "$M/sparse"
    touch -d '2001-02-03 04:05:06.789' "$M/sparse"
    before=$(attributes "$M/sparse" && attributes "$M/new/"$'odd\nname')
    eventually survives 1 sparse taken gone/f broken new/$'odd\nname'
    lab wipe brick 0
    run -1 spillway salvage
    [[ $output == *'every brick must be up'* ]]

    lab start bricks
    lab remount
    eventually holds '.resilience.needs_salvage and .healthy == false'
    spillway scrub # its sweep must keep the shards
    find /run/lab/brick2/data/.glusterfs/spillway/shards -name "$broken*" -delete
    [ ! -e "$M/sparse" ]
    echo mine >"$M/taken"
    rmdir "$M/gone"
    run -1 --separate-stderr spillway salvage --json
    [[ $(jq -r .outcome <<<"$output" | sort | paste -sd,) == 'failed,restored,restored,set aside,set aside' ]]

    lab remount
    cmp "$M2/sparse" "$REF/sparse"
    cmp "$M2/new/"$'odd\nname' "$REF/old/"$'odd\nname'
    [[ $(attributes "$M2/new/link" && attributes "$M2/new/"$'odd\nname') == "$before" ]]
    [[ $(<"$M2/taken") == mine && $(find "$M2" -type f -printf x) == xxxx ]]
    cmp "$SPILLWAY_MOUNT$(jq -r 'select(.former_path // "" | endswith("taken")).path' <<<"$output")" "$REF/taken"
    cmp "$SPILLWAY_MOUNT$(jq -r 'select(.former_path == null).path' <<<"$output")" "$REF/gone/f"
    run -2 as_user ls "$SPILLWAY_MOUNT/.spillway-salvaged"

    holds .resilience.needs_salvage
    spillway salvage --discard | grep 'broken: discarded'
    holds '.resilience.needs_salvage == false'
    [[ -z $(find /run/lab/brick*/data/.glusterfs/spillway -name "$broken*") ]]
}
