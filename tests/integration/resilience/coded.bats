#!/usr/bin/env bats
# lab: --features resilience
# Two copies and RS(4,3), while nothing fails.
load coded

@test "coding frees the replicas, and clients can see no difference" {
    local before
    put f 12345678
    put small 60000
    put tiny 5000
    truncate -s 1G "$M/sparse"
    before=$(stat -c '%s %b %y %z' "$M2/f")
    encode "$M"
    protection "$M/f" '.coded_bytes == 12345678 and .survives == 1 and .stays_online == 1'
    protection "$M/tiny" '.coded_bytes == 0'
    (($(on_brick "$M/f" | xargs stat -c %b | paste -sd +) <= 16))
    (($(stored shards "$M/f" | xargs stat -c '%d %i %b' | sort -u | awk '{ sum += $3 } END { print sum * 512 }') < 16600000))

    lab remount
    [[ $(stat -c '%s %b %y %z' "$M2/f") == "$before" ]]
    diff -r -x sparse "$M2" "$REF"
    chmod 600 "$M/f"
    mv "$M/f" "$M/g"
    tar -C "$M" -cS g | tar -xO | cmp - "$REF/f"
    run getfattr -d -m - "$M/g"
    [[ $output != *spillway* ]]
    run ! setfattr -x trusted.spillway.coded "$M/g"
    run ! setfattr -n trusted.spillway.coded -v x "$M/tiny"
    rm "$M/g" "$M/small"
    eventually nothing_is_coded
}

@test "a chunk that was read ahead shows what was written to it since" {
    put f 12M
    encode "$M/f"
    dd if="$M2/f" of=/dev/null bs=128k count=24 iflag=direct
    overwrite f 4300000 10000
    dd if="$M2/f" bs=128k skip=32 count=4 iflag=direct | cmp -i 0:4M -n 512K - "$REF/f"
    overwrite f 4M 4M
    encode "$M/f"
    dd if="$M2/f" bs=128k skip=32 iflag=direct | cmp -i 0:4M - "$REF/f"
}

@test "chunks that are read ahead give each reader its own bytes, up to the end of the file" {
    local name readers=()
    for name in f g h; do put $name 21000001; done
    encode "$M"
    for name in f g h; do
        dd if="$M2/$name" bs=100003 iflag=direct | cmp - "$REF/$name" &
        readers+=($!)
    done
    for name in "${readers[@]}"; do wait "$name"; done
    dd if="$M2/f" of=/dev/null bs=128k count=24 iflag=direct
    truncate -s 5000000 "$M/f" "$REF/f"
    dd if="$M2/f" bs=128k skip=32 iflag=direct | cmp -i 0:4M - "$REF/f"
}

@test "operations on coded files" { python3 "$BATS_TEST_DIRNAME/../operations.py" coded; }
@test "operations on partly rewritten files" {
    is_slow
    python3 "$BATS_TEST_DIRNAME/../operations.py" mixed
}

@test "the bound is held by coding the coldest, a write warms a chunk, and cold data is coded" {
    set_up --cold-after 1h
    put f 48M
    (until [[ -f $REF/stop ]]; do overwrite f 20M 4M; done) &
    eventually holds '.resilience | .user_bytes == 48 * 1048576 and .efficiency_percent >= 67'
    touch "$REF/stop"
    wait $!
    protection "$M/f" '.coded_chunks == 10'
    run ! grep '\.00000005[0-9a-f]\{8\}\.' <(stored shards "$M/f")

    encode "$M/f"
    overwrite f 33000000 100
    eventually protection "$M/f" '.coded_chunks == 11 and .coded_bytes == 44 * 1048576'
    reads_right f
    set_up --cold-after 1s
    eventually protection "$M/f" '.coded_bytes == 48 * 1048576'
    reads_right f
    set_up --cold-after 30s
}

@test "classes are inherited, and what cannot be is refused with the reason" {
    mkdir -p "$M/logs/deep" "$REF/logs/deep"
    put logs/deep/f 5M
    encode "$M/logs"
    spillway protect --class Never "$M/logs"
    eventually nothing_is_coded
    protection "$M/logs/deep/f" '.class == "never" and .class_from == "directory"'
    run -1 spillway protect --encode-now "$M/logs/deep/f"
    spillway protect --class ' rs(3, 2)' --encode-now "$M/logs/deep/f"
    (($(stored shards "$M/logs/deep/f" | wc -l) == 2 * 2 * 3))
    reads_right logs/deep/f

    run -1 spillway protect --class 'RS(6,4)' "$M/logs"
    [[ $output == *'needs 6 bricks'* ]]
    run -1 spillway protect --class 2+2 "$M/logs"
    [[ $output == *'would save nothing'* ]]
    run -2 spillway protect --class 'RS(3,4)' "$M/logs"
    run -1 as_user spillway protect --class 4,3 "$M/logs"
    run -1 as_user spillway protect --encode-now "$M/logs/deep/f"
    run -1 as_user spillway scrub "$M/logs"
    as_user spillway protect "$M/logs" | grep 'class never'
    spillway protect --class inherit "$M/logs/deep/f" | grep 'class never'

    run -1 spillway enable --domains host
    [[ $output == *'all its replicas are in one failure domain'*'only 1 of its 4 shards'* ]]
    run -1 spillway enable --domains 'spilway-lab=a'
    [[ $output == *'no host or brick'* ]]
    run -1 spillway enable --bound 80%
    [[ $output == *'at most 74%'* ]]
    run -2 spillway enable --repair soon
    spillway doctor
}

@test "a damaged shard is read around and replaced, and scrub finds the others" {
    put f 12M
    encode "$M/f"
    flip "$(holder_of "$M/f" 0 1)" 70000
    reads_right f
    eventually holds '.resilience.repaired_chunks > 0'
    flip "$(holder_of "$M/f" 1 3)" 1000000
    flip "$(holder_of "$M/f" 2 0)" 9
    spillway scrub --json "$M/f" | jq -e '.damaged_shards == 2 and .repaired_chunks == 2'
    cp "$(holder_of "$M/f" 0 0)" "$(holder_of "$M/f" 0 0 | sed 's/.\{4\}$/0000/')"
    spillway scrub --json | jq -e '.damaged_shards == 0 and .unused_shards >= 1'

    flip "$(holder_of "$M/f" 1 0)" 5000
    flip "$(holder_of "$M/f" 1 2)" 5000
    run -1 dd if="$M2/f" of=/dev/null bs=1M skip=4 count=1 iflag=direct
    [[ $output == *'Input/output error'* ]]
    run -1 spillway scrub "$M/f"
    [[ $output == *'too many of its shards are lost'* ]]
    overwrite f 4M 4M
    reads_right f
    rm "$M/f"
    eventually holds .healthy
}

@test "a damaged or missing map gives EIO, never the hole's zeros" {
    local maps
    put f 4M
    encode "$M/f"
    mapfile -t maps < <(stored maps "$M/f")
    lab kill daemon # or its encoder would repair the map
    flip "${maps[0]}" 200
    reads_right f "$(lab replica 0)/${M##*/}"
    rm "${maps[1]}"
    run -1 dd if="$M2/f" of=/dev/null iflag=direct bs=1M
    put f 4M
    reads_right f
}

# brick_says N JQ-EXPRESSION
brick_says() {
    spillway status --json | jq -e ".resilience.bricks[] | select(.path == \"/run/lab/brick$1/data\") | $2"
}

# A busy replica waits only so long for its sibling, so one round proves nothing on a slow machine.
coded_without() {
    local before
    spillway protect --class never "$M"
    eventually protection "$M/f" '.coded_chunks == 0'
    before=$(brick_says "$1" .encoded_bytes)
    spillway protect --class inherit "$M"
    eventually protection "$M/f" '.coded_chunks == 2'
    [[ $(brick_says "$1" .encoded_bytes) == "$before" ]]
}

@test "the less loaded replica codes, inside the cgroup" {
    local replicas pid
    for pid in $(pgrep -f libexec.spillway-encoder); do grep -q "$LAB_ID" "/proc/$pid/cgroup"; done
    spillway protect --class never "$M"
    put f 8M
    mapfile -t replicas < <(replicas_of "$M/f")
    lab replica 0
    (until [[ -f $REF/stop ]]; do dd if="/run/lab/replica/${M##*/}/f" of=/dev/null bs=4k iflag=direct status=none; done) &
    eventually brick_says "${replicas[0]}" '.least_loaded == false'
    eventually brick_says "${replicas[1]}" .least_loaded
    eventually coded_without "${replicas[0]}"
    touch "$REF/stop"
    wait $!
}

@test "disable brings everything back to the replicas" {
    is_slow
    local replica
    put f 9M
    encode "$M/f"
    overwrite f 5 5
    spillway disable
    nothing_is_coded
    gluster volume info | grep -E 'granular-entry-heal: (on|enable)'
    for replica in $(on_brick "$M/f"); do cmp "$replica" "$REF/f"; done
    spillway enable --resilience
    lab remount
    encode "$M/f"
    reads_right f
}
