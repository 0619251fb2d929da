#!/usr/bin/env bats
# lab: --tripwire --brick-size 128M --pfs-size 600M --set quiet-time=1d --set demote-above=100%
# No version of a file is lost when others change the PFS, or when calls to it fail.
load ../helpers

# conflict_file NAME: the path of the volume's version on the PFS.
conflict_file() {
    echo "$P/$1".spillway-conflict-*
}

@test "a file that someone else made or changed is kept, with the volume's beside it" {
    local name names=(made edited replaced renamed)
    for name in edited replaced removed; do put $name 100K; done
    spillway drain
    lab kill daemon
    for name in made edited replaced source; do put $name 90K; done
    mv "$M/source" "$M/renamed" && mv "$REF/source" "$REF/renamed"
    rm "$M/removed"
    echo theirs | tee "$P/made" "$P/renamed" "$P/new" "$P/removed" >"$P/edited"
    mv "$P/new" "$P/replaced"
    lab start daemon
    spillway drain
    for name in "${names[@]}"; do
        [ "$(<"$P/$name")" = theirs ]
        cmp "$REF/$name" "$(conflict_file "$name")"
        cmp "$REF/$name" "$M2/$name"
    done
    [ "$(<"$P/removed")" = theirs ]

    lab kill daemon
    lab start daemon
    eventually holds '.conflicting_files == 4 and any(.problems[]; contains("conflict"))'
    explains "$M/made" '.conflict and (.why | contains("made.spillway-conflict-"))'
    [ "$(spillway metrics | awk '/^spillway_conflicting_files/ { n += $2 } END { print n }')" = 4 ]
    spillway fsck

    put made 80K
    spillway drain
    cmp "$REF/made" "$(conflict_file made)"
    rm "$P/made" "$(conflict_file edited)" "$M/replaced" "$M/renamed"
    eventually cmp "$REF/made" "$P/made"
    eventually holds '.conflicting_files == 0 and .healthy'
    [ "$(cd "$P" && echo *)" = 'edited made removed renamed replaced' ]
}

@test "a file whose time alone was changed is still Spillway's" {
    put f 1M
    spillway drain
    touch -d tomorrow "$P/f"
    put f 2M
    assert_mirrored
}

@test "eviction makes no conflict of an edit that the volume cannot follow at once" {
    local evictor
    put f 100K
    spillway drain
    exec 5<>"$M/f"
    echo theirs >"$P/f"
    spillway evict "$M/f" 5>&- 3>&- &
    evictor=$!
    eventually grep -q 'until the volume can follow' /run/lab/log/spillwayd.log 5>&-
    exec 5>&-
    wait $evictor
    spillway drain
    [[ $(ls "$P") == f && $(<"$M2/f") == theirs ]]
}

@test "a drained file that is edited on the PFS takes the new bytes" {
    local name
    for name in longer shorter emptied cached; do put $name 9M; done
    spillway drain
    spillway evict "$M"/{longer,shorter,emptied}
    echo more >>"$P/longer"
    echo less | tee "$P/cached" >"$P/shorter"
    : >"$P/emptied"
    eventually cmp "$P/shorter" "$M2/shorter"
    spillway evict "$M"
    lab remount
    for name in longer shorter emptied cached; do cmp "$P/$name" "$M/$name"; done
    [[ $(<"$M/shorter") == less && $(<"$P/cached") == less && $(tail -c 5 "$M/longer") == more ]]
    holds '.conflicting_files == 0'
    spillway fsck --deep
}

@test "a user's new directory does not take over another's on the PFS" {
    chmod 777 "$M"
    spillway drain
    lab kill daemon
    as_user sh -c "mkdir -m 777 $M/private && echo mine >$M/private/f"
    install -d -o 99 -m 700 "$P/private"
    echo secret >"$P/private/f"
    lab start daemon
    spillway drain
    [[ $(stat -c '%u %a' "$P/private") == '99 700' && $(<"$P/private/f") == secret ]]
    [ "$(cat "$(conflict_file private)/f")" = mine ]
}

@test "others' files outlast the volume's replacing or removing their directory" {
    mkdir "$M/again" "$M/gone"
    echo 1 | tee "$M/again/f" >"$M/gone/f"
    spillway drain
    lab kill daemon
    rm -r "$M/again" "$M/gone"
    mkdir "$M/again"
    echo 2 >"$M/again/f"
    echo theirs | tee "$P/again/theirs" >"$P/gone/theirs"
    lab start daemon
    spillway drain
    [ "$(cat {"$P","$M2"}/{again/f,again/theirs,gone/theirs} | xargs)" = '2 theirs theirs 2 theirs theirs' ]
}

@test "stubs outlast a purge of the hidden links, and of all of .spillway" {
    local name
    put small 1K
    for name in read written renamed; do put $name 9M; done
    spillway evict "$M"
    find "$SPILLWAY_PFS/.spillway/copies" -type f ! -name '*.sums' -delete
    mv "$M/renamed" "$M/moved" && mv "$REF/renamed" "$REF/moved"
    overwrite written 100 100
    spillway drain
    diff -r -x .new "$REF" "$M2"
    diff -r -x .new "$REF" "$P"

    rm -r "$SPILLWAY_PFS/.spillway"
    lab kill brick 0 && lab kill brick 1 && lab unmount && lab restart
    diff -r -x .new "$REF" "$M2"
    spillway enable
    spillway fsck --repair
    rm "$M/read"
    assert_mirrored
}

@test "a read-only descriptor changes nothing, and a range is zeroed or refused" {
    put f 9M
    spillway evict "$M/f"
    python3 - "/${M##*/}/f" <<-'END'
		import ctypes, os, sys
		api, long = ctypes.CDLL("libgfapi.so.0"), ctypes.c_long
		api.glfs_new.restype = api.glfs_open.restype = ctypes.c_void_p
		volume = ctypes.c_void_p(api.glfs_new(os.environb[b"SPILLWAY_VOLUME"]))
		api.glfs_set_volfile_server(volume, b"tcp", os.uname().nodename.encode(), 24007)
		api.glfs_set_logging(volume, b"/dev/null", 0)
		assert api.glfs_init(volume) == 0
		results = []
		for call, *arguments in (
		    (api.glfs_ftruncate, long(0), None, None),
		    (api.glfs_discard, long(0), long(4096)),
		    (api.glfs_zerofill, long(0), long(4096)),
		    (api.glfs_fallocate, 0, long(9 << 20), long(4096)),
		):
		    results.append(call(ctypes.c_void_p(api.glfs_open(volume, sys.argv[1].encode(), os.O_RDONLY)), *arguments))
		os._exit(results != [-1] * 4)
	END
    run -1 fallocate --zero-range -o 4096 -l 4096 "$M/f"
    is stub "$M/f"
    cmp "$REF/f" "$M2/f"
    cmp "$REF/f" "$P/f"
    fallocate -l 10M "$M/f"
}

fill_pfs() {
    local size
    touch /run/lab/pfs-device/ballast
    xfs_freeze -f /run/lab/pfs-device && xfs_freeze -u /run/lab/pfs-device # frees removed files' blocks
    for size in 64M 1M 64K 4K; do
        while fallocate -o "$(stat -c %s /run/lab/pfs-device/ballast)" -l $size /run/lab/pfs-device/ballast; do :; done
    done
}

@test "a command fails, and does not try for ever, when an edit cannot be taken over on a full PFS" {
    put stub 200K
    put model 1K
    spillway evict "$M"
    fill_pfs
    printf edit | dd of="$P/stub" conv=notrunc status=none
    put new 200K
    mv "$M/new" "$M/model"
    run cat "$M2/stub"
    run -1 timeout "${PATIENCE-60}" spillway evict "$M"
    [[ $output == *'the PFS is full'* ]]
}

@test "an edit of the same size is followed on a full PFS" {
    put stub 200K
    spillway evict "$M"
    fill_pfs
    printf edit | dd of="$P/stub" conv=notrunc status=none
    cmp "$P/stub" "$M2/stub"
    rm /run/lab/pfs-device/ballast
    spillway fsck --deep
}

@test "a write that a full PFS refuses leaves the file readable, though the brick forgets it" {
    local size
    put f 4160K
    truncate -s 64M "$M/f"
    spillway evict "$M/f"
    lab kill daemon
    overwrite f 0 4096
    fill_pfs
    run ! dd if=/dev/urandom of="$M/f" bs=128K seek=32 count=1 iflag=fullblock conv=notrunc,fsync
    rm /run/lab/pfs-device/ballast
    forget "$M/f"
    lab start daemon
    spillway evict "$M/f"
    cmp -n 4M "$REF/f" "$M2/f"
    cat "$M2/f" >/dev/null
    spillway fsck --deep
}

@test "the threads that write to the PFS cannot exceed a quota" {
    local status threads=0
    put f 9M
    spillway evict "$M/f"
    overwrite f 0 100
    obeys() { ((($(awk '/^CapEff/ { print "0x" $2 }' "$1") >> 24 & 1) == 0)); }
    for status in $(movers); do obeys "/proc/$status/status"; done
    while read -r status; do
        if obeys "$status"; then threads=$((threads + 1)); fi
    done < <(grep -l 'Name:.*swremote' /proc/[0-9]*/task/*/status)
    ((threads > 0))
}

@test "an open that races with a removal fails, or gives a descriptor that works" {
    python3 "$BATS_TEST_DIRNAME/racing_opens.py" "$M" "$M2"
}

@test "a brick starts though a handle cannot be put back, and keeps that file's copy" {
    put old 100K
    put other 100K
    spillway evict "$M"
    lab kill daemon
    mv "$M/old" "$M/f"
    local gfid handles
    gfid=$(gfid_of "$M/f") handles=$(on_brick "$M/f")
    handles=${handles%/data/*}/data/.glusterfs/${gfid:0:2}/${gfid:2:2}
    lab kill brick 0 && lab kill brick 1 && lab unmount
    rm "$handles/$gfid"
    chattr +i "$handles"
    lab restart
    cmp "$REF/other" "$M2/other"
    spillway drain || true
    has_copy "$gfid"
    chattr -i "$handles"
    cmp "$REF/old" "$M2/f"
    assert_mirrored
}

@test "the PFS has a second user, and fails now and then" {
    configure quiet-time=100ms
    "$SOURCE_ROOT/scripts/trial" sharing --seed 42 --operations 1000
}

@test "copies without fingerprints and journal entries of version 1 are taken over" {
    local brick entry kind flags gfid copy place
    for name in rewritten renamed removed; do put $name 100K; done
    spillway evict "$M"
    lab kill daemon
    for root in "$M" "$REF"; do mv "$root/renamed" "$root/moved" && rm "$root/removed"; done
    for brick in 0 1; do lab kill brick $brick; done
    rm -r "$SPILLWAY_PFS/.spillway/fingerprints"
    for brick in $SPILLWAY_BRICKS; do
        rm -f "$brick"/.glusterfs/spillway/{fingerprinted,members,origin}
        for entry in "$brick"/.glusterfs/spillway/journal/*; do
            [[ -L $entry ]] || continue
            read -r flags gfid copy _ _ _ place < <(readlink "$entry")
            kind=${flags:1:1}
            ln -sfn "1${kind/[CAS]/F}${flags:2:1} $gfid $copy $place" "$entry"
        done
    done
    lab unmount
    lab restart
    put rewritten 50K
    spillway drain
    diff -r "$REF" "$P"
    diff -r "$REF" "$M2"
    holds '.conflicting_files == 0'
    spillway fsck
}

@test "after disable, no hidden link keeps a removed file's space, and enable finds no conflict" {
    put removed 1M
    put changed 1M
    put same 1M
    spillway evict "$M"
    spillway disable --recall
    [ "$(stat -c %h "$P"/* | xargs)" = '1 1 1' ]
    lab remount
    put changed 2M
    spillway enable --pfs "$SPILLWAY_PFS"
    lab remount
    assert_mirrored
}
