#!/usr/bin/env bats
# lab: --brick-size 128M --pfs-size 1G --set quiet-time=1d --set demote-above=100%
# What others put on the PFS, or do to it, shows in the volume.
load ../helpers

lacks() {
    [[ ! -e $1 && ! -L $1 ]]
}

# The importer's DHT learns of a full brick only some time after it has made a file.
imports_a_link_file() {
    stat "$M/$(basename "$(mktemp -p "$P")")" >/dev/null
    [[ -n $(find /run/lab/brick1/data/"${M##*/}" -type f -perm -1000) ]]
}

# leave_inodes COUNT: for imports, on each brick.
leave_inodes() {
    local brick
    for brick in $SPILLWAY_BRICKS; do
        mkdir "$brick/../ballast"
        (cd "$brick/../ballast" && seq $(($(stat -f -c %d .) - $(stat -f -c %c .) / 20 - $1)) | xargs touch)
    done
}

has_mode() {
    [[ $(stat -c %a "$2") == "$1" ]]
}

has_no_subdirectories() {
    [[ -z $(find /run/lab/brick0/data/"${M##*/}" -mindepth 2 -type d) ]]
}

@test "a tree on the PFS shows with all its attributes, and costs nothing until it is used" {
    put_on_pfs a/b/file 3000001
    put_on_pfs a/empty 0
    put_on_pfs untouched/f 1
    truncate -s 5G "$P/a/sparse"
    ln "$P/a/b/file" "$P/a/second name"
    ln -s b/file "$P/a/link"
    touch "$P/a/"$'odd\n\xff' "$P/a/$(printf 'x%.0s' {1..255})"
    chown -h 1234:5678 "$P"/a/{b,b/file,link}
    chmod 2750 "$P/a/b"
    setfacl -m u:99:r "$P/a/b/file"
    setfacl -m d:u:99:rx "$P/a"
    setfattr -n user.colour -v blue "$P"/a/{b,b/file}
    touch -d '2001-02-03 04:05:06.789' "$P"/a/{b,b/file}
    local -r before=$(cd "$P" && find a -printf '%p %n %C@\n')

    [ "$(stat -c '%s %h' "$M/a/b/file")" = '3000001 2' ]
    is stub "$M/a/b/file"
    [ -z "$(on_brick "$M/untouched")$(on_brick "$M/a/empty")" ]

    diff -a <(listing "$P/a") <(listing "$M2/a")
    [ "$(stat -c %i "$M2/a/b/file")" = "$(stat -c %i "$M2/a/second name")" ]
    [ "$(stat -c %y "$M2/a/b")" = "$(stat -c %y "$P/a/b")" ]
    diff <(cd "$P" && getfattr -d a/b a/b/file && getfacl a a/b a/b/file a/empty) \
        <(cd "$M2" && getfattr -d a/b a/b/file && getfacl a a/b a/b/file a/empty)
    cmp "$REF/a/b/file" "$M2/a/link"
    spillway drain
    spillway fsck --deep
    [ "$(cd "$P" && find a -printf '%p %n %C@\n')" = "$before" ]
}

@test "a deep tree is imported, and followed when it is removed" {
    local -r deep=$(printf 'd/%.0s' {1..50})
    put_on_pfs "${deep}f" 1K
    cmp "$REF/${deep}f" "$M/${deep}f"
    rm -r "$P/d"
    spillway refresh "$M"
    lacks "$M/d"
}

@test "what is made, changed, renamed or removed on the PFS shows after a refresh" {
    local name
    mkdir "$REF/own" "$M/own" "$M/own-moved" "$M/own-removed"
    for name in edited removed renamed mode cached; do put own/$name 100K; done
    echo 1 | tee "$M/own-moved/f" >"$M/own-removed/f"
    spillway evict "$M"
    spillway recall "$M/own/cached"
    for name in edited removed renamed mode cached; do put_on_pfs theirs/$name 100K; done
    for name in moved removed; do put_on_pfs theirs-$name/sub/f 1K; done
    diff -r "$P" "$M"
    spillway recall "$M/theirs/cached"

    for name in own theirs; do
        echo more | tee -a "$P/$name/edited" "$P/$name/cached" >"$P/$name/new"
        rm -r "$P/$name/removed" "$P/$name-removed"
        mv "$P/$name/renamed" "$P/$name/other"
        mv "$P/$name-moved" "$P/$name/below"
        chmod 604 "$P/$name/mode"
        chown 7:8 "$P/$name/mode" "$P/$name"
        setfattr -n user.colour -v red "$P/$name/mode"
    done
    local -r expected=$(listing "$P")
    as_user spillway refresh "$M/own/removed"
    lacks "$M/own/removed"
    lacks "$M/theirs-moved"
    diff <(echo "$expected") <(listing "$M")
    diff -r "$P" "$M"
    [ "$(getfattr --only-values -n user.colour "$M/own/mode")" = red ]
    spillway drain
    diff <(echo "$expected") <(listing "$P")
    spillway fsck
}

@test "without a command, a change shows after revalidate-time" {
    put_on_pfs f 1K
    [ -e "$M/f" ]
    volume_set user.xlator.tier.revalidate-time 1s
    rm "$P/f"
    PATIENCE=25 eventually lacks "$M/f"
    volume_set user.xlator.tier.revalidate-time 30s
}

@test "an open always checks, and a reader never gets parts of two versions" {
    put own 2M
    spillway drain
    put_on_pfs theirs 2M
    local name
    for name in own theirs; do
        cmp "$REF/$name" "$M/$name"
        head -c 2M /dev/urandom | dd of="$P/$name" conv=notrunc status=none
        cmp "$P/$name" "$M/$name"
    done

    put_on_pfs replaced 64M
    put_on_pfs edited 64M
    python3 - "$M" "$P" "$REF" <<-'END'
		import os, sys
		mount, pfs, reference = sys.argv[1:]
		replaced, edited = (open(f"{mount}/{name}", "rb", 0) for name in ("replaced", "edited"))
		start = replaced.read(4096), edited.read(4096)
		open(f"{pfs}/new", "w").write("new")
		os.rename(f"{pfs}/new", f"{pfs}/replaced")
		os.pwrite(os.open(f"{pfs}/edited", os.O_WRONLY), b"edit", 60 << 20)
		assert start[0] + replaced.read() == open(f"{reference}/replaced", "rb").read()
		try:
		    assert start[1] + edited.read() == open(f"{reference}/edited", "rb").read()
		except OSError:
		    pass
	END
    diff -r "$P" "$M"
}

@test "the volume changes, renames and removes what it found, and the PFS follows" {
    local name root
    for name in small moved removed replaced mode emptied d/sub/f gone/sub/f; do put_on_pfs $name 100K; done
    put_on_pfs large 9M
    for root in "$P" "$REF"; do ln -s small "$root/link" && ln -s small "$root/unlinked"; done
    overwrite small 5000 100
    overwrite large 8000000 2000000
    put emptied 5K
    for root in "$M" "$REF"; do
        (cd "$root" && mv moved replaced && rm -r removed gone unlinked && chmod 600 mode && mv d e && mv link e && ln mode linked)
    done
    rm "$REF/.new"
    diff -r --no-dereference "$REF" "$M2"
    assert_mirrored
    diff -r --no-dereference "$REF" "$P"
    [ "$(stat -c %a "$P/mode")" = 600 ]
    holds '.conflicting_files == 0'
    spillway fsck --deep
}

@test "a change by name goes to the version that the PFS has now" {
    local name
    for name in truncated mode removed; do put_on_pfs $name 1K; done
    ls -l "$M"
    echo more | tee -a "$P"/{truncated,mode,removed}
    python3 -c 'import os, sys; os.truncate(sys.argv[1], 1026)' "$M/truncated"
    chmod 600 "$M/mode"
    rm "$M/removed"
    assert_mirrored
    [ "$(cd "$P" && stat -c '%n %s %a' -- * | xargs)" = 'mode 1029 600 truncated 1026 644' ]
}

@test "a file that others have edited is replaced without a conflict, once its hidden link is gone" {
    put f 1K
    spillway drain
    echo more >>"$P/f"
    cmp "$P/f" "$M/f"
    put new 1K
    spillway drain
    [ "$(stat -c %h "$P/f")" = 1 ]
    mv "$M/new" "$M/f"
    assert_mirrored
}

@test "a purge removes what is drained, and keeps what is dirty" {
    mkdir "$M/d" "$REF/d"
    put d/clean 1K
    put d/stub 1K
    put d/dirty 1K
    spillway drain
    spillway evict "$M/d/stub"
    put d/dirty 2K
    rm -r "$P/d"
    spillway refresh "$M"
    [ "$(ls "$M/d")" = dirty ]
    assert_mirrored
    cmp "$REF/d/dirty" "$P/d/dirty"
    spillway fsck
}

@test "changes on both sides keep both versions" {
    put_on_pfs f 100K
    overwrite f 0 10
    echo theirs >"$P/new" && mv "$P/new" "$P/f"
    spillway drain
    [ "$(<"$P/f")" = theirs ]
    cmp "$REF/f" "$P"/f.spillway-conflict-*
    cmp "$REF/f" "$M2/f"
}

@test "nobody reads or changes through the volume what they could not on the PFS" {
    local name
    for name in open private denied closed/f later/f later-file; do put_on_pfs $name 1K; done
    chmod 600 "$P/private"
    chmod 700 "$P/closed"
    setfacl -m u:1234:- "$P/denied"
    as_user cat "$M"/{open,later/f,later-file} >/dev/null
    for name in private denied closed/f; do run -1 as_user cat "$M/$name"; done
    run -2 as_user ls "$M/closed"
    run ! as_user sh -c "echo x >>$M/open"
    run -1 as_user rm -f "$M/open"

    chmod 700 "$P/later" "$P/later-file"
    run -1 as_user cat "$M/later/f"
    run -1 as_user cat "$M/later-file"
    lacks "$SPILLWAY_MOUNT/.spillway"
    cmp "$REF/open" "$P/open"
}

@test "a special file or a PFS that is away gives an error for that path, and is no removal" {
    put own 1K
    put_on_pfs d/seen 1K
    put_on_pfs d/unseen 1K
    mkfifo "$P/fifo"
    run -1 stat "$M/fifo"
    [[ $output == *'not supported'* && $(ls "$M") == $'d\nown' ]]
    [ -e "$M/d/seen" ]

    lab kill pfs
    spillway refresh "$M"
    run -1 stat "$M2/d/unseen"
    [[ $output == *'Input/output error'* ]]
    run -1 cat "$M2/d/seen"
    [ -e "$M2/d/seen" ]
    cmp "$REF/own" "$M2/own"
    put new 1K

    lab start pfs
    rm "$P/fifo"
    assert_mirrored
    diff -r "$REF" "$M"
}

@test "pin and prefetch take paths never seen before, and release leaves files visible" {
    put_on_pfs input/pinned 2M
    put_on_pfs restart/f 2M
    spillway pin "$M/input/pinned"
    spillway prefetch "$M/restart"
    is clean "$M/input/pinned" "$M/restart/f"

    mkdir "$M/out" "$REF/out"
    put out/f 1M
    spillway release "$M"/{out,input,restart}
    [ -z "$(on_brick "$M/out")$(on_brick "$M/input")" ]
    diff -r "$REF" "$M"
    spillway drain
    [ "$(stat -c %h "$P/out/f")" = 1 ]
}

@test "a brick that is short of inodes forgets cold names, and they can be used again" {
    local brick
    spillway drain
    mkdir "$P"/d{1..16}
    for brick in {1..16}; do (cd "$P/d$brick" && seq 200 | xargs touch); done
    echo last >"$P/d1/1"
    leave_inodes 2000
    local -r found=$(find "$M" -type f | wc -l) first=$(<"$M2/d1/1")
    run put own 1K
    for brick in $SPILLWAY_BRICKS; do rm -r "$brick/../ballast"; done
    [ "$found $first $status" = "3200 last 0" ] || { echo "$found $first $output" && false; }
    (($(find /run/lab/brick?/data/"${M##*/}" -type f | wc -l) < 3200))
    [ "$(find "$P"/d* -type f | wc -l)" = 3200 ]
    rm -r "$P"/d*
    spillway refresh "$M"
}

@test "it forgets directories too, and listings are whole meanwhile" {
    local brick mount listers=()
    spillway drain
    mkdir -p "$P"/d{1..20}/{1..20}
    touch "$P"/d{1..20}/{1..20}/{a,b,c}
    leave_inodes 1200
    for mount in "$M" "$M2"; do
        (cd "$mount" && find . 2>&1 | sort >"$REF/${#listers[@]}") 3>&- &
        listers+=($!)
    done
    wait "${listers[@]}"
    run eventually has_no_subdirectories
    for brick in $SPILLWAY_BRICKS; do rm -r "$brick/../ballast"; done
    ((status == 0))
    for mount in 0 1; do diff <(cd "$P" && find . | sort) "$REF/$mount"; done
    diff -r "$P/d1" "$M/d1"
    rm -r "$P"/d*
    spillway refresh "$M"
}

# melt DIRECTORY STEP: runs LAMMPS there from that step's restart file, up to the 80th.
melt() {
    (cd "$1" && OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self \
        lmp -var step "$2" -in "$BATS_TEST_DIRNAME/../slurm/melt.lmp" -log none)
}

@test "LAMMPS restarts through the mount from the PFS's checkpoint, and the other way round" {
    needs_site_tools LAMMPS
    spillway drain
    melt "$P" 0
    rm "$P"/{restart.7[2-8],restart.80,final.data}
    melt "$M" 70
    spillway drain
    mv "$P/final.data" "$REF"
    melt "$P" 78
    [[ $(head -n 1 "$M2/final.data") == *'timestep = 80'* ]]
    [ "$(wc -l <"$M2/final.data")" = "$(wc -l <"$REF/final.data")" ]
    diff -r "$P" "$M"
}

@test "random operations in turn on the volume and on the PFS match a plain directory" {
    "$SOURCE_ROOT/scripts/trial" model --shared --seed 7 --operations 2000
}

@test "a lookup that meets a half imported change of a directory does not undo it on the PFS" {
    local brick name
    spillway drain
    for brick in $SPILLWAY_BRICKS; do
        name=$(basename "$(mktemp -u)")
        install -d -m 755 "$P/$name"
        stat "$M/$name"
        chmod 700 "$P/$name" "$brick/${M##*/}/$name"
        stat "$M2/$name"
        spillway drain
        [ "$(stat -c %a "$P/$name")" = 700 ]
        eventually has_mode 700 "$M2/$name"
    done
}

@test "a directory shows its new owner and mode after a refresh, while another client keeps looking it up" {
    mkdir "$M/d"
    spillway drain
    lab uncache
    python3 - "$M/d" "$M2/d" "$P/d" <<-'EOF'
		import os, random, sys, threading
		watched, shown, changed = sys.argv[1:]
		chance = random.Random(1)
		def watch():
		    while True:
		        os.stat(watched)
		def rights(path):
		    status = os.stat(path)
		    return status.st_mode, status.st_uid, status.st_gid
		threading.Thread(target=watch, daemon=True).start()
		for number in range(400):
		    if number % 2:
		        os.chmod(changed, chance.choice((0o700, 0o750, 0o755)))
		    else:
		        os.chown(changed, number, number + 1)
		    os.getxattr(os.environ["SPILLWAY_MOUNT"], "glusterfs.spillway.refresh")
		    assert rights(shown) == rights(changed), number
	EOF
}

@test "a directory that its own brick has lost in a power failure is shown again" {
    local name gfid
    for name in {1..12}; do put_on_pfs "$name/f" 1; done
    ls "$M"
    lab kill brick 1
    for name in {1..12}; do
        gfid=$(find /run/lab/brick1/data/.glusterfs -lname "*/$(gfid_of "$M")/$name")
        rm -d "$gfid" "/run/lab/brick1/data/${M##*/}/$name"
    done
    lab start brick 1
    lab remount
    for name in {1..6}; do eventually cmp "$REF/$name/f" "$M/$name/f"; done
    diff -r "$REF" "$M2"
}

@test "a name that DHT puts on another brick is listed once" {
    local -r ballast=/run/lab/brick1/ballast
    spillway drain
    (cd "$P" && seq 100 | xargs touch)
    mkdir $ballast
    (cd $ballast && seq $(($(stat -f -c %c .) / 4)) | xargs touch)
    volume_set cluster.min-free-inodes 80%
    eventually imports_a_link_file
    local -r names=$(ls "$M2")
    volume_set cluster.min-free-inodes 5%
    rm -r $ballast
    [ "$names" = "$(ls "$P")" ]
    diff -r "$P" "$M"
}
