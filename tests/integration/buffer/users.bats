#!/usr/bin/env bats
# lab: --remote-clients --brick-size 96M --set quiet-time=1d --set demote-above=100% --set version-gap=200ms
# What users can do and ask, from a client that reaches no daemon.
load ../helpers

# Two accounts that every Debian has.
as() {
    setpriv --reuid "$1" --regid nogroup --clear-groups "${@:2}"
}

# write USER NAME SIZE
write() {
    head -c "$3" /dev/urandom | tee "$REF/$2" | as "$1" dd of="$M/$2" bs=1M iflag=fullblock conv=fsync status=none
}

setup() {
    enter_test_directory
    chmod 1777 "$M" "$REF"
    spillway throttle resume >/dev/null
}

@test "drain, evict and release take a user's own files, and nobody else's" {
    write games mine 2M
    write mail theirs 2M
    run -1 as games spillway undrained
    [[ $output == *'/mine: '* && $output != *theirs* ]]
    as games spillway drain "$M"
    cmp "$REF/mine" "$P/mine"
    is dirty "$M/theirs"
    [[ $(as games spillway undrained) == 'The PFS has all your files.' ]]

    local command
    for command in drain evict release; do
        run -1 as games spillway $command "$M/theirs"
        [[ $output == *owner* ]]
        as games spillway $command "$M"
        is dirty "$M/theirs"
    done
    [[ -z $(on_brick "$M/mine") ]]
    cmp "$REF/mine" "$M2/mine"
    cmp "$REF/theirs" "$M2/theirs"
}

@test "a user's release of a directory leaves another's job there" {
    as mail mkdir "$M/theirs"
    as mail spillway job add theirs --dir "$M/theirs"
    as games spillway release "$M"
    run as games spillway release "$M/theirs"
    job_is theirs .registered
}

@test "status, top, report and usage show a user's own part, and root sees all by name" {
    as games mkdir "$M/a"
    as mail mkdir "$M/b"
    mkdir "$REF"/{a,b}
    as games spillway job add chess --dir "$M/a"
    as mail spillway job add letters --dir "$M/b"
    write games a/f 3M
    write mail b/f 5M
    has_all() { spillway usage --json | jq -e '[.users[] | [.user, .ssd_bytes / 1048576]] == [["mail", 5], ["games", 3]]' >/dev/null; }
    eventually has_all
    [[ $(spillway usage) == *mail*letters*games*chess* ]]
    run -0 as games spillway usage
    [[ $output == *games*chess*'other users'* && $output != *mail* ]]
    as games spillway status --json | jq -e '.own.dirty_bytes == 3 * 1048576'
    as games spillway top --count 1 --json >"$REF/top"
    as games spillway report >"$REF/report.html"
    for command in status why 'job list' undrained; do
        # shellcheck disable=SC2086
        as games spillway $command --json >>"$REF/others" || true
    done
    grep -q chess "$REF/top"
    run -1 grep -E 'letters|"mail"|/b/f' "$REF"/{top,others,*.html}
}

@test "a command that needs root says so, and --help marks it" {
    run -1 as games spillway throttle 1M
    [[ $output == *root* ]]
    run -1 as games spillway drain --server "$HOSTNAME"
    [[ $output == *root* ]]
    run -0 as games spillway --help
    grep -E '^  throttle .*\(root\)' <<<"$output"
    run ! grep -E '^  (drain|evict|release|status|top|report|why) .*\(root\)' <<<"$output"
}

@test "where takes a directory, and gives each file's PFS path and why it is not there" {
    write games f 1M
    write games g 1M
    as games spillway drain "$M/g"
    as games spillway where --json "$M" | jq -se --arg pfs "$P" \
        'sort_by(.path) | map(.pfs_path) == [$pfs + "/f", $pfs + "/g"] and (.[0].why_undrained | length > 0) and .[1].why_undrained == null'
}

@test "a pause stops demotion but not drain, and undrained says whether to power off" {
    spillway throttle 0 | grep -qi paused
    configure quiet-time=0
    write games f 1M
    run -1 spillway undrained
    [[ $output == *games*'/f: '*paused*'not safe to power off yet' ]]
    is dirty "$M/f"
    spillway drain
    [[ $(spillway undrained) == 'It is safe to power off'* ]]
    write games g 1M
    is dirty "$M/g"
    spillway throttle resume
    eventually is clean "$M/g"

    exec {fd}>"$M/open"
    echo unsynced >&$fd
    is_unsafe() { ! spillway undrained >/dev/null 2>&1; }
    eventually is_unsafe
    exec {fd}>&-
    spillway drain
    lab kill daemon
    run -1 spillway undrained
}

@test "why gives the time that a job's writes were spilled or held" {
    as games mkdir "$M/a"
    mkdir "$REF/a"
    as games spillway job add chess --dir "$M/a"
    spillway throttle 20M
    write games a/large 200M
    has_waited() { as games spillway why --json chess | jq -e '.jobs[0].times | .spilled_bytes > 0 and .spilled_seconds + .held_seconds > 0' >/dev/null; }
    eventually has_waited
    [[ $(as games spillway why "$M/a/large") == 'Job chess of games has written'*spilled* ]]
    run -1 as mail spillway why chess
}

@test "a command that is given as the daemon starts waits for it" {
    write games f 1M
    lab kill daemon
    as games spillway evict "$M/f" 3>&- &
    local -r command=$!
    lab start daemon
    wait $command
    is stub "$M/f"
}

@test "prefetch brings the newest checkpoint first, counts real blocks, and names what does not fit" {
    local i
    job j --pattern 'c.{version}'
    put j/c.1 12M
    for i in {1..16}; do put "j/other.$i" 12M; done
    put j/sparse 1M
    truncate -s 10G "$M/j/sparse"
    spillway evict "$M/j"
    configure evict-above=70% # less than is prefetched
    run -1 spillway prefetch "$M/j"
    [[ $output == *'did not fit:'*'/j/other.'* && $output != *c.1* && $output != *sparse* ]]
    is clean "$M"/j/{c.1,sparse}
    spillway evict "$M/j"
    spillway prefetch --json --at-most 14M "$M/j" | jq -e '.files == 2 and (.left_out | length) == 16'
    is clean "$M"/j/{c.1,sparse}
}

@test "the volume is not healthy while its journal is stalled" {
    put f 1M
    spillway drain
    chattr +i "$P"
    mv "$M/f" "$M/g"
    is_told() { [[ $(spillway status) == *'NOT HEALTHY'* ]]; }
    eventually is_told || { chattr -i "$P" && false; }
    run spillway undrained
    chattr -i "$P"
    ((status == 1))
    spillway drain
    eventually holds '.problems == []'
}

@test "a malformed request to the relay is refused, and changes nothing" {
    local request
    write mail theirs 1M
    for request in '' '[' '[]' '{"op":"throttle"}' '{"op":"evict"}' '{"op":"evict","paths":[1,null]}' \
        '{"op":"evict","paths":"/"}' '{"op":"release","paths":["/../.."]}' '{"op":"evict","paths":["/"],"user":0,"uid":0}'; do
        echo "$request"
        spillway relay "$(id -u games)" <<<"$request" | tail -n 1 | jq -e '.error or .reply.files == 0'
    done
    is dirty "$M/theirs"
}
