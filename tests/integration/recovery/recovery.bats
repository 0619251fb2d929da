#!/usr/bin/env bats
# lab: --features recovery --set recovery-retry-time=1s
# Job input on a sharded volume, while bricks and the coordinator come and go.
load inputs

piece_count() {
    find /run/lab/brick?/data/.shard -type f -name "$(gfid_of "$M2/$1").*" ! -perm -1000 | wc -l
}

@test "a dead brick's stripes are fetched once for all readers, and go when it is back" {
    local brick lost pids=() i
    stage f 32M
    brick=$(brick_of f)
    lost=$(stripes_on "$brick" f | wc -l)
    lab remount
    exec 5<"$M/f"
    lab kill brick "$brick"

    for i in 0 1 2 3 4 5 6; do
        python3 "$BATS_TEST_DIRNAME/reader.py" "$M2/f" "$S/f" $i &
        pids+=($!)
    done
    cmp - "$S/f" <&5
    exec 5<&-
    for i in "${pids[@]}"; do wait "$i"; done
    (($(fetched) == lost << 20))
    holds '.healthy == false and .recovery.bricks_down == 1'

    lab start brick "$brick"
    eventually no_substitutes
    (($(piece_count f) == 31))
    intact f
    holds .healthy
}

@test "a brick that comes back empty gets its stripe files, names and attributes back by itself" {
    local before i
    mkdir -p "$S/tree/"{a,b/c}
    for i in 1 2 3 4 5 6; do make_source "tree/a/$i" $((i * 700001)); done
    : >"$S/tree/b/empty"
    make_source $'tree/b/c/odd \n%41 "name"\xff' 5M
    ln -s a/1 "$S/tree/link"
    spillway stage-in "$S/tree" "$M/tree"
    rm "$M/tree/link" # which is no input
    ln "$M/tree/a/6" "$M/tree/b/also"
    chown 1234:55 "$M/tree/a/6"
    setfacl -m u:77:r "$M/tree/a/6"
    setfattr -n user.note -v kept "$M/tree/a/6"
    mv "$M/tree/a/5" "$M/tree/b/moved"
    cp -a "$M/tree" "$REF"
    before=$(listing "$M2/tree" && getfattr -d -m '^(user|system)' "$M2/tree/a/6")

    i=$(brick_of tree/a/6)
    lab wipe brick "$i"
    lab start brick "$i"
    eventually logged 'every input is on its bricks'
    eventually is_restored
    lab kill recoverd
    lab remount
    diff -r "$M/tree" "$REF/tree"
    diff -B <(echo "$before") <(listing "$M2/tree" && getfattr -d -m '^(user|system)' "$M2/tree/a/6")
    [[ $M/tree/a/6 -ef $M/tree/b/also ]]
}

@test "directories that belong to an emptied brick are listed, also before it is refilled" {
    local i before
    for i in {1..12}; do
        mkdir -p "$S/tree/$i/$i"
        make_source "tree/$i/$i/f" 10
    done
    spillway stage-in "$S/tree" "$M/tree"
    before=$(cd "$M2" && find . -type d | sort)
    lab wipe brick 1
    lab kill recoverd
    lab start brick 1
    lab remount
    [[ $(ls "$M2/tree") == "$(ls "$S/tree")" ]]
    lab start recoverd
    eventually is_restored
    lab remount
    [[ $(cd "$M2" && find . -type d | sort) == "$before" ]]
}

@test "a new client lists, finds and reads inputs whose brick is down, with their rights" {
    local name before brick
    for name in a b c d e f; do stage $name 1500K; done
    chmod 600 "$M/a"
    before=$(listing "$M2")
    brick=$(brick_of a)
    lab kill brick "$brick"
    lab remount
    diff <(echo "$before") <(listing "$M2")
    intact a b c d e f
    run -1 as_user cat "$M2/a"
    [[ $output == *'Permission denied' ]]
    as_user cmp "$M2/b" "$S/b"
    run -1 stat "$M2/never"

    lab start brick "$brick"
    stage g 32M
    mkdir "$SPILLWAY_MOUNT"/top{1..16}
    rmdir "$SPILLWAY_MOUNT"/top*
}

@test "a waiting reader comes first, is released alone, and is then read ahead of" {
    local brick lost
    use_tape
    stage f 64M tape://lab/f
    brick=$(busiest_other f)
    mapfile -t lost < <(stripes_on "$brick" f)
    close_tape
    lab kill brick "$brick"

    let_pass f "${lost[3]}"
    read_segment f "${lost[3]}"
    [[ $(head -n 1 "$S/asked") == "f ${lost[3]}" ]]
    eventually was_asked f "${lost[4]}"
    # That one is held up, and another reader is not.
    let_pass f "${lost[1]}"
    read_segment f "${lost[1]}" "$M"
    spillway recover --status | grep -E '^  f: 2(\.0)? MiB patched, about'

    open_tape
    eventually holds '.recovery.recoveries[0].state == "patched"'
    diff <(printf 'f %s\n' "${lost[@]}") <(sort -nk2 "$S/asked")
}

@test "a file whose source hangs does not hold up another" {
    local reader
    use_tape
    stage slow 16M tape://lab/slow
    stage quick 48M
    close_tape
    kill_brick_of slow
    intact slow &
    reader=$!
    eventually was_asked slow 0
    intact quick
    open_tape
    wait $reader
}

@test "a reader outlasts kill -9 of the coordinator, which keeps what it had fetched" {
    local brick lost reader
    use_tape
    stage f 48M tape://lab/f
    brick=$(brick_of f)
    mapfile -t lost < <(stripes_on "$brick" f)
    close_tape
    let_pass f "${lost[0]}"
    let_pass f "${lost[1]}"
    lab kill brick "$brick"
    intact f &
    reader=$!
    eventually holds '.recovery.recoveries[0].patched_bytes == 2097152'

    kill -KILL "$(</run/lab/recoverd.pid)"
    : >"$S/asked"
    open_tape
    lab kill recoverd
    lab start recoverd
    wait $reader
    was_asked f "${lost[3]}"
    run -1 was_asked f "${lost[0]}"
    run -1 was_asked f "${lost[1]}"
}

@test "the coordinator is killed again and again while it refills a brick under a reader" {
    is_slow
    local brick reader
    stage f 96M
    brick=$(brick_of f)
    lab wipe brick "$brick"
    lab kill recoverd
    lab start brick "$brick"
    (until [[ -e $REF/stop ]]; do python3 "$BATS_TEST_DIRNAME/reader.py" "$M2/f" "$S/f" 2 || exit; done) &
    reader=$!
    has_more() { (($(find "/run/lab/brick$brick/data/.shard" -type f | wc -l) > $1)); }
    for count in 0 3 6 9; do
        lab start recoverd
        eventually has_more $count
        lab kill recoverd
    done
    lab start recoverd
    eventually is_restored
    touch "$REF/stop"
    wait $reader
    lab kill recoverd
    lab remount
    intact f
    (($(piece_count f) == 95))
}

@test "a second brick dies, and takes what had been fetched with it" {
    local second
    stage f 24M
    kill_brick_of f
    spillway recover "$M/f"
    second=$(find /run/lab/brick?/data/.spillway-recovery -type f -size +0 | cut -c 15)
    lab kill brick "$second"
    intact f
}

@test "a file whose creation was cut short is found, whichever brick has it" {
    local brick i
    for brick in 0 1 2 3; do
        for i in a b; do
            echo "$i$brick" >"/run/lab/brick$brick/data/${M##*/}/$i$brick"
            eventually grep -qsx "$i$brick" "$M2/$i$brick"
        done
    done
}

@test "lost bytes without a source are an error, never zeros" {
    local brick
    make_source f 24M
    cp "$S/f" "$M/f"
    brick=$(busiest_other f)
    lab kill brick "$brick"
    run ! cmp "$M2/f" "$S/f"
    [[ $output != *differ* ]]
    lab start brick "$brick"
    intact f

    lab wipe brick "$brick"
    lab kill recoverd
    lab start brick "$brick"
    lab remount
    fails_to_read f
    lab start recoverd
    run -1 spillway recover "$M"
    [[ $output == *'part of it is lost, and it has no source'* ]]
    # A new file's holes are holes.
    truncate -s 5M "$M/sparse"
    cmp "$M2/sparse" <(head -c 5M /dev/zero)
}

@test "a file that is open and unlinked grows by new shards, also after another brick was emptied" {
    local brick
    stage input 1000
    grows_unlinked input true
    echo bytes >"$M/f"
    brick=$((($(brick_of f) + 1) % 4))
    grows_unlinked f sh -c "lab wipe brick $brick && lab start brick $brick"
}

@test "a sparse input keeps its holes, and they are not fetched" {
    truncate -s 20M "$S/f" "$M/f"
    for file in "$S/f" "$M/f"; do
        echo bytes | dd of="$file" conv=notrunc status=none
    done
    spillway source set "$M/f" "$S/f"
    kill_brick_of f
    lab remount
    intact f
}

@test "an input that is changed in any way says so, and is never patched from its source" {
    local name brick
    for name in written truncated grown appended unreported; do stage $name 12M; done
    printf x | dd of="$M2/written" bs=1 seek=5000000 conv=notrunc status=none
    truncate -s 11M "$M2/truncated"
    truncate -s 13M "$M2/grown"
    echo more >>"$M2/appended"
    lab kill recoverd
    printf x | dd of="$M2/unreported" bs=1 seek=5000000 conv=notrunc status=none
    lab start recoverd
    lab remount
    for name in written truncated grown appended unreported; do
        spillway source show "$M/$name" | grep 'not recoverable: it was modified after staging'
    done
    holds '.recovery.inputs == 0'

    brick=$(busiest_other unreported)
    lab wipe brick "$brick"
    lab start brick "$brick"
    run -1 cat "$M2/unreported"
    holds '.recovery.total_fetched_bytes == 0'
}

@test "a lost input cannot change while its brick is down, and is made whole first afterwards" {
    local brick
    use_tape
    stage f 12M tape://lab/f
    brick=$(brick_of f)
    lab wipe brick "$brick"
    run ! rm "$M2/f"
    run ! truncate -s 0 "$M2/f"
    intact f
    run ! truncate -s 5M "$M2/f"
    intact f
    run ! truncate -s 50M "$M2/f"
    intact f
    run ! cp /etc/passwd "$M2/f"
    intact f
    read_segment f 0 "$M"
    lab start brick "$brick"
    printf x | dd of="$M2/f" bs=1 seek=100 conv=notrunc status=none
    printf x | dd of="$S/f" bs=1 seek=100 conv=notrunc status=none
    read_segment f 0 "$M"
    lab remount
    intact f
}

@test "a lost catalog is rebuilt from the volume" {
    mkdir "$S/d" "$M/d"
    stage d/f 8M
    lab kill recoverd
    rm /run/lab/state/*
    lab start recoverd
    eventually holds '.recovery.inputs == 1'
    spillway recover "$M/d/f"
    kill_brick_of d/f
    intact d/f
}

@test "a file that is staged while the coordinator is away is protected once it is back" {
    lab kill recoverd
    make_source f 3M
    run -0 spillway stage-in "$S/f" "$M"
    [[ $output == *'cannot be recovered: spillway-recoverd is not running'* ]]
    lab start recoverd
    eventually holds '.recovery.inputs == 1'
}

@test "a change that the coordinator missed costs no other input" {
    local changed lost brick
    mkdir "$S/d"
    for lost in {0..64}; do echo "$lost" >"$S/d/$lost"; done
    spillway stage-in "$S/d" "$M/d"
    # Two whose gfids end alike, so that nothing short of the whole gfid tells them apart.
    read -r changed lost < <(for lost in {0..64}; do
        echo "$((16#$(gfid_of "$M/d/$lost" | tail -c 2) % 64)) $lost"
    done | awk '$1 in seen { print seen[$1], $2 } { seen[$1] = $2 }')
    brick=$(brick_of "d/$lost")
    lab kill recoverd
    chmod 600 "$M/d/$changed"
    lab kill brick "$brick"
    lab start recoverd
    intact "d/$lost"
}

@test "a lost input that changed while the coordinator was down is given up until its brick is back, across a restart" {
    local brick gfid
    stage f 3M
    brick=$(brick_of f)
    gfid=$(gfid_of "$M2/f")
    no_reports "$gfid"
    lab kill recoverd
    chmod 600 "$M/f"
    run ! no_reports "$gfid"
    lab kill brick "$brick"
    lab start recoverd
    eventually logged ' f .* may have changed'
    holds '.recovery.inputs == 0'
    eventually no_reports "$gfid"
    lab kill recoverd
    lab start recoverd
    lab start brick "$brick"
    eventually holds '.recovery.inputs == 1'
}

@test "a change is noticed though its client dies before it can report it" {
    stage f 3M
    kill -STOP "$(</run/lab/recoverd.pid)"
    mv "$M/f" "$M/renamed-unreported" 3>&- &
    is_renamed() { [[ -z $(on_brick "$M/f") ]]; }
    eventually is_renamed
    lab remount
    wait $! || true
    lab kill recoverd
    lab start recoverd
    eventually grep -qa renamed-unreported /run/lab/state/*
    kill_brick_of renamed-unreported
    cmp "$M2/renamed-unreported" "$S/f"
}

@test "a flag for a group of files, as earlier clients left it, is honoured" {
    local brick gfid
    stage f 3M
    brick=$(brick_of f)
    gfid=$(gfid_of "$M2/f")
    lab kill recoverd
    lab kill brick "$brick"
    # As a client flags a change to another file of its group.
    setfattr -n "trusted.spillway.untold.$((16#${gfid: -2} % 64))" -v 1 \
        "/run/lab/brick$(((brick + 1) % 4))/data/.spillway-recovery"
    lab start recoverd
    eventually logged ' f .* may have changed'
    holds '.recovery.inputs == 0'
    lab start brick "$brick"
    eventually holds '.recovery.inputs == 1'
}

@test "without a coordinator, a read fails when its patience ends" {
    restart_with recovery-patience=1s
    stage f 16M
    lab kill recoverd
    lab kill brick "$(busiest_other f)"
    fails_to_read f
    run -1 spillway recover "$M/f"
    [[ $output == *'spillway-recoverd is not running'* ]]
}

@test "recover repairs before a job starts, so that the job needs no source" {
    stage f 16M
    stage g 100
    spillway recover --json "$M" | jq -e '.files == 2 and .repaired_files == 0'
    kill_brick_of f
    spillway recover --json "$M" | jq -e '.files == 2 and .repaired_files >= 1'
    mv "$S"/[fg] "$REF"
    cmp "$REF/f" "$M2/f"
    cmp "$REF/g" "$M2/g"
    run -2 spillway recover
    run -1 spillway recover "$M/missing"
}

@test "the hook is told to requeue a job that cannot afford the wait" {
    cat >"$REF/hook" <<-END
		#!/bin/sh
		[ "\$1" = describe ] && exec cat "$REF/times"
		echo "\$1 \${SPILLWAY_FILE%% *} \$SPILLWAY_OWNER" >>"$REF/told"
	END
    chmod +x "$REF/hook"
    restart_with "recovery-hook=$REF/hook"
    use_tape
    stage f 48M tape://lab/f
    stage g 48M
    chown 1234 "$M/g"
    close_tape
    let_pass f 0
    kill_brick_of f

    printf 'remaining = 0s\r\n' >"$REF/times"
    read_segment f 0
    eventually grep -qsx 'requeue f 0' "$REF/told"
    printf 'remaining = 10h\nrerun = 1h\nqueue = 2h\n' >"$REF/times"
    open_tape
    intact g
    eventually grep -qx 'wait g 1234' "$REF/told"
}

@test "a storage server takes the transfer, and the coordinator does without it when it is gone" {
    restart_with recovery-helpers=127.0.0.1:7001
    ASAN_OPTIONS=$(tr '\0' '\n' </proc/"$(</run/lab/recoverd.pid)"/environ | sed -n 's/^ASAN_OPTIONS=//p') \
        serve helper 7001 spillway-recoverd --helper 127.0.0.1:7001 "spillway-lab:/$SPILLWAY_VOLUME"
    stage f 16M
    stage g 48M
    kill_brick_of f
    intact f
    grep 'patched segment 0 ' "$REF/helper.log"
    run -1 logged 'without the helper'
    kill -KILL "$(<"$REF/helper.pid")"
    intact g
    logged 'without the helper'
}

@test "a request without the volume's key is refused, and users cannot see the key" {
    python3 - "$(ss -Hltnp | awk '/spillway-recov/ { sub(/.*:/, "", $4); print $4 }')" <<-'END'
		import socket, struct, sys
		with socket.create_connection(("spillway-lab", int(sys.argv[1]))) as link:
		    text = b'{"op":"status"}'
		    link.sendall(b"\2" + bytes(16) + struct.pack("!I", len(text)) + bytes(16) + text)
		    assert len(link.makefile("rb").read()) == 17, "it sent more than its greeting"
	END
    logged 'not signed with'
    run ! getfattr -m - -d "$SPILLWAY_MOUNT/.spillway-recovery"
    [[ $(ls -A "$SPILLWAY_MOUNT") != *spillway* ]]
}

@test "input is read around a silent brick, while other files wait for it and lose nothing" {
    local brick pid others=() other
    mkdir "$M"/{other,out} # the kernel looks up one name of a directory at a time
    stage f 16M
    put plain 16M
    mv "$M/plain" "$M/other"
    brick=$(brick_of f)
    pid=$(brick_pid "$brick")
    lab remount # so that the directories' layouts are first read without that brick
    { eventually test -e "$REF/go" && cat "$REF/plain"; } 3>&- |
        dd of="$M/written" bs=1M conv=fsync status=none 3>&- &
    others+=($!)
    eventually test -e "$M/written"
    exec 5<"$M/f"
    kill -STOP "$pid"
    touch "$REF/go"
    cmp "$REF/plain" "$M2/other/plain" 3>&- &
    others+=($!)
    intact f
    cmp - "$S/f" <&5
    exec 5<&-
    logged 'recovering f'

    (cd "$M2/out" && mkdir d{1..8} && touch f{1..8}) 3>&- &
    others+=($!)
    run -1 grep 'has not responded' /run/lab/log/mount*.log
    kill -CONT "$pid"
    for other in "${others[@]}"; do wait "$other"; done
    cmp "$REF/plain" "$M2/written"
    eventually no_substitutes
    holds .healthy
}

@test "writes that queue up across the ends of shards keep their bytes" {
    # Both halves wait in write-behind for the write that they overlap.
    python3 - "$M/f" "$REF/f" <<-'END'
		import os, random, sys
		for path in sys.argv[1:]:
		    chance, fd = random.Random(1), os.open(path, os.O_WRONLY | os.O_CREAT)
		    for end in range(1 << 20, 20 << 20, 1 << 20):
		        parts = [(end - back, chance.randbytes(1 << 17)) for back in (1 << 16, 1 << 17, 0)]
		        for offset, data in parts:
		            os.pwrite(fd, data, offset)
		        os.fsync(fd)
	END
    cmp "$REF/f" "$M2/f"
}
