#!/usr/bin/env bats
# lustre: SPILLWAY_STOCK_LUSTRE
# Job input on a Lustre without the patches, where it can be repaired only before the job.
load lustre

@test "a read fails, and works after spillway recover has fetched only the lost stripes" {
    local before
    stage f $((24 * 1048576 + 5))
    stage round 4M
    stage small 1000
    lfs setstripe -E 1M -L mdt -E 4M -S 1M --ost "${OST[0]}" \
        -E eof -S 1M --ost "${OST[0]},${OST[1]},${OST[2]},${OST[3]}" "$M"
    stage composite 16M
    chown 1234:55 "$M/f"
    ln "$M/f" "$M/link"
    before=$(stat -c '%i %s %Y %u %g %a %h' "$M2/f")
    lab remount
    lose 1
    run ! cmp "$M2/f" "$S/f"
    run ! reader f mmap
    is_out 1

    spillway recover "$M2"
    fetched_just f 1 5 9 13 17 21
    fetched_just round 1
    fetched_just composite 5 9 13
    [[ -z $(asked small) ]]
    intact f round small composite
    [[ $(stat -c '%i %s %Y %u %g %a %h' "$M2/link") == "$before" ]]
    spillway source show --json "$M/f" | jq -e .recoverable
    eventually is_whole
}

@test "a repair goes on after a kill and a second failure, with the last stripe lost" {
    stage f $((20 * 1048576 + 5))
    close_tape
    lose 0
    eventually is_out 0
    spillway recover "$M2/f" &
    let_pass f 0
    let_pass f 4
    eventually was_asked f 8
    eventually holds '.recoveries[0].patched_bytes == 2097152'
    lab kill recoverd
    : >"$S/asked"
    lab start recoverd
    eventually was_asked f 8
    run ! was_asked f 4
    lose 3
    eventually is_out 3
    open_tape
    spillway recover "$M2/f"
    intact f
}

@test "a file that is open, or was written to, is left as it is" {
    stage open 8M
    stage written 8M
    echo new | dd of="$M2/written" bs=1M seek=1 conv=notrunc status=none
    lab remount
    exec 5<>"$M2/open"
    lose 1
    eventually is_out 1
    run -1 spillway recover "$M/written" 5>&-
    [[ $output == *'modified after staging'* && -z $(asked written) ]]
    run -1 spillway recover "$M/open" 5>&-
    [[ $output == *'while it is open'* ]]
    exec 5>&-
    eventually spillway recover "$M/open"
    fetched_just open 1 5
    intact open
}

@test "the coordinator will not take Lustre for patched, nor deactivate most of its OSTs" {
    configure recovery-lustre-patched=yes
    run -1 spillway-recoverd "$SPILLWAY_MOUNT"
    [[ $output == *'is not patched'* ]]
    run -1 spillway-recoverd "$M"
    [[ $output == *'is not where a whole Lustre'* ]]

    cp "$REF.conf" "$SPILLWAY_CONFIG"
    lab kill recoverd
    lose 0 1 2
    lab start recoverd
    eventually logged 'deactivating none'
    run ! is_out 0
    for slot in 0 1 2; do lab deactivate ost "${OST[slot]}"; done
}
