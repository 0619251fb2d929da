#!/usr/bin/env bats
# lab: --bricks 3 --brick-size 128M --set quiet-time=1d --set demote-above=100%
# The PFS tree follows the volume.
load ../helpers

# populate DIRECTORY: enough files to land on every brick.
populate() {
    local i
    mkdir -p "$1"
    for i in {1..12}; do echo "$1 $i $RANDOM" >"$1/f$i"; done
}

# A file whose demotion has begun and will take a minute, unless it is cancelled.
start_slow_demotion() {
    put "$1" 60M
    sync "$M/$1"
    spillway throttle 1M
    spillway drain "$M/$1" 3>&- &
    DRAIN=$!
    eventually has_copy "$(gfid_of "$M/$1")"
}

@test "directories, owners, modes, symbolic links and hard links are mirrored" {
    populate "$M/a/b"
    mkdir "$M/empty"
    ln -s a/b/f1 "$M/link"
    ln "$M/a/b/f2" "$M/hard"
    chown -h 12:34 "$M/a" "$M/link" "$M/a/b/f3"
    chmod 2710 "$M/a"
    assert_mirrored
    [ "$P/hard" -ef "$P/a/b/f2" ]

    spillway evict "$M"
    chown 56:78 "$M/a/b" "$M/a/b/f4"
    chmod 400 "$M/a/b/f5"
    touch -d 2001-01-01 "$M/a/b/f6"
    mv "$M/link" "$M/a/link"
    rm "$M/a/b/f2"
    setfacl -d -m u:99:rx "$M/empty"
    assert_mirrored
    [ "$(getfacl -cp "$P/empty")" = "$(getfacl -cp "$M/empty")" ]
}

@test "names with spaces, newlines and shell characters are mirrored" {
    local name names=('a b' $'new\nline' $'\xff\xfe' -rf '%s%n' "\$(false)" '*' "$(printf 'x%.0s' {1..255})")
    for name in "${names[@]}"; do
        mkdir -- "$M/$name"
        echo "$name" >"$M/$name/$name"
        spillway evict "$M/$name/$name"
        is stub "$M/$name/$name"
        [ "$(cat -- "$M2/$name/$name")" = "$name" ]
    done
    mv -- "$M/a b/a b" "$M/*/${names[7]}"
    assert_mirrored
}

@test "renames over files, and of directories, are followed" {
    local i
    populate "$M/a"
    populate "$M/b"
    spillway evict "$M"
    for i in {1..6}; do mv "$M/a/f$i" "$M/b/f$((i + 3))"; done
    mv "$M/a" "$M/b/inner"
    mv "$M/b" "$M/c"
    assert_mirrored
}

@test "renames and removals made while the daemon is down are caught up, without a new copy" {
    local root inode
    populate "$M/a/deep"
    populate "$M/b"
    populate "$M/old"
    populate "$M/next"
    populate "$M/again"
    populate "$M/becomes-file"
    echo x >"$M/becomes-directory"
    cp -a "$M" "$REF/before"
    cp -a "$M" "$REF/after"
    spillway evict "$M"
    inode=$(stat -c %i "$P/a/deep/f1")

    lab kill daemon
    for root in "$REF/after" "$M"; do
        mv "$root/a" "$root/swap"
        mv "$root/b" "$root/a"
        mv "$root/swap" "$root/b"
        mv "$root/b/deep" "$root/deep"
        mv "$root/b" "$root/deep/b"
        rm -r "$root"/{old,again,becomes-file,becomes-directory}
        mv "$root/next" "$root/old"
        mkdir "$root"/{again,becomes-directory}
        echo y | tee "$root"/{again,becomes-directory}/f{2..9} >"$root/becomes-file"
    done
    diff -r "$REF/before" "$P"

    lab start daemon
    assert_mirrored
    diff -r "$REF/after" "$P"
    [ "$(stat -c %i "$P/deep/f1")" = "$inode" ]
    is stub "$M/deep/f1" "$M/a/f1" "$M/old/f1"
}

@test "removing everything leaves no copy and no journal" {
    populate "$M/a/b"
    ln "$M/a/b/f1" "$M/hard"
    ln -s x "$M/link"
    put big 1M
    spillway evict "$M"
    echo again >"$M/big"
    spillway drain
    rm -r "${M:?}"/*
    spillway drain
    [ -z "$(ls -A "$P")" ]
    [ -z "$(find "$SPILLWAY_PFS/.spillway/copies" ! -type d)" ]
    [ -z "$(find /run/lab/brick?/data/.glusterfs/spillway/journal -mindepth 1)" ]
}

@test "a file removed during its demotion never appears" {
    start_slow_demotion f
    [ ! -e "$P/f" ]
    rm "$M/f"
    wait "$DRAIN"
    spillway drain
    [ -z "$(ls -A "$P")" ]
    [ -z "$(copies)" ]
}

@test "a file renamed during its demotion appears only under its new name" {
    mkdir "$M/d" "$REF/d"
    start_slow_demotion d/f
    mv "$M/d/f" "$M/d/g"
    mv "$M/d" "$M/e"
    is dirty "$M/e/g" # the renames did not wait for the demotion
    spillway throttle unlimited
    wait "$DRAIN"
    spillway drain # the first began before the renames
    [ "$(cd "$P" && find . -type f)" = ./e/g ]
    cmp "$REF/d/f" "$P/e/g"
}

@test "a write during a demotion is kept, and cancels that copy" {
    start_slow_demotion f
    echo changed | tee >(dd of="$REF/f" conv=notrunc) | dd of="$M/f" conv=notrunc
    spillway throttle unlimited
    wait "$DRAIN"
    spillway evict "$M/f"
    cmp "$REF/f" "$M2/f"
    [ "$(copies | wc -l)" = 1 ]
}

@test "what a killed daemon left half copied is removed" {
    start_slow_demotion f
    lab kill daemon
    run ! wait "$DRAIN"
    lab start daemon
    assert_mirrored
    [ "$(copies | wc -l)" = 1 ]
}

@test "a symbolic link planted on the PFS is not followed" {
    mkdir "$M/d" "$REF/outside"
    spillway drain
    populate "$M/d"
    rmdir "$P/d"
    ln -s "$REF/outside" "$P/d"
    spillway drain
    [ -z "$(ls -A "$REF/outside")" ]
    diff -r "$M/d" "$P/d"
    rm "$P"/.spillway-displaced-*
}

@test "release leaves plain files on the PFS, where a later job's directory joins them" {
    populate "$M/job/out"
    mkdir "$M/job/empty"
    ln -s out/f1 "$M/job/latest"
    cp -a "$M/job" "$REF/"
    spillway evict "$M/job/out/f1"
    spillway release "$M/job"
    [ -z "$(on_brick "$M/job")" ]
    diff -r --no-dereference "$REF/job" "$P/job"
    [ -z "$(copies)" ]

    populate "$M/job/more"
    spillway drain
    rm -r "$M/job/more"
    spillway drain
    diff -r --no-dereference "$REF/job" "$P/job"
}

@test "release refuses a file that is being written, and changes nothing" {
    put closed 1000
    python3 -c 'import os, signal, sys
fd = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
os.write(fd, b"x"); os.fsync(fd); signal.pause()' "$M/open" 3>&- &
    eventually test -s "$M/open"
    run -1 spillway release "$M"
    [[ $output == *"being written"* ]]
    [ "$(spillway drain --json | jq .open_files)" = 1 ]
    kill $!
    wait $! || true
    cmp "$REF/closed" "$M2/closed"
    rm "$M/closed"
    assert_mirrored
}
