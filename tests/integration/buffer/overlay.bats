#!/usr/bin/env bats
# lab: --brick-size 128M --pfs-size 600M --set quiet-time=1d --set demote-above=100%
# A large file that is on the PFS alone is changed in a hidden overlay, and never under its name.
load ../helpers

evicted() {
    put "$1" "$2"
    spillway evict "$M/$1"
    cp "$REF/$1" "$REF/$1.before"
}

append() {
    head -c "$2" /dev/urandom | tee -a "$REF/$1" | dd of="$M/$1" bs=1M oflag=append conv=notrunc,fsync status=none
}

has_no_overlay() {
    [[ $(copies "$(gfid_of "$M/$1")" | wc -l) == 1 && -z $(find "$SPILLWAY_PFS/.spillway" -name '*.map') ]]
}

@test "the PFS keeps the whole old version while an evicted file is overwritten, cut and grown" {
    local file
    evicted f 40M
    overwrite f 100 5000
    overwrite f 17M 3M
    for file in "$M/f" "$REF/f"; do
        fallocate -p -o 5000000 -l 300000 "$file"
        truncate -s 30000001 "$file"
        truncate -s 45M "$file"
    done
    append f 70000
    is direct "$M/f"
    cmp "$REF/f.before" "$P/f"
    cp --sparse=always "$M2/f" "$REF/read"
    cmp "$REF/f" "$REF/read"
    spillway drain
    cmp "$REF/f" "$P/f"
    eventually has_no_overlay f
    spillway fsck --deep
}

@test "writes that were not synced, zeros too, outlast a killed brick" {
    local file
    evicted f 20M
    for file in "$M/f" "$REF/f"; do
        dd if=/dev/zero of="$file" bs=100K seek=3 count=9 conv=notrunc status=none
        echo changed | dd of="$file" bs=1M seek=7 conv=notrunc status=none
    done
    for brick in 0 1; do lab kill brick $brick; done
    lab start bricks
    cmp "$REF/f" "$M2/f"
    assert_mirrored
    cmp "$REF/f" "$P/f"
}

@test "bytes that are appended to an evicted file are added to its copy, until it has doubled" {
    local inode
    evicted log 10000001
    inode=$(stat -c %i "$P/log")
    for _ in 1 2; do
        cp "$REF/log" "$REF/log.before"
        append log 70000
        cmp "$REF/log.before" "$P/log"
        assert_mirrored
        [ "$(stat -c %i "$P/log")" = "$inode" ]
        eventually has_no_overlay log
    done
    append log 11M
    assert_mirrored
    cmp "$REF/log" "$P/log"
    spillway fsck --deep
}

@test "an edit on the PFS while the volume changes an evicted file leaves both versions" {
    local name
    for name in overwritten appended removed; do evicted $name 10M; done
    overwrite overwritten 1M 1M
    append appended 1000
    overwrite removed 0 10
    for name in overwritten appended removed; do
        echo theirs | tee >(dd of="$REF/$name" bs=1M seek=5 conv=notrunc status=none) |
            dd of="$P/$name" bs=1M seek=5 conv=notrunc status=none
        cp "$P/$name" "$REF/$name.theirs"
    done
    rm "$M/removed"
    eventually cmp "$REF/overwritten" "$M2/overwritten"
    spillway drain
    for name in overwritten appended removed; do cmp "$REF/$name.theirs" "$P/$name"; done
    for name in overwritten appended; do cmp "$REF/$name" "$P/$name".spillway-conflict-*; done
}

@test "a damaged block keeps the new version off the PFS, by name, until it is overwritten" {
    evicted f 20M
    overwrite f 0 1M
    flip "$P/f" $((3 << 20))
    run -1 spillway drain
    [[ $output == */f*checksum* ]]
    overwrite f 3M 1M
    assert_mirrored
    cmp "$REF/f" "$P/f"
}

@test "a write that a full PFS refuses leaves an evicted file as it was" {
    evicted f 20M
    overwrite f 0 1M
    fallocate -l $(($(df --output=avail -k "$P" | tail -n 1) - 2000))K /run/lab/pfs-device/ballast
    run -1 dd if="$REF/f" of="$M/f" bs=1M conv=notrunc,fsync
    [[ $output == *"No space left"* ]]
    cmp "$REF/f" "$M2/f"
    cmp "$REF/f.before" "$P/f"
    rm /run/lab/pfs-device/ballast
    assert_mirrored
}
