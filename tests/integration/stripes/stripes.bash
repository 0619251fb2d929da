# What the tests of striped files share. Stripes have 1 MiB.
# shellcheck shell=bash
load ../helpers
load ../preload/preload

# stripe_files PATH: on all bricks.
stripe_files() {
    find /run/lab/brick?/data/.shard -type f -name "$(gfid_of "$1").*" ! -perm -1000
}

has_no_stripe_files() {
    [[ -z $(find /run/lab/brick?/data/.shard -type f) ]]
}

# all_stripes_are STATE PATH
all_stripes_are() {
    explains "$2" "[.stripes[].state] | unique == [\"$1\"]"
}

# both COMMAND... NAME: runs it on the file in the volume, and on its reference copy.
both() {
    "${@:1:$#-1}" "$REF/${!#}"
    "${@:1:$#-1}" "$M/${!#}"
}

# agrees_everywhere NAME: through a client that has cached nothing, and after a drain on the PFS.
agrees_everywhere() {
    cmp "$REF/$1" "$M/$1"
    lab remount
    cmp "$REF/$1" "$M2/$1"
    spillway drain
    cmp "$REF/$1" "$P/$1"
}

pfs_bytes_written() {
    sync --file-system "$SPILLWAY_PFS"
    awk '{ printf "%.0f\n", $7 * 512 }' "/sys/dev/block/$(stat -c %Hd:%Ld "$SPILLWAY_PFS")/stat"
}

# write_records NAME COUNT: four processes on two clients write every fourth record of REF/NAME.
write_records() {
    head -c $((47008 * $2)) /dev/urandom >"$REF/$1"
    touch "$M/$1"
    python3 - "$REF/$1" "$M/$1" "$M2/$1" <<-'END'
		import os, sys
		data = open(sys.argv[1], "rb").read()
		for rank in range(4):
		    if os.fork() == 0:
		        fd = os.open(sys.argv[2 + rank % 2], os.O_WRONLY)
		        for at in range(rank * 47008, len(data), 4 * 47008):
		            assert os.pwrite(fd, data[at : at + 47008], at) == 47008
		        os.close(fd)
		        sys.exit(0)
		assert all(os.wait()[1] == 0 for _ in range(4))
	END
}

# other_brick_than PATH: one that has stripes of the file, but not its first.
other_brick_than() {
    stripe_files "$1" | grep -v "^$(on_brick "$1" | cut -d/ -f1-4)/" | sed -En '1s|/run/lab/brick([0-9]+)/.*|\1|p'
}
