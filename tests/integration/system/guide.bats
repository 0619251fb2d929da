#!/usr/bin/env bats
# lab: --features none --brick-size 128M
# The admin guide's commands, in its order. packages.bats runs those that need apt or systemd.
load ../helpers

teardown() { :; }

follow() {
    "$BATS_TEST_DIRNAME/guide" "$@" >"$REF/all"
    grep -Ev '^(apt|systemctl)' "$REF/all" >"$REF/commands"
    (cd "$REF" && bash -eux commands </dev/null)
    rm "$REF"/{all,commands}
}

@test "a volume with data is adopted, watched, maintained and returned to stock" {
    put old 3M
    follow Settings Enabling
    lab remount
    spillway evict "$M/old"
    cmp "$REF/old" "$P/old"
    follow Watching Maintenance
    [[ -s $REF/report.html ]]
    follow Removing
    lab remount
    cmp "$REF/old" "$M/old"
    cmp "$REF/old" "$(on_brick "$M/old")"
}

@test "a translator refuses a Gluster that it was not built for" {
    local -r xlators=$(glusterfsd --print-xlatordir)
    local -r ours=$(basename "${xlators%/*}")
    local -r other=${ours//[0-9]/9}
    LC_ALL=C sed "s|/$ours/xlator/|/$other/xlator/|; s|GlusterFS $ours|GlusterFS $other|" "$xlators/user/scheduler.so" >"$REF/other.so"
    printf 'volume %s\ntype %s\n%s\nend-volume\n' below debug/sink 'option none none' above user/scheduler 'subvolumes below' >"$REF/volfile"
    mount --bind "$REF/other.so" "$xlators/user/scheduler.so"
    run ! env LD_PRELOAD="$(gcc -print-file-name=libasan.so)" ASAN_OPTIONS=detect_leaks=0 \
        timeout 60 glusterfs --no-daemon --log-file /dev/stderr --volfile "$REF/volfile"
    echo "$output"
    umount "$xlators/user/scheduler.so"
    [[ $output == *"built for GlusterFS $other and is being loaded by another version: rebuild it"* ]]
}
