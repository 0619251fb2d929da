#!/usr/bin/env bats
# lab: --pfs-replicas 2 --squash-root --brick-size 128M --pfs-size 600M --set quiet-time=1d --set demote-above=100%
# A PFS that squashes root. CI has only Gluster for that; SPILLWAY_LAB='--pfs-type nfs' runs this on NFS.
load ../helpers

# Root's own files are nobody's on the PFS.
assert_mirrored_for_users() {
    spillway drain
    lab remount
    diff -a <(listing "$M" | sed -E 's/ 0:/ 65534:/; s/:0 /:65534 /') <(listing "$P")
    diff -r --no-dereference "$M" "$P"
}

# home: a directory that is its user's alone, in one that is root's.
setup() {
    enter_test_directory
    install -d -m 700 -o 1234 -g 1234 "$M/home"
    mkdir "$REF/home"
}

# put_as_user NAME SIZE
put_as_user() {
    head -c "$2" /dev/urandom | tee "$REF/$1" | as_user tee "$M/$1" >/dev/null
}

@test "users' files, directories and links get their owners, whatever their modes" {
    spillway doctor
    as_user mkdir -p "$M"/home/{closed,shared/below}
    mkdir -p "$REF/home/closed"
    put_as_user home/closed/f 3M
    put_as_user home/locked 100K
    put root 10K
    as_user setfattr -n user.note -v kept "$M/home/closed/f"
    as_user ln -s closed/f "$M/home/link"
    as_user ln "$M/home/locked" "$M/home/shared/hard"
    as_user chmod 444 "$M/home/closed/f"
    as_user chmod 0 "$M/home/locked"
    as_user chmod 500 "$M/home/closed"
    chown :77 "$M/home/shared"
    chmod 2770 "$M/home/shared"
    assert_mirrored_for_users
    [ "$(getfattr --absolute-names --only-values -n user.note "$P/home/closed/f")" = kept ]

    spillway evict "$M"
    cmp "$REF/home/locked" "$M2/home/locked"
    overwrite home/closed/f 100000 5000
    cmp "$REF/home/closed/f" "$M2/home/closed/f"
    mv "$M/home/closed" "$M/home/shared/below"
    rm "$M/home/locked"
    assert_mirrored_for_users
    spillway fsck --deep
    spillway refresh "$M"
    [ "$(stat -c %u:%g "$M2/root")" = 0:0 ]
}

@test "a user's file spills, and one that is sparse keeps its holes" {
    put_as_user home/large 130M
    as_user truncate --size 50M "$M/home/large"
    as_user fallocate --punch-hole --offset 40M --length 5M "$M/home/large"
    truncate --size 50M "$REF/home/large"
    fallocate --punch-hole --offset 40M --length 5M "$REF/home/large"
    holds '.total_direct_bytes > 0'
    assert_mirrored_for_users
    cmp "$REF/home/large" "$P/home/large"
    spillway prefetch "$M/home/large"
    cmp "$REF/home/large" "$M2/home/large"
}

@test "a chown gives a file, a stub, a link and an empty directory their new owner" {
    put clean 2M
    put stub 2M
    ln -s stub "$M/link"
    mkdir "$M/empty"
    spillway drain
    spillway evict "$M/stub"
    chown -h 1234:55 "$M"/{clean,stub,link,empty}
    have_owner() { spillway drain && [[ $(stat -c %u:%g "$P"/{clean,stub,link,empty} | uniq) == 1234:55 ]]; }
    eventually have_owner
    as_user touch "$M/empty/f"
    assert_mirrored_for_users
    cmp "$REF/stub" "$P/stub"
}

@test "a chown that only the file server can make is named, and holds up nothing else" {
    put_as_user home/f 1K
    spillway drain
    chown 99 "$M/home"
    is_named() { [[ $(spillway status) == *'Run the same chown on the file server'* ]]; }
    eventually is_named
    put other 1K
    spillway drain "$M/other"
    cmp "$REF/other" "$P/other"
    [ "$(stat -c %u "$M2/home")" = 99 ]
    chown 1234 "$M/home"
    eventually spillway drain
}
