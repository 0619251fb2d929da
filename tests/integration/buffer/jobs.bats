#!/usr/bin/env bats
# lab: --brick-size 128M --set quiet-time=1d --set demote-above=100%
# Jobs, their versions and their pointers, on a buffer with room to spare.
load ../helpers

names() {
    (cd "$1" && find . -mindepth 1 | sort | cut -c 3- | xargs)
}

has_names() {
    [[ $(names "$1") == "$2" ]]
}

# version DIRECTORY FILE...
version() {
    local file
    mkdir -p "$1"
    for file in "${@:2}"; do head -c 100K /dev/urandom >"$1/$file"; done
}

@test "a job is registered, listed, changed and removed, and survives restarts" {
    job 'a "b" é;%s' --nodes 100 --mtbf 1000H --period '30 min' --keep 3 --pattern 'c.{version}'
    job_is 'a "b" é;%s' '.registered and .nodes == 100 and .period_seconds == 1800 and .keep == 3 and .seconds_between_failures == 36000 and .learned == []'
    spillway job list | grep -F "10.0 h    3" | grep -qF "in $M/a \"b\""
    job 'a "b" é;%s' --nodes 200 --mtbf 1000h
    lab kill daemon
    lab kill redis
    run -1 spillway job list
    [[ $output == *"spillwayd is not running"* ]]
    lab start daemon
    eventually job_is 'a "b" é;%s' '.seconds_between_failures == 18000 and .keep == 0'
    spillway job fail 'a "b" é;%s'
    eventually job_is 'a "b" é;%s' '.failures == 1 and .seconds_between_failures < 9100'
    spillway job remove 'a "b" é;%s'
    run ! job_is 'a "b" é;%s' true
}

@test "a list of jobs that takes several answers is whole" {
    local i deep
    deep=$(printf '%0200d/' {1..9})
    for i in {1..40}; do
        mkdir -p "$M/$deep$i"
        spillway job add "many$i" --dir "$M/$deep$i"
    done
    all_listed() { [[ $(spillway job list --json | jq '[.jobs[].name | select(startswith("many"))] | unique | length') == 40 ]]; }
    eventually all_listed
}

@test "a bad registration is refused with the cause, and changes nothing" {
    job one
    mkdir "$M/two"
    touch "$M/file"
    refused() {
        run "-$1" spillway job add "${@:3}"
        [[ $output == *"$2"* ]]
    }
    refused 2 --dir two
    refused 2 '--nodes is "0"' two --dir "$M/two" --nodes 0
    refused 2 'such as 5y' two --dir "$M/two" --mtbf often
    refused 2 '{version}' two --dir "$M/two" --pattern 'ckpt.*'
    refused 2 'one line' $'t\nwo' --dir "$M/two"
    refused 1 'No such file' two --dir "$M/missing"
    refused 1 'not a directory' two --dir "$M/file"
    refused 1 'not under a Gluster mount' two --dir "$REF"
    refused 1 'remove it first' one --dir "$M/two"
    refused 1 'remove it first' two --dir "$M/one"
    run -1 spillway job remove two
    cp -a "$M/one" "$M/copy"
    setfattr -n user.spillway.job -v '1 nonsense' "$M/two"
    [ "$(spillway job list --json | jq -c '[.jobs[] | select(.registered) | .name]')" = '["one"]' ]
}

@test "writes belong to the nearest registered directory, else to their owner and top directory" {
    mkdir -p {"$M","$REF"}/a/b/c
    chmod 777 "$M/a"
    put a/b/c/f 1M
    as_user sh -c "echo mine >'$M/a/mine'"
    explains "$M/a/b/c/f" ".job == \"0:/${M##*/}\""
    explains "$M/a/mine" ".job == \"1234:/${M##*/}\""
    spillway job add outer --dir "$M/a"
    spillway job add inner --dir "$M/a/b"
    eventually explains "$M/a/b/c/f" '.job == "inner"'
    eventually explains "$M/a/mine" '.job == "outer"'
    mv "$M/a/b/c" "$M/a/c"
    eventually explains "$M/a/c/f" '.job == "outer"'
}

@test "a path under a bind mount of a directory means that directory's file" {
    mkdir -p {"$M","$REF"}/d "$REF/bound"
    put d/f 1M
    put g 1M
    # shellcheck disable=SC2016
    unshare --mount sh -c 'mount --bind "$1" "$2" && spillway drain "$2/f"' sh "$M/d" "$REF/bound"
    is clean "$M/d/f"
    is dirty "$M/g"
}

@test "a job's period and nodes are learned from its writes" {
    job learner
    unshare --uts sh -c "hostname elsewhere && mkdir -p /run/third && glusterfs --volfile-server $HOSTNAME --volfile-id $SPILLWAY_VOLUME /run/third" 3>&-
    fio --output=/dev/null --size=2M --bs=1M --rw=write --fallocate=none --name=a "--directory=$M/learner" \
        --name=b "--directory=/run/third/${M##*/}/learner"
    umount /run/third
    eventually job_is learner '.nodes == 2 and .period_seconds == 0'
    eventually holds 'all(.bricks[]; .control.turns == [])'
    put learner/2a 2M
    eventually job_is learner '.period_seconds >= 1 and .learned == ["nodes", "period_seconds"]'
}

@test "users manage their own jobs and files, and no others" {
    job theirs
    put theirs/f 1M
    chmod -R a+rwX "$M"
    as_user mkdir "$M/mine"
    as_user spillway job add mine --dir "$M/mine"
    as_user sh -c "echo mine >'$M/mine/f'"
    as_user spillway pin "$M/mine"
    as_user spillway prefetch "$M/mine/f"
    as_user spillway job fail mine
    [ "$(as_user spillway job list --json | jq -c '[.jobs[].name]')" = '["mine"]' ]

    local command
    for command in pin unpin prefetch 'job add other --dir'; do
        # shellcheck disable=SC2086
        run -1 as_user spillway $command "$M/theirs"
        [[ $output == *"not yours"* ]]
    done
    run -1 as_user spillway job remove theirs
    run -1 as_user setfattr -x user.spillway.job "$M/theirs"
    run -1 as_user setfattr -n user.spillway.pin -v "1 $(gfid_of "$M/theirs/f")" "$M/theirs/f"
    as_user getfattr --only-values -n glusterfs.spillway.ask.prefetch "$M/theirs/f" | grep -q 'only its owner'
    job_is theirs .registered
    as_user spillway job remove mine
}

@test "a version is superseded by a complete one on another brick, and nothing is deleted" {
    local old new
    job j
    old=$(name_on 0 "$M/j" ckpt.9) new=$(name_on 1 "$M/j" ckpt.1)
    head -c 1M /dev/zero >"$old"
    age
    exec 4>"$new"
    head -c 1M /dev/zero >&4
    age
    explains "$old" '.superseded == false'
    exec 4>&-
    eventually explains "$old" '.superseded and (.why | contains("newer version"))'
    explains "$new" '.superseded == false'
    spillway drain
    [[ -f $old && -f $P/j/${old##*/} ]]
}

@test "a retention count deletes old versions once enough newer ones are whole and on the PFS" {
    local step
    job j --keep 2 --pattern 'chk{version}'
    version "$M/j" input.dat
    for step in 9 10 11; do
        version "$M/j/chk$step.temp" rank_{0..3}
        mv "$M/j/chk$step"{.temp,}
    done
    version "$M/j/chk12" rank_{0..2} # the job died here
    eventually explains "$M/j/chk10/rank_0" .superseded
    [ -f "$M/j/chk9/rank_3" ]
    spillway drain
    eventually test ! -e "$M2/j/chk9"
    assert_mirrored
    has_names "$P/j" "$(echo chk10{,/rank_{0..3}} chk11{,/rank_{0..3}} chk12{,/rank_{0..2}} input.dat)"
}

@test "each deletion is logged, and a count without a pattern deletes nothing" {
    local step name=$'%s\e[1m'
    mkdir "$M/old" "$M/new"
    spillway job add old --dir "$M/old" --keep 1 2>&1 | grep -F "add --pattern 'restart.{version}'"
    spillway job add "$name" --dir "$M/new" --keep 1 --pattern 'run*/step{version}'
    for step in 1 2; do
        version "$M/old" "step$step"
        version "$M/new/run$step/step$step" $'a\nb'
    done
    spillway drain
    eventually explains "$M/old/step1" .superseded
    logged() {
        grep -qF "retention of job %s\\x1b[1m deleted /${M##*/}/new/$1: the job keeps 1 of run*/step{version}" /run/lab/log/spillwayd.log
    }
    eventually logged 'run1/step1/a\x0ab'
    eventually logged run1/step1
    assert_mirrored
    has_names "$P/old" 'step1 step2'
    [[ -d $P/new/run1 && ! -e $P/new/run1/step1 ]]
    job_is old '.keep == 0 and .ignored_keep == 1'
    spillway job list | grep -A 1 " old in " | grep -F 'Nothing is deleted'
}

@test "retention spares pinned files, other users' and those outside the pattern, and waits for every brick" {
    local v
    job j --keep 1 --pattern 'save.{version}.*'
    chown 1234 "$M/j"
    lab kill redis
    for v in red green blue; do
        version "$M/j" save.$v.{a,b,c} "dump.${#v}"
        chown 1234 "$M/j"/save.$v.{a,b} "$M/j/dump.${#v}"
    done
    spillway pin "$M/j/save.red.a"
    spillway drain
    age
    [ "$(find "$M/j" -type f | wc -l)" = 12 ]
    lab start redis
    eventually has_names "$M2/j" "$(echo dump.{3,4,5} save.blue.{a,b,c} save.green.c save.red.{a,c})"
}

@test "a pointer reaches the PFS only after the data that it names" {
    local data
    job j
    data=$(name_on 0 "$M/j" step)
    echo old >"$M/j/latest"
    spillway drain
    head -c 60M /dev/zero >"$data"
    echo "${data##*/}" >"$M/j/latest"
    ln -s "${data##*/}" "$M/j/last"
    spillway throttle 1M
    configure demotion-policy=maxeff demotion-rate=1M
    eventually is clean "$M/j/latest"
    eventually explains "$M/j/latest" '.why | contains("waits for the data")'
    age
    is dirty "$data"
    [[ $(<"$P/j/latest") == old && ! -L $P/j/last ]]
    spillway throttle unlimited
    eventually grep -q step "$P/j/latest"
    cmp "$data" "$P/j/$(<"$P/j/latest")"
    eventually cmp "$data" "$P/j/last"
}

@test "draining a pointer drains its job's data first, even without Redis" {
    job j
    lab kill redis
    version "$M/j/step1" rank_{0..7}
    echo step1 >"$M/j/latest"
    put other 1M
    spillway drain "$M/j/latest"
    diff -r "$M/j" "$P/j"
    is dirty "$M/other"
}
