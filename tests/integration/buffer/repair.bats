#!/usr/bin/env bats
# lab: --brick-size 128M --set quiet-time=1d --set demote-above=100%
# fsck, purges, restore, and leaving Spillway.
load ../helpers

# finds JQ-CONDITION [OPTION...]
finds() {
    { spillway fsck --json "${@:2}" || true; } | jq -e "def kinds: [.findings[] | [.kind, .path]] | unique | map(first); $1"
}

@test "fsck finds what was done to the PFS and to Redis, and repairs it" {
    local name key
    for name in clean rotten unhidden bare; do put $name 200K; done
    spillway drain
    spillway evict "$M"/{unhidden,bare}
    finds '.consistent and .files == 4'

    flip "$P/rotten" 100
    rm "$(copies "$(gfid_of "$M/unhidden")")" "$(copies "$(gfid_of "$M/bare")")"{,.sums}
    name=$(copies "$(gfid_of "$M/clean")")
    cp "$name" "${name%.*}.0000000000000003"
    key=$(redis-cli --scan --pattern 'spillway:1:*:files' | head -n 1)
    redis-cli hset "$key" "$(redis-cli hkeys "$key" | head -n 1)" 'stub 1 2'
    run -1 spillway fsck
    finds 'kinds == ["leak", "lost", "lost", "redis"]'
    finds '.consistent and any(.findings[]; .path | endswith("rotten"))' --repair --deep
    finds '.faults == 0' --deep
    assert_mirrored
    diff -r "$REF" "$M"

    redis-cli flushall
    spillway fsck
    [[ -n $(redis-cli --scan --pattern 'spillway:1:*:files') ]]
}

@test "fsck takes what others have removed or edited on the PFS for no fault" {
    local name
    for name in edited removed; do put $name 200K; done
    ln -s edited "$M/link"
    mkdir "$M/empty"
    spillway evict "$M"
    truncate -s 5 "$P/edited"
    rm -r "$P"/{removed,link,empty}
    finds '.consistent'
    assert_mirrored
    [ "$(ls "$P")" = edited ]
}

@test "a purge that honours the list takes nothing needed, and a damaged only copy is reported" {
    put $'odd\nname' 100K
    put taken 100K
    spillway evict "$M"
    echo junk >"$P/junk"
    comm -z -23 <(find "$SPILLWAY_PFS" ! -type d -print0 | sort -z) <(spillway exempt --null | sort -z) >"$REF/.purged"
    cmp "$REF/.purged" <(printf '%s\0' "$P/junk")

    flip "$P/taken" 100
    rm "$(copies "$(gfid_of "$M/taken")")"
    configure fsck-interval=1s
    eventually holds '.lost_files == 1 and any(.problems[]; contains("spillway fsck"))'
    configure fsck-interval=never
    finds "(.consistent | not) and .findings[0].path == \"/${M##*/}/taken\" and .lost_files == 1" --repair
    cp "$REF/taken" "$P/taken"
    spillway fsck --repair
    cmp "$REF/taken" "$M2/taken"
    holds .healthy
}

@test "restore presents a tree that was already on the PFS, without copying it" {
    local inode long
    long=$(printf 'n%.0s' {1..255})
    spillway drain
    mkdir -p "$REF/d/e"
    head -c 9M /dev/urandom >"$REF/d/large"
    echo text | tee "$REF/d/e/$long" "$REF/d/"$'a\nb' "$REF/linked" >"$REF/secret"
    ln "$REF/linked" "$REF/d/linked"
    touch "$REF/empty"
    truncate -s 1G "$REF/sparse"
    ln -s /etc "$REF/outside"
    chown -hR 1234:99 "$REF/d" "$REF/outside"
    chmod 600 "$REF/secret"
    setfacl -m u:77:rx,d:u:78:r "$REF/d"
    setfacl -m u:77:r "$REF/d/large"
    setfattr -n user.origin -v far "$REF/d" "$REF/d/large"
    cp -a "$REF/." "$P"
    put own 1K
    cp -p "$REF/own" "$M"
    echo older >"$P/own"
    inode=$(stat -c %i "$P/d/large")

    spillway restore --json "$M" | jq -e '.files == 7 and .copied_files == 0'
    is stub "$M/d/large"
    [ "$(<"$P/own")" = older ]
    rm "$P/own"
    eventually holds '.conflicting_files == 0'
    [[ $(stat -c %i "$P/d/large") == "$inode" && $M/linked -ef $M/d/linked ]]
    lab remount
    diff -a <(listing "$REF") <(listing "$M")
    diff -a <(listing "$REF") <(listing "$P")
    diff -r -x sparse --no-dereference "$REF" "$M"
    diff <(cd "$REF" && getfacl d d/large && getfattr -d d d/large) <(cd "$M" && getfacl d d/large && getfattr -d d d/large)
    overwrite d/large 5000 10
    cmp "$REF/d/large" "$M2/d/large"
    spillway fsck --deep
}

@test "restore works under a low soft limit on open files" {
    local i
    spillway drain
    for i in {1..40}; do echo "$i" >"$REF/f$i"; done
    cp "$REF"/* "$P"
    (ulimit -Sn 64 && spillway restore --json "$M") | jq -e '.files == 40'
    diff -r "$REF" "$M2"
}

@test "a lost brick's files come back from the PFS, and so does a whole lost volume" {
    local i
    mkdir "$M/d" "$REF/d"
    for i in {1..10}; do put "d/f$i" $((i * 30000)); done
    spillway drain
    lab wipe brick 0
    diff -r "$REF" "$P"
    lab start brick 0
    lab remount
    finds 'kinds == ["orphans"]'
    spillway restore
    diff -r "$REF" "$M2"
    spillway fsck

    gluster --mode=script volume create other "$HOSTNAME:/run/lab/brick0/other" force
    run -1 spillway enable other --pfs "$SPILLWAY_PFS" --take-over
    [[ $output == *'belongs to volume burst, which still exists'* ]]
    gluster --mode=script volume delete other

    lab unmount
    gluster --mode=script volume stop burst
    gluster --mode=script volume delete burst
    rm -rf /run/lab/brick?/data
    gluster --mode=script volume create burst "$HOSTNAME":/run/lab/brick{0,1}/data force
    run -1 spillway enable --pfs "$SPILLWAY_PFS" --take-over --resilience
    run -1 spillway enable --pfs "$SPILLWAY_PFS"
    spillway enable --pfs "$SPILLWAY_PFS" --take-over
    lab restart
    spillway restore --json | jq -e '.files >= 10 and .copied_files == 0'
    diff -r "$REF" "$M2"
    spillway fsck
}

@test "a copy has its file's owner, mode and ACL, and loses an ACL with it" {
    put f 1K
    chown 1234:99 "$M/f"
    setfacl -m u:77:rw,g::-,o::- "$M/f" "$M"
    spillway drain
    diff <(cd "$M" && getfacl . f) <(cd "$P" && getfacl . f)
    setfacl -b "$M/f"
    chgrp 98 "$M/f"
    spillway drain
    diff <(cd "$M2" && getfacl f) <(cd "$P" && getfacl f)
}

@test "after gluster volume reset, no brick serves a stub's zeros" {
    is_slow
    put f 1M
    spillway evict "$M/f"
    gluster --mode=script volume reset burst
    volume_set performance.io-thread-count 8 # a brick must survive a second such volfile
    lab remount
    cmp "$REF/f" "$M2/f"
    gluster --mode=script volume stop burst
    run ! gluster --mode=script volume start burst
    spillway enable --pfs "$SPILLWAY_PFS"
    lab restart
    cmp "$REF/f" "$M2/f"
}

@test "disable --recall returns the volume to stock with all its data, or refuses" {
    put stub 9M
    put direct 9M
    put large 150M
    spillway evict "$M"
    run -1 spillway disable --recall
    [[ $output == *'the buffer is full'* ]]
    rm "$M/large" "$REF/large"
    spillway evict "$M"
    overwrite direct 100 100
    spillway disable --recall
    lab remount
    diff -r -x .new "$REF" "$M"
    spillway enable --pfs "$SPILLWAY_PFS"
    lab remount
}
