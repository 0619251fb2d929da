#!/usr/bin/env bats
# lab: --brick-size 128M --set quiet-time=1d --set demote-above=100%
# Project quotas, for which XFS has Lustre's rules. SPILLWAY_LAB='--pfs-type lustre' runs this there.
load ../helpers

# in_project ID PATH...: nothing in them but symbolic links has another.
in_project() {
    [[ $(find "${@:2}" ! -type l -exec lsattr -dp {} + | awk '{ print $1 }' | uniq) == "$1" ]]
}

# As at most sites, the whole PFS directory lies in a project too.
setup_file() {
    find "$SPILLWAY_PFS" -type d -exec chattr +P -p 1 {} +
}

setup() {
    enter_test_directory
    mkdir "$M"/{a,b} "$REF"/{a,b}
    spillway drain
    chattr +P -p 100 "$P/a"
    chattr +P -p 200 "$P/b"
}

@test "files and links get their names in a project's directory, and count for it" {
    mkdir "$M/a/new" "$REF/a/new"
    put a/new/f 2M
    put b/f 10K
    ln -s new/f "$M/a/latest"
    assert_mirrored
    put a/new/f 1M
    ln -sfn other "$M/a/latest"
    assert_mirrored
    in_project 100 "$P/a"
    in_project 200 "$P/b"
    spillway fsck
}

@test "a spill counts for its project before it has a name" {
    exec 4>"$M/a/large"
    head -c 130M /dev/zero >&4
    sync "$M/a/large"
    in_project 100 "$(copies "$(gfid_of "$M/a/large")")"
    exec 4>&-
}

@test "what moves to another project joins it, and a project's own directory keeps its id" {
    mkdir -p "$M/a/tree/below" "$REF/a/tree/below"
    put a/tree/below/f 100K
    put a/f 100K
    ln -s f "$M/a/link"
    spillway evict "$M"
    mv "$M"/a/{tree,f,link} "$M/b"
    assert_mirrored
    in_project 200 "$P/b"
    mv "$M/b" "$M/renamed"
    assert_mirrored
    in_project 200 "$P/renamed"
    cmp "$REF/a/tree/below/f" "$M2/renamed/tree/below/f"
}

@test "what others have put in a project can be renamed, changed and removed" {
    put_on_pfs a/renamed 100K
    put_on_pfs a/changed 100K
    put_on_pfs a/removed 100K
    ln -s changed "$P/a/link"
    mv "$M/a/renamed" "$M/a/new"
    mv "$M/a/link" "$M/a/new-link"
    overwrite a/changed 10 10
    rm "$M/a/removed"
    assert_mirrored
    [ "$(cd "$P/a" && echo *)" = 'changed new new-link' ]
    cmp "$REF/a/changed" "$P/a/changed"
    in_project 100 "$P/a"
}
