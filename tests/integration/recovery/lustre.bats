#!/usr/bin/env bats
# lustre: SPILLWAY_LUSTRE
# Job input on a Lustre with lustre-patches/, while OSTs and the coordinator come and go.
load lustre

# pausing NAME HOW: a reader that stops half way, until there is a file $REF/go.
pausing() {
    python3 "$BATS_TEST_DIRNAME/reader.py" "${3-$M2}/$1" "$S/$1" "$2" "$REF/paused.$1.$2" "$REF/go"
}

@test "failure before the read: only the lost stripes are fetched, in the order of the reading" {
    local name before pids=() i
    for name in forward backward random mapped shared; do stage $name 24M; done
    before=$(objects_of forward && stat -c '%i %s %Y' "$M2/forward")
    lab remount
    lose 1

    cmp "$M2/forward" "$S/forward"
    logged "deactivating lab-OST0*$(printf %x "${OST[1]}")"
    is_out 1
    reader backward 1
    reader random 7
    reader mapped mmap
    for i in 0 1 2 3; do
        reader shared $i &
        pids+=($!)
        reader shared $((i + 4)) "$M" &
        pids+=($!)
    done
    for i in "${pids[@]}"; do wait "$i"; done

    eventually is_whole
    for name in forward backward random mapped shared; do fetched_just $name 1 5 9 13 17 21; done
    [[ $(asked forward) == '1 5 9 13 17 21' && $(asked mapped) == '1 5 9 13 17 21' ]]
    lab remount
    [[ $(diff <(echo "$before") <(objects_of forward && stat -c '%i %s %Y' "$M2/forward") |
        grep '^[<>]' | cut -d: -f1 | paste -sd ' ') == "< ${OST[1]} > ${OST[4]}" ]]
    spillway source show --json "$M/forward" | jq -e .recoverable
}

@test "failure in the middle of the read, with the file open and mapped" {
    local pids=() i
    for i in forward random mapped shared; do stage $i 24M; done
    for i in forward:0 random:7 mapped:mmap shared:{0,1,2,3}; do
        pausing "${i%:*}" "${i#*:}" &
        pids+=($!)
        eventually test -e "$REF/paused.${i/:/.}"
    done
    lab remount
    lose 2
    touch "$REF/go"
    for i in "${pids[@]}"; do wait "$i"; done

    eventually is_whole
    for i in forward random mapped shared; do fetched_just $i 2 6 10 14 18 22; done
    [[ $(asked forward) == '14 18 22 2 6 10' && $(asked mapped) == '14 18 22 2 6 10' ]]
    intact forward random mapped shared
}

@test "a slow source is asked in the order of a random reader, and of a backward one" {
    local pid i
    stage random 24M
    stage backward 32M
    close_tape
    lose 1
    reader random 7 &
    pid=$!
    for i in 5 9 17 13 1 21; do # as that seed first touches them
        eventually was_asked random $i
        let_pass random $i
    done
    wait $pid
    fetched_just random 1 5 9 13 17 21

    reader backward 1 &
    pid=$!
    let_pass backward 29
    eventually was_asked backward 25
    open_tape
    wait $pid
    fetched_just backward 1 5 9 13 17 21 25 29
    # One stripe is fetched on a guess, before the reader has shown its direction.
    [[ $(asked backward) == *'29 '*'25 21 17 13 9'* ]]
}

@test "each reader goes on as soon as its own stripe is back" {
    stage f 40M
    close_tape
    lose 0
    read_segment f 32 &
    local first=$!
    eventually was_asked f 32
    read_segment f 1
    read_segment f 8 &
    local second=$!
    eventually was_asked f 8
    let_pass f 8
    wait $second
    run ! has_ended $first
    spillway recover --status --json | jq -e '.recoveries[0] | .name == "f" and .patched_bytes == 1048576'
    spillway recover --status | grep -E 'OSTs down: [1-9]'
    let_pass f 32
    wait $first
    open_tape
    eventually is_whole
    fetched_just f 0 4 8 12 16 20 24 28 32 36
}

@test "with the coordinator killed while patching, readers wait and none sees a wrong byte" {
    local pids=() i
    stage f 32M
    close_tape
    lose 3
    for i in 0 1 5 mmap; do
        reader f $i &
        pids+=($!)
    done
    eventually was_asked f 3
    let_pass f 3
    read_segment f 3
    lab kill recoverd

    lctl set_param 'llite.*.recovery_upcall=NONE'
    read_segment f 3 "$M"
    read_segment f 4 "$M"
    for i in '' iflag=direct; do
        run ! dd if="$M/f" of="$REF/got" bs=8M $i
        cmp "$REF/got" <(head -c 7M "$S/f")
    done
    run ! python3 -c "import mmap; mmap.mmap(open('$M/f').fileno(), 0, prot=mmap.PROT_READ)[15 << 20]"
    run ! dd if=/dev/zero of="$M/f" bs=1 count=1 conv=notrunc
    cp "$M/f" "$REF/copy" || true
    cmp -n "$(stat -c %s "$REF/copy")" "$REF/copy" "$S/f"
    lctl set_param 'llite.*.recovery_upcall=/usr/sbin/spillway-upcall'

    : >"$S/asked"
    open_tape
    lab start recoverd
    for i in "${pids[@]}"; do wait "$i"; done
    eventually is_whole
    fetched_just f 7 11 15 19 23 27 31
    intact f
}

# survives FAULT...: one that comes when half of a file's lost stripes are back.
survives() {
    local pid i
    [[ -n $LAB_ZFS ]] || skip "servers in memory cannot recover"
    stage f 24M
    close_tape
    lose 1
    reader f 0 &
    pid=$!
    for i in 1 5 9; do
        eventually was_asked f $i
        let_pass f $i
    done
    eventually was_asked f 13
    lab "$@"
    open_tape
    wait $pid || [[ $1 == evict ]] # an evicted client may fail its open files, as on stock Lustre
    eventually is_whole
    lab remount
    intact f
}

@test "a recovery goes on after the MDS has restarted" {
    survives restart mdt 0
}

@test "a recovery goes on after its clients were evicted" {
    survives evict clients
}

@test "a lost last stripe, a file that ends before the lost one, and two OSTs at once" {
    stage last $((5 * 1048576 + 12345))
    stage small 1000
    lfs setstripe -S 4M --ost "${OST[0]},${OST[1]},${OST[2]},${OST[3]}" "$M"
    stage wide 21M
    lfs setstripe -S 256K --ost "${OST[0]},${OST[1]},${OST[2]},${OST[3]}" "$M"
    stage narrow $((3 * 1048576 + 300000))
    close_tape
    lose 1 2
    [[ $(stat -c %s "$M2/last") == $((5 * 1048576 + 12345)) ]]
    intact small
    open_tape
    intact last wide narrow
    eventually is_whole
    fetched_just last 1 2 5
    fetched_just wide 4 5 6 7 8 9 10 11 20
    [[ -z $(asked small) ]]
    lab remount
    intact last small wide narrow
}

@test "a second OST fails during the recovery, and then the one with the new object" {
    add_ost
    stage f 24M
    close_tape
    lose 0
    reader f 0 &
    local pid=$! slot
    let_pass f 0
    eventually was_asked f 4
    lose 2
    eventually is_out 2
    let_pass f 2
    read_segment f 2
    [[ $(objects_of f | head -n 1) == "${OST[4]}":* ]] && slot=4 || slot=5
    lose "$slot"
    eventually is_out "$slot"
    open_tape
    wait $pid
    eventually is_whole
    lab remount
    intact f
    echo "# f: fetched $(asked f)" >&3
    run ! grep -E ' ([0-9]*[13579])$' "$S/asked"
}

@test "a composite layout is rebuilt under its reader, and keeps its FID, owner and time" {
    local before
    lfs setstripe -E 4M -S 1M --ost "${OST[0]}" -E 64M -S 1M --ost "${OST[0]},${OST[1]},${OST[2]},${OST[3]}" \
        -E eof -c 1 "$M"
    stage f 16M
    chown 1234:55 "$M/f"
    before=$(stat -c '%i %s %Y %u %g %a' "$M2/f")
    lab remount
    lose 1
    reader f 0
    fetched_just f 5 9 13
    eventually is_whole
    [[ $(stat -c '%i %s %Y %u %g %a' "$M2/f") == "$before" && $(lfs getstripe --comp-count "$M2/f") == 3 ]]
    spillway source show --json "$M/f" | jq -e .recoverable
}

@test "without a source, a coordinator or the tunable, a read fails as before" {
    stage f 8M
    cp "$S/f" "$M/plain"
    lab remount
    lose 1
    eventually is_out 1
    run ! cat "$M2/plain"
    run -1 spillway recover "$M/plain"
    [[ $output == *'part of it is lost, and it has no source'* ]]

    lctl set_param 'llite.*.recovery_upcall=NONE'
    run ! cmp "$M2/f" "$S/f"
    run ! stat "$M2/f"
    lctl set_param 'llite.*.recovery_upcall=/usr/sbin/spillway-upcall'
    run ! lctl set_param 'llite.*.recovery_upcall=relative'

    restart_with recovery-patience=1s
    lab kill recoverd
    run ! cmp "$M2/f" "$S/f"
    [[ -z $(asked f) ]]
    lab start recoverd
    intact f
}

@test "the wait can be killed, and has a time limit" {
    stage f 8M
    close_tape
    lose 0
    cat "$M2/f" >/dev/null &
    local pid=$!
    eventually was_asked f 0
    kill $pid
    eventually has_ended $pid

    lctl set_param 'llite.*.recovery_timeout=1'
    run ! dd if="$M2/f" of="$REF/got" bs=1M skip=4 count=1
    [[ $output == *'Input/output error'* && ! -s $REF/got ]]
    lctl set_param 'llite.*.recovery_timeout=1800'
    open_tape
    intact f
}

@test "a file that was written to is never patched, even while the writer has it open" {
    stage held 8M
    stage later 8M
    exec 5<>"$M2/held"
    echo new >&5
    sync "$M2/held"
    lab remount
    lose 0
    eventually is_out 0
    run ! dd if="$M/held" of=/dev/null bs=1M count=1
    exec 5>&-
    spillway source show --json "$M/held" | jq -e '.cause == "it was modified after staging"'
    [[ -z $(asked held) ]]

    echo more | tee -a "$S/expected" >>"$M2/later"
    fetched_just later 0 4
    cmp "$M/later" <(cat "$S/later" "$S/expected")
}

@test "a client without the patches gets no layout while an object is incomplete" {
    mount_stock_client
    stage f 8M
    exec 5<"$M3/f"
    cmp -n 4096 - "$S/f" <&5
    close_tape
    lose 1
    intact f 5<&- &
    local pid=$!
    eventually was_asked f 1
    let_pass f 1
    read_segment f 1

    # These bytes are on a healthy OST, so only the MDS can be what refuses them.
    run ! dd of=/dev/null bs=4096 count=1 <&5
    [[ $output == *'Input/output error'* ]]
    run ! dd if="$M3/f" of=/dev/null bs=4096 count=1
    [[ $output == *'Input/output error'* ]]
    run ! lfs getstripe "$M3/f"

    open_tape
    wait $pid
    eventually is_whole
    cmp - "$S/f" -i 0:4096 <&5
    exec 5<&-
    cmp "$M3/f" "$S/f"
}

@test "a file is not repaired while a client without the patches has it open for writing" {
    local name
    mount_stock_client
    stage plain 4M
    lfs setstripe -E 1M -S 1M --ost "${OST[0]}" -E eof -S 1M --ost "${OST[0]},${OST[1]}" "$M"
    stage composite 4M
    exec 5<>"$M3/plain" 6<>"$M3/composite"
    lose 1
    eventually is_out 1
    for name in plain composite; do
        run -1 spillway recover "$M/$name" 5>&- 6>&-
        [[ $output == *'while it is open'* ]]
    done
    exec 5>&- 6>&-
    eventually spillway recover "$M"
    intact plain composite
}

@test "a file that gets its source under a writer is protected only once that has closed it" {
    make_source f 2M
    exec 5>"$M2/f"
    cat "$S/f" >&5
    spillway source set --json "$M/f" "$S/f" | jq -e '.protected_files == 0'
    exec 5>&-
    is_protected() { spillway source show --json "$M/f" | jq -e .recoverable; }
    eventually is_protected
}

@test "a changed source gives EIO, and the old object is put back when its OST returns" {
    local before
    stage f 8M
    before=$(objects_of f)
    cp -p "$S/f" "$REF/f"
    echo changed | dd of="$S/f" bs=1M seek=5 conv=notrunc status=none
    touch -r "$REF/f" "$S/f"
    lab deactivate ost "${OST[1]}"
    fails_to_read f "$REF/f"
    logged 'cannot recover f .*the source has changed'
    [[ $(objects_of f) != "$before" ]]

    close_tape # so that a fetch begins before the return, and fails after it
    eventually was_asked f 5
    lab activate ost "${OST[1]}"
    eventually logged 'has its own object back'
    open_tape
    cmp "$M2/f" "$REF/f"
    [[ $(objects_of f) == "$before" ]]
    eventually is_whole
}

@test "users stage and recover their own files, with their own rights and nobody else's" {
    make_source f 8M
    chmod 777 "$M"
    as_user spillway stage-in "tape://lab/f" "$M2/f"
    stage secret 8M
    close_tape
    lose 0
    read_segment secret 0 &
    eventually was_asked secret 0
    as_user spillway recover --status --json | jq -e '.active_recoveries == 1 and .recoveries == []'
    run -1 as_user spillway-upcall lab "$(lfs path2fid "$M/f")" "${OST[0]}" out 0 1 1 60
    [[ $output == *"only a client's kernel"* ]]
    run ! as_user lfs objectrenew --stripe 0 --size 8M "$M/f"
    run ! as_user ls "$SPILLWAY_MOUNT/.spillway/proofs"
    open_tape
    as_user spillway recover "$M2/f" | grep '1 repaired'
    as_user cmp "$M2/f" "$S/f"
}

@test "lfs objectrenew and lfs patch, by hand" {
    local time
    make_source f $((9 * 1048576 + 777))
    cp "$S/f" "$M/f"
    touch -d 2020-01-01 "$M/f"
    time=$(stat -c %Y "$M/f")
    run ! lfs objectrenew --stripe 1 --size "$(stat -c %s "$S/f")" "$M/f"
    [[ $output == *'not deactivated'* ]]
    lab remount
    lose 1
    eventually is_out 1
    run ! lfs objectrenew --stripe 4 --size 1M "$M/f"
    [[ $output == *'no such stripe'* ]]
    lfs objectrenew --stripe 1 --size "$(stat -c %s "$S/f")" "$M/f"

    head -c 1M "$S/f" >"$REF/short"
    run ! lfs patch --source "$REF/short" "$M/f"
    [[ $(lfs patch --source "$S/f" --range 4M-8M "$M/f") == *': 1048576 bytes patched' ]]
    read_segment f 5
    run ! read_segment f 1
    run ! read_segment f 9
    [[ $(lfs patch --source "$S/f" "$M/f") == *": $((1048576 + 777)) bytes patched" ]]
    [[ $(lfs patch --source "$S/f" "$M/f") == *': 0 bytes patched' ]]
    intact f
    [[ $(stat -c %Y "$M2/f") == "$time" ]]
    echo more >>"$M/f"
    (($(stat -c %Y "$M2/f") > time))
}

@test "asynchronous, vectored and spliced reads wait too" {
    local name
    for name in libaio vsync splice; do stage $name 8M; done
    lose 1
    eventually is_out 1
    for name in libaio vsync splice; do
        reader $name $name
        fetched_just $name 1 5
    done
}
