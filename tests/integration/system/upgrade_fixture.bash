#!/usr/bin/env bash
# Usage: sudo tests/integration/system/upgrade_fixture.bash RELEASE-CHECKOUT
#
# Makes upgrade_fixture.tar.xz, which upgrade.bats opens: a volume that the release has filled, in
# the release's own lab. The committed one is of `git archive 5eadf89`.
#
#   brick0 ... brick3, pfs-device   images of the file systems
#   glusterd/, dump.rdb             the volume's definition, with that lab's random passwords; Redis
#   expected/data/                  a plain directory that was given the same changes as the volume
#   expected/arrays/                the staged arrays
#   expected/listing, states        what the release's own mount showed
#
# It holds images, not trees of files, because a tree would be restored with other inode numbers and
# change times. The PFS files its directories by inode number, and a brick dates a file by its ctime.
set -euo pipefail
self=$(realpath "$0")
# shellcheck source=tests/integration/system/upgrade.bash
source "${self%/*}/upgrade.bash"

if [[ ${1-} != --in-lab ]]; then
    read -ra options < <(sed -n 's/^# lab: //p' "${self%/*}/upgrade.bats")
    exec "${1?name a checkout of the release}/scripts/lab" "${options[@]}" -- "$self" --in-lab
fi

OUT=/run/fixture
REF=$OUT/expected/data M=$SPILLWAY_MOUNT/data

# both COMMAND...: runs it in the volume and in the plain directory.
both() {
    (cd "$REF" && "$@")
    (cd "$M" && "$@")
}

# write_at NAME OFFSET LENGTH
write_at() {
    seeded_bytes "$*" "$3" |
        dd of="$1" bs=1M iflag=fullblock seek="$2" oflag=seek_bytes conv=notrunc,fsync status=none
}

# put NAME SIZE
put() {
    both write_at "$1" 0 "$2"
}

# put_on BRICK NAME SIZE: a renamed file stays on its brick.
put_on() {
    local i=0
    until touch "$M/try$i" && [[ -e /run/lab/brick$1/data/data/try$i ]]; do rm "$M/try$i" && i=$((i + 1)); done
    mv "$M/try$i" "$M/$2"
    put "$2" "$3"
}

# Files that reach the PFS before spillwayd is killed. Each directory is named for what they become.
put_demoted_files() {
    local name
    both mkdir -p stub/deep/er clean dirty direct coded replicas job journal/{directory,emptied}
    put stub/large 9000001
    put stub/one-block 1000 # whose checksum is in its record
    put stub/sparse 70000
    both write_at stub/sparse 6000000 70000
    put $'stub/deep/er/a name with spaces, é and\na newline' 200000
    both ln stub/large stub/second-link
    both ln -s deep/er stub/symlink
    both chown 1234:1234 stub/one-block
    both chmod 640 stub/one-block
    both touch -d @1000000000 stub/one-block
    both setfattr -n user.origin -v release stub/large

    put clean/plain 300000
    put clean/recalled 300001
    put clean/pinned 300002
    both touch clean/empty
    for name in overwritten recalled-by-a-write rewritten; do put dirty/$name 400000; done
    put direct/changed-in-place 9500000
    put_on 0 replicas/of-a-stub 8M
    for name in renamed removed linked chmodded replaced replacing first second directory/inside \
        emptied/inside; do
        put journal/$name 100000
    done
    spillway job add melt --dir "$M/job" --nodes 100 --period 30m
    for name in 1 2; do put job/checkpoint.$name 150000; done

    spillway drain
    spillway pin "$M/clean/pinned"
    spillway evict "$M"/{stub,direct,journal,replicas,clean/recalled,dirty/{recalled-by-a-write,rewritten}}
    spillway recall "$M/clean/recalled" "$M/journal/second"
}

put_arrays() {
    local -r arrays=$OUT/expected/arrays
    mkdir "$arrays"
    /usr/bin/python3 - "$arrays" <<-'END'
		import sys, numpy
		for version in (1, 2, 3):
		    field = (numpy.arange(300 * 400.0) % 251 + version).reshape(300, 400)
		    numpy.save(f"{sys.argv[1]}/{version}.npy", field)
		    if version == 2:
		        numpy.save("/run/top.npy", field[:100])
		        numpy.save("/run/bottom.npy", field[100:])
	END
    spillway staging put field 1 "$arrays/1.npy" --durable
    spillway staging set field --keep 3
    spillway staging put field 2 /run/top.npy --durable
    SPILLWAY_STAGING_SOCKET=$SPILLWAY_STAGING_SOCKET2 \
        spillway staging put field 2 /run/bottom.npy --origin 100,0 --durable
    spillway staging persist field 1
    spillway evict "$SPILLWAY_MOUNT/staging"
    spillway staging put field 3 "$arrays/3.npy" # which the daemon stores as it stops
    lab stop staged
}

put_coded_files() {
    put coded/demoted 5000001
    spillway drain
    put coded/whole 9000001
    put coded/overwritten 5000002
    both mkdir coded/class
    spillway protect --class 'RS(4,3)' "$M/coded"
    spillway protect --class 'RS(3,2)' "$M/coded/class"
    put coded/class/inherited 1000000
    spillway protect --encode-now "$M/coded"
}

# Each brick has partial replicas of its own reads only, so these are made on brick 0.
put_partial_replicas() {
    local name directory
    put_on 0 replicas/of-a-column 8M
    put_on 0 replicas/in-parts 8M
    directory=$(lab replica 0)/data/replicas
    for name in of-a-column of-a-stub; do read_column "$directory/$name" "$REF/replicas/$name"; done
    send_hint "$directory/in-parts" 1 1000000000 >/dev/null
    spillway layout build --json "$directory" | jq -se 'length == 3 and all(.built == 1)'
}

# With spillwayd gone, these stay dirty or direct, and the PFS does not follow the journal.
change_without_daemon() {
    put dirty/new 500000
    both write_at dirty/overwritten 70000 5000
    both write_at dirty/recalled-by-a-write 70000 5000
    both truncate -s 0 dirty/rewritten
    put dirty/rewritten 123456
    both write_at coded/overwritten 4190000 10000
    both write_at direct/changed-in-place 5000000 100000

    both mv journal/renamed journal/new-name
    both rm journal/removed
    both ln journal/linked journal/new-link
    both ln -s linked journal/new-symlink
    both chmod 600 journal/chmodded
    both mv journal/replacing journal/replaced
    both mv journal/first journal/third
    both mv journal/second journal/first
    both mv journal/third journal/second
    both mkdir journal/new-directory
    both mv journal/directory journal/new-directory/moved
    both rm -r journal/emptied
}

# On the other pair of bricks than the partial replicas, which a full brick would drop.
spill_a_file() {
    local brick
    put_on 2 direct/spilled 1000000
    gluster --mode=script volume set "$SPILLWAY_VOLUME" user.xlator.tier.hold-time 50ms
    for brick in /run/lab/brick{2,3}; do
        fallocate -l $(($(df -B1 --output=avail "$brick" | tail -n 1) - 8000000)) "$brick/ballast"
    done
    both write_at direct/spilled 1000000 9000000
    rm /run/lab/brick?/ballast
    gluster --mode=script volume set "$SPILLWAY_VOLUME" user.xlator.tier.hold-time 10s
}

archive() {
    local name
    lab remount
    diff -r --no-dereference "$REF" "$M"
    list_tree "$M" >$OUT/expected/listing
    list_states "$M" >$OUT/expected/states

    lab unmount
    gluster --mode=script volume stop "$SPILLWAY_VOLUME"
    cp -a /var/lib/glusterd $OUT
    # An upgrade takes minutes, so what Redis keeps for hours is still there afterwards.
    redis-cli eval "for _, key in ipairs(redis.call('keys', '*')) do
        if redis.call('ttl', key) > 3600 then redis.call('persist', key) end end" 0
    redis-cli save
    cp /run/lab/dump.rdb $OUT
    lab kill pfs
    for name in "${DEVICES[@]}"; do
        fstrim "/run/lab/$name"
        unmount_device "$name"
        cp --sparse=always "$(image_of "$name")" "$OUT/$name"
    done
    tar --create --sparse --xattrs --numeric-owner --sort=name --directory $OUT . |
        xz >"${self%.bash}.tar.xz"
}

mkdir -p "$REF" "$M"
# Nothing may be built or coded unasked.
spillway enable --layout-mode manual
spillway enable --resilience --code never
put_demoted_files
put_arrays
put_coded_files
put_partial_replicas
lab kill daemon
spill_a_file
change_without_daemon
archive
