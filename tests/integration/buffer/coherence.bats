#!/usr/bin/env bats
# lab: --bricks 1 --pfs-replicas 2 --brick-size 128M --pfs-size 512M --set quiet-time=1d --set demote-above=100%
# Two servers that each have a client of their own for the PFS, which is a Gluster volume.
load ../helpers

UNCACHED=(--entry-timeout=0 --attribute-timeout=0)

# mount_pfs here|there OPTION...: puts a new client over that server's mount.
mount_pfs() {
    local -r directory=/run/lab/client-$RANDOM
    local on=()
    [[ $1 == here ]] || on=(lab on-server)
    mkdir $directory
    "${on[@]}" glusterfs --acl --volfile-server "$HOSTNAME" --volfile-id pfs "${@:2}" $directory 3>&-
    eventually "${on[@]}" mount --bind $directory/root "$SPILLWAY_PFS"
}

setup_file() {
    local brick
    brick=$(lab add server)
    gluster --mode=script volume add-brick "$SPILLWAY_VOLUME" "$brick" force
    spillway enable
    lab remount
}

@test "locks that hold on one server only are refused" {
    lab on-server bindfs -o nonempty,entry_timeout=0,attr_timeout=0 /run/lab/pfs-device/root "$SPILLWAY_PFS" 3>&-
    run -1 spillway enable
    lab on-server umount --lazy "$SPILLWAY_PFS"
    [[ $output == *"spillway-lab2 does not see this server's locks"*'mount it with locks that hold between clients'* ]]
}

@test "stale lookups are refused on either server, and the options that the error names fix them" {
    local -r advice='mount it with entry-timeout=0,attribute-timeout=0, and set performance.stat-prefetch'
    mount_pfs there
    run -1 spillway enable
    [[ $output == *"$advice"* && $output != *locks* ]]

    gluster --mode=script volume set pfs performance.stat-prefetch off
    mount_pfs there "${UNCACHED[@]}"
    run -1 spillway doctor
    [[ $output == *"$advice"* ]]

    mount_pfs here "${UNCACHED[@]}"
    spillway enable
    eventually spillway doctor
    [[ -z $(find "$SPILLWAY_PFS/.spillway" -name 'probe-*') ]]
}

@test "files from both servers land under the right name when a directory is replaced again and again" {
    replace_directory 6
}

@test "an old checkpoint stays on the PFS until the other server has sent the new one" {
    local old new
    old=$(name_on 0 "$M" old)
    for new in "$M"/new{1..99}; do
        touch "$new"
        [[ -n $(on_brick "$new") ]] || break
        rm "$new"
    done
    rm "$new"
    head -c 1M /dev/urandom >"$old"
    spillway drain
    head -c 1M /dev/urandom | tee "$REF/new" >"$new"
    rm "$old"
    age
    age
    [[ $(ls "$P") == "${old##*/}" ]]
    spillway drain --server "$HOSTNAME"
    spillway resume "$HOSTNAME"
    [[ ! -e $P/${old##*/} ]]
    cmp "$REF/new" "$P/${new##*/}"
}
