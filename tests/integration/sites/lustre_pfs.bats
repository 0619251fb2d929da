#!/usr/bin/env bats
# lab: --pfs-type lustre --servers 2 --brick-size 128M --set quiet-time=200ms --set pfs-bytes-per-stripe=4M --set pfs-max-stripes=5
# only with: SPILLWAY_LUSTRE
# Lustre on ZFS as the PFS, with two MDTs and five OSTs.
load sites

lctl() {
    nsenter "--net=$LAB_LUSTRE_NETWORK" lctl "$@"
}

# on_pfs DIRECTORY...: makes them through the volume.
on_pfs() {
    local name
    for name in "$@"; do mkdir "$M/$name" "$REF/$name"; done
    spillway drain
}

# layout_of FILE: the end, the stripes and the pool of each component.
layout_of() {
    lfs getstripe --yaml "$1" | awk '/lcme_extent.e_end|lmm_stripe_count|lmm_pool/ { printf "%s ", $2 }'
}

# Quotas are the servers' setting, which the MGS hands out in the background.
enforces_quotas() {
    ! grep -qvx ugp /proc/fs/lustre/osd-zfs/*/quota_slave/enabled
}

# is_over_quota NAME OWNER
is_over_quota() {
    install -o "$2" /dev/null "$M/$1"
    put "$1" 3M
    run -1 spillway drain "$M/$1"
    [[ $output == *'Disk quota exceeded'* ]]
}

@test "twice the buffer is written from two servers, and every byte verifies" {
    spillway doctor
    oversubscribe
}

@test "files from both servers land under the right name when a directory is replaced again and again" {
    replace_directory 3
}

@test "a copy has the layout and the pool of its directory, and is striped only where the site has not chosen" {
    lctl pool_new lab.flash
    lctl pool_add lab.flash 'OST[0-1]'
    lctl pool_new lab.disk
    lctl pool_add lab.disk 'OST[2-4]'
    on_pfs progressive pooled wide plain
    lfs setstripe -E 1M -c 1 -p flash -E eof -c 2 -p disk "$P/progressive"
    lfs setstripe -c 1 -p disk "$P/pooled"
    lfs setstripe -c 2 "$P/wide"
    mkdir "$M/progressive/new" "$REF/progressive/new"
    for name in progressive/new/f pooled/f wide/f plain/f; do put $name 12M; done
    put plain/small 1M
    assert_mirrored
    [ "$(layout_of "$P/progressive/new/f")" = '1048576 1 flash EOF 2 disk ' ]
    [ "$(layout_of "$P/pooled/f")" = '3 disk ' ]
    [ "$(layout_of "$P/wide/f")" = '2 ' ]
    [ "$(layout_of "$P/plain/f")" = '3 ' ]
    [ "$(layout_of "$P/plain/small")" = '1 ' ]
}

@test "a spill is striped more widely as it grows" {
    put f 130M
    holds '.total_direct_bytes > 0'
    spillway drain
    [ "$(layout_of "$P/f")" = '4194304 1 33554432 4 EOF 5 ' ]
    cmp "$REF/f" "$P/f"
}

@test "files and directories move between MDTs, and into a striped directory" {
    spillway drain
    lfs mkdir -i 0 "$P/first"
    lfs mkdir -i 1 "$P/second"
    lfs mkdir -c 2 "$P/striped"
    mkdir "$M/first/tree" "$REF"/{first,first/tree,second}
    for name in first/tree/{1..4} second/{1..4}; do put "$name" 100K; done
    ln -s 1 "$M/second/link"
    assert_mirrored
    spillway evict "$M"
    mv "$M/first/tree" "$M/second"
    mv "$M"/second/{1,2,3,link} "$M/striped"
    ln "$M/second/4" "$M/first/hard"
    assert_mirrored
    cmp "$REF/first/tree/1" "$M2/second/tree/1"
    spillway fsck --deep
}

@test "a user or a project over its quota is told so, and holds up nobody else" {
    lctl conf_param lab.quota.ost=ugp
    lctl conf_param lab.quota.mdt=ugp
    eventually enforces_quotas
    on_pfs project
    lfs project -s -p 100 "$P/project"
    # ZFS counts a write only once it is on disk, so the quotas are used up beforehand.
    install -o 1234 <(head -c 4M /dev/urandom | tee "$REF/project/earlier") "$P/project/earlier"
    sync "$P/project/earlier"
    lfs setquota -p 100 -B 2M "$SPILLWAY_PFS"
    lfs setquota -u 1234 -B 2M "$SPILLWAY_PFS"
    is_over_quota users 1234
    is_over_quota project/f 1235
    put other 5M
    eventually cmp "$REF/other" "$P/other"
    lfs setquota -p 100 -B 0 "$SPILLWAY_PFS"
    lfs setquota -u 1234 -B 0 "$SPILLWAY_PFS"
    eventually spillway drain
    diff -r "$REF" "$P"
}

@test "all components of a progressive layout count for the file's owner" {
    on_pfs progressive
    lfs setstripe -E 1M -c 1 -E eof -c 2 "$P/progressive"
    install -o 1236 /dev/null "$M/progressive/f"
    put progressive/f 6000K
    spillway drain
    is_charged() { (($(lfs quota -q -u 1236 "$SPILLWAY_PFS" | awk '{ print $2 + 0 }') >= 6000)); }
    eventually is_charged
}
