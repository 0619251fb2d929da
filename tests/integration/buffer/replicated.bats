#!/usr/bin/env bats
# lab: --replicas 2 --brick-size 128M --set quiet-time=1d --set demote-above=100%
# A replicated volume, and self-heal.
load ../helpers

@test "either replica alone serves an evicted file, and the tree follows" {
    local brick
    mkdir "$M/d" "$REF/d"
    put d/f 2M
    put gone 1M
    spillway evict "$M"
    mv "$M/d" "$M/e"
    rm "$M/gone"
    assert_mirrored
    for brick in 0 1; do
        lab kill brick $brick
        lab remount
        cmp "$REF/d/f" "$M/e/f"
        lab start brick $brick
    done
}

@test "a tree that self-heal removes in one call leaves no copies on the PFS, and a renamed one stays" {
    mkdir -p "$M/d/below" "$REF/d/below"
    put d/stub 1M
    spillway evict "$M"
    put d/below/clean 1M
    ln -s stub "$M/d/link"
    mkdir "$M/old" "$REF/old"
    put old/f 1M
    spillway drain
    lab kill brick 1
    rm -r "$M/d"
    mv "$M/old" "$M/new"
    eventually test ! -e "$P/d"
    lab start brick 1
    is_cleaned_up() { healed && [[ -z $(find /run/lab/brick1/data/.glusterfs-anonymous-inode-* -mindepth 1) ]]; }
    eventually is_cleaned_up
    spillway drain
    [[ $(ls "$P") == new && -z $(find "$SPILLWAY_PFS"/.glusterfs-anonymous-inode-* -mindepth 1) ]]
    cmp "$REF/old/f" "$P/new/f"
    [[ $(stat -c %a "$SPILLWAY_PFS"/.glusterfs-anonymous-inode-*) == 700 ]]
    spillway fsck
}

@test "a file whose rename a replica has missed stays, and opens while it is in the anonymous directory too" {
    local kind
    put f 1K
    spillway drain
    volume_set cluster.self-heal-daemon off
    lab kill brick 1
    mv "$M/f" "$M/g"
    mv "$REF/f" "$REF/g"
    put f 1K
    lab start brick 1
    is_set_aside() { stat "$M"/{f,g} && [[ -n $(find /run/lab/brick1/data/.glusterfs-anonymous-inode-* -type f) ]]; }
    eventually is_set_aside
    # Only the self-heal daemon would empty that directory.
    for kind in entry data metadata; do volume_set "cluster.$kind-self-heal" on; done
    has_followed() { ls "$M" && cat "$M"/{f,g} >/dev/null && test -e "$P/g"; }
    eventually has_followed
    cmp "$REF/g" "$P/g"
    spillway drain
    for kind in entry data metadata; do volume_set "cluster.$kind-self-heal" off; done
    lab kill brick 0
    spillway refresh "$M"
    run cmp "$REF/g" "$M/g"
    lab start brick 0
    volume_set cluster.self-heal-daemon on
    ((status == 0))
    eventually healed
}

@test "a replica that has missed a rename or a chmod does not undo it on the PFS" {
    put f 1K
    spillway drain
    lab kill daemon
    mkdir "$M/first" "$M/private"
    chmod 666 "$M/f"
    lab kill brick 1
    chmod 700 "$M"/{f,private}
    mv "$M/first" "$M/second"
    mkdir "$M/first"
    lab start daemon
    eventually test -d "$P/second" -a -d "$P/first"
    volume_set cluster.self-heal-daemon off
    lab start brick 1
    timeout 2 spillway drain || true # it waits for the heal
    run find "$P" -mindepth 1 -printf '%f %m\n'
    volume_set cluster.self-heal-daemon on
    [[ $(sort <<<"$output" | xargs) == 'f 700 first 755 private 700 second 755' ]]
    eventually healed
    assert_mirrored
}

@test "a replica that replays outdated renames takes no name from the file that has it now" {
    local name
    for name in back first second third; do put $name 1K; done
    spillway drain
    lab kill daemon
    mv "$M/back" "$M/away"
    mv "$M/first" "$M/latest"
    mkdir "$M/either"
    lab kill brick 1
    rmdir "$M/either"
    mv "$M/third" "$M/either"
    mv "$M/away" "$M/back"
    mv "$M/second" "$M/latest"
    lab start daemon
    eventually cmp "$REF/second" "$P/latest"
    volume_set cluster.self-heal-daemon off
    lab start brick 1
    eventually holds '.complete and .journal_entries == 0'
    run cmp <(cat "$REF"/{back,second,third}) <(cat "$P"/{back,latest,either})
    volume_set cluster.self-heal-daemon on
    ((status == 0))
    eventually healed
    spillway drain
    spillway refresh "$M"
    cmp "$REF/back" "$M/back"
    cmp "$REF/second" "$M/latest"
    cmp "$REF/third" "$M/either"
    assert_mirrored
}

@test "self-heal compares and copies a stub's real bytes" {
    volume_set cluster.data-self-heal-algorithm diff
    put changed 12M
    spillway evict "$M"
    lab kill brick 1
    echo new | tee >(dd of="$REF/changed" bs=1 seek=5M conv=notrunc) |
        dd of="$M/changed" bs=1 seek=5M conv=notrunc,fsync
    put added 1M
    # With a brick down this fails, but only after the running brick has taken it on.
    run -1 spillway evict "$M"
    eventually is stub "$M/changed" "$M/added"
    lab start brick 1
    eventually healed
    lab kill brick 0
    lab remount
    diff -r "$REF" "$M"
    lab start brick 0
    assert_mirrored
}

@test "replicas stay equal when the PFS file is edited while the volume overwrites it" {
    put f 12M
    spillway evict "$M"
    overwrite f 1M 1M
    echo theirs | dd of="$P/f" bs=1M seek=5 conv=notrunc status=none
    echo theirs | dd of="$REF/f" bs=1M seek=5 conv=notrunc status=none # it was the only copy of those bytes
    cp "$P/f" "$REF/theirs"
    spillway drain
    cmp "$REF/theirs" "$P/f"
    cmp "$REF/f" "$P"/f.spillway-conflict-*
    for brick in 0 1; do
        lab kill brick $brick
        lab remount
        cmp "$REF/f" "$M/f"
        lab start brick $brick
    done
}

@test "two importers agree while one of them has yet to reach a restarted replica" {
    local i
    put_on_pfs d0/f 1K
    cmp "$REF/d0/f" "$M/d0/f"
    lab kill brick 0
    lab unmount
    lab restart
    spillway drain
    for i in {1..10}; do
        put_on_pfs "d$i/f" 1K
        cmp "$REF/d$i/f" "$M/d$i/f"
    done
    eventually healed
    assert_mirrored
}

@test "a file that keeps growing on the PFS can be looked up, also just after a refresh" {
    spillway drain
    python3 - "$M" "$M2" "$P" <<-'EOF'
		import os, sys, threading
		*mounts, pfs = sys.argv[1:]
		for number in range(30):
		    log = open(f"{pfs}/{number}", "ab", buffering=0)
		    done = threading.Event()
		    def append():
		        while not done.wait(0.001):
		            log.write(b"x")
		    appender = threading.Thread(target=append, daemon=True)
		    appender.start()
		    for mount in mounts:
		        size = log.tell()
		        os.getxattr(os.environ["SPILLWAY_MOUNT"], "glusterfs.spillway.refresh")
		        assert os.stat(f"{mount}/{number}").st_size >= size
		    done.set()
		    appender.join()
	EOF
}

@test "a replica still knows after a power failure that the other has missed a synced write" {
    put f 1M
    sync --file-system /run/lab/brick[01]
    lab kill brick 1
    overwrite f 0 4096
    lab cut power
    getfattr -n "trusted.afr.$SPILLWAY_VOLUME-client-1" -e hex "/run/lab/brick0/data/${M##*/}/f" | grep '=0x0000000[1-9]'
    lab restart
    eventually healed
    assert_mirrored
}

@test "jobs, pins and retention hold on every replica" {
    local step
    job run --nodes 8 --keep 1 --pattern 'step{version}'
    put run/input 1M
    spillway evict "$M/run/input"
    spillway pin "$M/run/input"
    eventually holds 'all(.bricks[]; .pinned_bytes == 1048576 and .stub_files == 0)'
    for step in 1 2 3; do
        put run/step$step 1M
        age
    done
    spillway drain
    is_pruned() { [[ -z $(on_brick "$M/run/step1") && ! -e $P/run/step1 ]]; }
    eventually is_pruned
    [ "$(spillway job list --json | jq -c '[.jobs[].name]')" = '["run"]' ]
    cmp "$REF/run/step3" "$M2/run/step3"
    cmp "$REF/run/input" "$M2/run/input"
}

@test "a link file that self-heal has made, and not yet given its attribute, is not taken for data" {
    python3 -c 'import os, sys; os.mknod(sys.argv[1], 0o101000)' "$M/link"
    put data 1K
    spillway drain
    [ "$(ls "$P")" = data ]
    holds '.dirty_files == 0 and .clean_files == 2'
}
