# Shared by the tests in scripts/lustre-lab. M and M2 are a new directory through the two clients,
# whose files are striped over OST[0] to OST[3]; OST[4] is spare. The source is the `tape` in S.
# shellcheck shell=bash
load inputs

setup() {
    [[ -n ${LAB_TREE-} ]] ||
        skip "$(sed -n 's/^# lustre: //p' "$BATS_TEST_FILENAME") does not name a built Lustre"
    SPILLWAY_PFS='' enter_test_directory
    export S=$SPILLWAY_SOURCE/${M##*/}
    mkdir "$S"
    cp /run/lab/sources "$REF.sources"
    cp "$SPILLWAY_CONFIG" "$REF.conf"
    use_tape
    install -m 666 /dev/null "$S/asked" # the tape runs as each file's owner
    mapfile -t OST < <(findmnt -nr -t lustre -o TARGET | sed -n 's|^/run/lustre/OST||p')
    while ((${#OST[@]} < 5)); do add_ost; done
    lfs setstripe -S 1M --ost "${OST[0]},${OST[1]},${OST[2]},${OST[3]}" "$M"
    # shellcheck disable=SC2034 # for `logged`
    LOG_START=$(wc -l </run/lab/log/recoverd.log)
}

teardown() {
    [[ -n ${LAB_TREE-} ]] || return 0
    [[ -n ${BATS_TEST_COMPLETED-} ]] || { tail -n 8 /run/lab/log/recoverd.log && dmesg | tail -n 8; }
    rm -f "$S/closed"
    jobs -p | xargs -r kill 2>/dev/null || true
    lctl set_param 'llite.*.recovery_timeout=1800' 'llite.*.recovery_upcall=/usr/sbin/spillway-upcall' \
        &>/dev/null || true
    if ! cmp -s "$REF.conf" "$SPILLWAY_CONFIG"; then
        cp "$REF.conf" "$SPILLWAY_CONFIG"
        lab kill recoverd
    fi
    lab start recoverd
    cp "$REF.sources" /run/lab/sources
    ! mountpoint -q /run/lab/stock || umount --lazy /run/lab/stock
    rm -rf "$M" "$S" "$REF"
}

# Sets M3 to the test's directory through a client that the MDS takes for one without the patches.
mount_stock_client() {
    mkdir -p /run/lab/stock
    lctl set_param fail_loc=0x14ff # OBD_FAIL_LLITE_NO_RENEW
    mount -t lustre -o user_xattr "$LAB_LUSTRE" /run/lab/stock
    lctl set_param fail_loc=0 'llite.*.xattr_cache=0'
    export M3=/run/lab/stock/${M##*/}
}

add_ost() {
    OST+=("$(lab add ost)")
}

# This daemon reads its settings only as it starts.
reload() { :; }

eventually() {
    wait_for 180 "$@"
}

holds() {
    spillway recover --status --json | jq -e "$1" >/dev/null
}

# stage NAME SIZE: and then nothing of it is cached, or has been asked of the tape.
stage() {
    make_source "$1" "$2"
    [[ $(spillway stage-in --json "$S/$1" --mirror "tape://lab/$1" "$M/$1" | jq .protected_files) == 1 ]]
    from_tape_only
}

from_tape_only() {
    echo "tape://lab $S/tape" >/run/lab/sources
    : >"$S/asked"
    lab remount
}

# lose SLOT...: kills those OSTs. Noticing it is left to the coordinator.
lose() {
    local slot
    for slot in "$@"; do lab kill ost "${OST[slot]}"; done
}

# is_out SLOT: on every client, and on the MDS.
is_out() {
    ! grep -qx 1 /sys/fs/lustre/os[cp]/"$(printf 'lab-OST%04x' "${OST[$1]}")"-*/active
}

# asked NAME: the stripes that were fetched, in order, on one line.
asked() {
    awk -v name="$1" '$1 == name { print $2 }' "$S/asked" | paste -sd ' '
}

# fetched_just NAME SEGMENT...: each once, in any order. It says so in the transcript.
fetched_just() {
    echo "# $1: lost $(($# - 1)) stripes, fetched $(asked "$1" | wc -w), in the order $(asked "$1")" >&3
    [[ $(asked "$1" | tr ' ' '\n' | sort -n | paste -sd ' ') == "${*:2}" ]]
}

objects_of() {
    lfs getstripe "$M2/$1" | grep -E '^\s+[0-9]+\s+[0-9]+\s+0x' | awk '{ print $1 ":" $2 }'
}

store_is_empty() {
    [[ -z $(find "$SPILLWAY_MOUNT/.spillway" -mindepth 2 -name '\[*') ]]
}

is_whole() {
    holds '.active_recoveries == 0 and .failed_recoveries == 0' && store_is_empty
}

# reader NAME HOW: see reader.py.
reader() {
    python3 "$BATS_TEST_DIRNAME/reader.py" "${3-$M2}/$1" "$S/$1" "$2"
}

# has_ended PID
has_ended() {
    ! kill -0 "$1" 2>/dev/null
}
