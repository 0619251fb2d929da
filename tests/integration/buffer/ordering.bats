#!/usr/bin/env bats
# lab: --bricks 3 --brick-size 128M --pfs-size 700M --set quiet-time=200ms --set max-defer-time=1s --set version-gap=100ms
# The PFS shows a job's changes in an order that the job could have left it in, and keeps up with
# files that stay open.
load ../helpers

# slow_down_demotion: lets only a few pages through.
slow_down_demotion() {
    spillway throttle 1M >/dev/null
}

# Once a change by another job is on the PFS, the replayers have had time to show this job's too.
wait_for_another_job() {
    local other
    other=$(mktemp -d -p "$SPILLWAY_MOUNT")
    mkdir "$other/d"
    eventually test -d "$SPILLWAY_PFS/${other##*/}/d"
    rm -r "$other"
    eventually test ! -e "$SPILLWAY_PFS/${other##*/}"
}

# writer NAME: runs the Python statements of each line of descriptor 7 on a file that it keeps open as f.
writer() {
    mkfifo "$REF/.statements" "$REF/.done"
    python3 -c 'import os, sys
f = os.open(sys.argv[1], os.O_RDWR | os.O_CREAT)
for line in sys.stdin:
    exec(line)
    print(flush=True)' "$M/$1" <"$REF/.statements" >"$REF/.done" 3>&- &
    exec 7>"$REF/.statements" 8<"$REF/.done"
}

run_in_writer() {
    echo "$1" >&7
    read -r -u 8
}

@test "the old checkpoint stays until the new one has arrived, whichever bricks they are on" {
    local old new
    old=$(name_on 0 "$M" old) new=$(name_on 1 "$M" new)
    put "${old##*/}" 1M
    put model 1M
    mkdir "$M/step1" && echo 1 >"$M/step1/rank0"
    ln -s step1 "$M/latest"
    spillway drain
    cp -a "$P" "$REF/before"

    slow_down_demotion
    put "${new##*/}" 60M
    rm "$old"
    put model.tmp 100K
    mv "$M/model.tmp" "$M/model"
    mkdir "$M/step2.tmp" && echo 2 >"$M/step2.tmp/rank0"
    mv "$M/step2.tmp" "$M/step2"
    ln -sfn step2 "$M/latest"
    rm -r "$M/step1"
    echo 'done' >"$M/marker"
    eventually is clean "$M/model" "$M/marker" "$M/step2/rank0"
    wait_for_another_job
    diff -r --no-dereference "$REF/before" "$P"
    spillway fsck

    spillway throttle unlimited
    eventually diff -r --no-dereference "$M" "$P"
}

@test "a removal waits for a successor that is synced and still open" {
    put old 1M
    spillway drain
    slow_down_demotion
    writer new
    run_in_writer 'os.write(f, bytes(60 << 20)); os.fsync(f)'
    rm "$M/old"
    wait_for_another_job
    [ -e "$P/old" ]
    spillway throttle unlimited
    eventually test ! -e "$P/old"
    cmp "$M/new" "$P/new"
}

@test "the PFS advances under jobs that checkpoint faster than it drains, and restarts them after a wipe" {
    "$SOURCE_ROOT/scripts/trial" restarts --wipes 1 --advances 2
}

@test "a full PFS gets back the space of removed files, but keeps a file that was renamed over" {
    local new
    # On one brick, with what XFS sets aside past their ends, one could push the other out.
    touch "$M/model.tmp"
    if [[ $(on_brick "$M/model.tmp") == */brick0/* ]]; then new=$(name_on 1 "$M" new); else new=$(name_on 0 "$M" new); fi
    rm "$M/model.tmp"
    put model 1M
    put old 70M
    spillway evict "$M"
    cp "$REF/model" "$REF/first"
    fallocate -l $(($(df --output=avail -k "$P" | tail -n 1) - 20000))K /run/lab/pfs-device/ballast
    put "${new##*/}" 40M
    put model.tmp 30M
    mv "$M/model.tmp" "$M/model"
    eventually holds 'any(.problems[]; contains("No space left"))'
    cmp "$REF/first" "$P/model"
    rm "$M/old"
    eventually test ! -e "$P/old"
    eventually is clean "$new"
    rm /run/lab/pfs-device/ballast
    assert_mirrored
}

@test "what is synced of an open file reaches the PFS, and only new bytes are copied" {
    local before inode
    writer log
    run_in_writer 'os.write(f, os.urandom(20 << 20)); os.fsync(f)'
    eventually cmp "$M/log" "$P/log"
    before=$(figure total_demoted_bytes) inode=$(stat -c %i "$P/log")
    run_in_writer 'os.write(f, os.urandom(1000)); os.fsync(f)'
    eventually cmp "$M/log" "$P/log"
    run_in_writer 'os.write(f, os.urandom(70000)); os.fsync(f)'
    spillway drain
    cmp "$M/log" "$P/log"
    (($(figure total_demoted_bytes) - before < 1 << 20))
    [ "$(stat -c %i "$P/log")" = "$inode" ]

    run_in_writer 'os.pwrite(f, b"header", 0); os.fsync(f)'
    eventually cmp "$M/log" "$P/log"
    exec 7>&-
    wait $!
    spillway evict "$M/log"
    cmp "$P/log" "$M2/log"
    spillway fsck --deep
}

@test "drain copies what was synced of files that never stop changing, spilled ones too" {
    local name
    # Larger than a brick. The PFS needs room for it three times: itself, its last copy and the next.
    head -c 130M /dev/zero >"$M/spilled" 3>&- 4>>"$M/spilled"
    for name in appended overwritten spilled; do
        python3 -c 'import itertools, os, sys
f = os.open(sys.argv[1], os.O_RDWR | os.O_CREAT)
os.pwrite(f, b"synced".ljust(1 << 20), 0)
os.fsync(f)
open(sys.argv[2], "w").close()
for n in itertools.takewhile(lambda _: not os.path.exists(sys.argv[3]), itertools.count()):
    os.pwrite(f, b"x", 100 if sys.argv[1].endswith("written") else (1 << 20) + n)
    os.fsync(f)' "$M/$name" "$REF/$name" "$REF/stop" 3>&- &
        eventually test -e "$REF/$name"
    done
    spillway drain --json >"$REF/.drained"
    [ "$(jq .open_files <"$REF/.drained")" = 3 ]
    for name in appended overwritten spilled; do [ "$(head -c 6 "$P/$name")" = synced ]; done
    touch "$REF/stop"
    wait
    assert_mirrored
}

@test "half of a rewritten checkpoint does not replace the whole one, and counts in the undrained age" {
    put model 2M
    spillway drain
    writer model
    run_in_writer 'os.ftruncate(f, 0); os.write(f, bytes(1 << 20))'
    eventually holds '.oldest_undrained_seconds >= 3'
    run -0 spillway drain
    [[ $output == *"being written, among them /${M##*/}/model"* ]]
    cmp "$REF/model" "$P/model"
    exec 7>&-
    wait $!
    assert_mirrored
}

@test "a checkpoint that has been opened to be rewritten is not emptied on the PFS" {
    put model 2M
    spillway drain
    python3 -c 'import sys; file = open(sys.argv[1], "wb"); sys.stdin.read()' "$M/model" < <(
        eventually test -e "$REF/stop"
    ) 3>&- &
    local -r opener=$!
    eventually holds '.oldest_undrained_seconds >= 2'
    spillway drain
    cmp "$REF/model" "$P/model"
    touch "$REF/stop"
    wait $opener
    eventually test ! -s "$P/model"
}

@test "a file that goes to another job and back, and is removed, holds up neither" {
    job a
    job b
    echo 1 >"$M/a/f"
    spillway drain
    lab kill daemon
    mv "$M/a/f" "$M/b/f"
    mv "$M/b/f" "$M/a/g"
    rm "$M/a/g"
    lab start daemon
    eventually holds '.journal_entries == 0'
    assert_mirrored
}

@test "a change that the PFS refuses holds up only its own file, and is named" {
    mkdir "$M/stuck" "$M/free"
    echo 1 | tee "$M/stuck/a" >"$M/free/step1"
    spillway drain
    chattr +i "$P/stuck"
    mv "$M/stuck/a" "$M/stuck/b"
    echo 2 >"$M/free/step2"
    ln -s step2 "$M/free/latest"
    rm "$M/free/step1"
    eventually diff -r --no-dereference "$M/free" "$P/free"
    spillway drain "$M/free"
    run -1 spillway drain
    [[ $output == *"at /${M##*/}/stuck/b: Operation not permitted"* ]]
    holds 'any(.problems[]; contains("stuck/b"))'
    chattr -i "$P/stuck"
    assert_mirrored
}

@test "revoked access reaches the PFS ahead of the job's waiting changes" {
    mkdir "$M/d" "$REF/d"
    put d/secret 1K
    spillway drain
    slow_down_demotion
    put large 60M
    echo new >"$M/d/secret"
    mv "$M/d" "$M/e"
    eventually is clean "$M/e/secret"
    chmod 600 "$M/e/secret"
    chmod 700 "$M/e"
    is_private() { [ "$(stat -c %a "$P/d" "$P/d/secret" | xargs)" = '700 600' ]; }
    eventually is_private
    cmp "$REF/d/secret" "$P/d/secret"
}

@test "the old checkpoint stays when the brick with the new one comes back empty" {
    local old new
    old=$(name_on 0 "$M" old) new=$(name_on 1 "$M" new)
    put "${old##*/}" 1M
    spillway drain
    slow_down_demotion
    put "${new##*/}" 60M
    rm "$old"
    lab wipe brick 1
    spillway throttle unlimited || true
    lab unmount
    lab restart
    eventually spillway drain
    cmp "$REF/${old##*/}" "$P/${old##*/}"
    spillway fsck --repair
}

@test "a deep tree and a damaged journal entry hold up no other change" {
    local deep journal=/run/lab/brick0/data/.glusterfs/spillway/journal
    deep=$(mktemp -d -p "$SPILLWAY_MOUNT")
    lab kill daemon
    mkdir -p "$deep/$(printf 'd/%.0s' {1..100})"
    ln -sfn 2rubbish "$(find "$journal" -type l | sort | tail -n 1)"
    lab start daemon
    put f 1K
    spillway drain "$M/f"
    cmp "$REF/f" "$P/f"
    spillway drain
    [ "$(find "$SPILLWAY_PFS/${deep##*/}" | wc -l)" = 101 ]
    rm -r "$deep"
}

@test "another user's files in a replaced directory neither come back nor conflict, and foreign ones stay" {
    local name
    chmod 777 "$M"
    mkdir -m 777 "$M"/{replaced,remade}
    for name in {replaced,remade}/{old,again}; do as_user sh -c "echo old >$M/$name"; done
    spillway drain

    slow_down_demotion
    as_user sh -c "head -c 60M /dev/zero >$M/large"
    rm -r "$M"/{replaced,remade}
    mkdir -m 777 "$M/replaced" "$M/first"
    eventually test -d "$P/first"
    echo theirs >"$P/remade/foreign"
    wait_for_another_job
    mkdir -m 777 "$M/remade" "$M/second"
    eventually test -d "$P/second"
    wait_for_another_job
    [ "$(cd "$M2" && find replaced remade -type f)" = remade/foreign ]
    [ "$(find "$P" -name old | wc -l)" = 2 ]
    for name in replaced remade; do as_user sh -c "echo new >$M/$name/again"; done

    spillway throttle unlimited
    spillway drain
    [ "$(cd "$P" && find . -mindepth 2 | sort | xargs)" = './remade/again ./remade/foreign ./replaced/again' ]
    diff -r "$P" "$M"
}
