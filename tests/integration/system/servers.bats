#!/usr/bin/env bats
# lab: --bricks 1 --brick-size 128M --set quiet-time=1d --set demote-above=100%
# Settings, Redis Sentinel, TLS, signed requests, and a volume on two servers.
load ../helpers
load signatures

# sentinel_says PORT
sentinel_says() {
    [[ $(redis-cli -p 26379 sentinel get-master-addr-by-name spillway) == *$'\n'"$1" ]]
}

fail_over() {
    [[ $(redis-cli -p 26379 sentinel failover spillway) == OK ]]
}

is_indexed_at() {
    redis-cli -p "$1" --scan --pattern '*:files' | xargs -r -I{} redis-cli -p "$1" hexists {} "$(gfid_of "$2")" | grep -qx 1
}

on_server() {
    lab on-server env SPILLWAY_CONFIG=/run/lab/server.conf "$@"
}

@test "config check gives the file, the line and the nearest key" {
    spillway config check "$SOURCE_ROOT/etc/spillway.conf"
    printf '\xef\xbb\xbf# ours\r\n\r\nDemotion_Rat = 10GiB\r\n' >"$REF/my.conf"
    run -1 spillway config check "$REF/my.conf"
    [[ $output == *"$REF/my.conf:3: there is no key \"Demotion_Rat\"; the nearest is demotion-rate" ]]
}

@test "striping leaves a copy whole on a PFS that is not Lustre" {
    configure pfs-bytes-per-stripe=1M
    put a 5M
    spillway evict "$M/a"
    cmp "$REF/a" "$P/a"
    cmp "$REF/a" "$M2/a"
}

@test "the daemon follows a sentinel's failover, and skips a dead sentinel" {
    printf 'bind 127.0.0.1\nsentinel monitor spillway 127.0.0.1 6380 1\n' >"$REF/sentinel.conf"
    local -r options=(--bind 127.0.0.1 --save '' --dir "$REF" --daemonize yes --repl-diskless-sync-delay 0)
    redis-server --port 6380 "${options[@]}" 3>&-
    redis-server --port 6381 "${options[@]}" --replicaof 127.0.0.1 6380 3>&-
    eventually sh -c 'redis-cli -p 6380 info replication | grep -q state=online'
    redis-server "$REF/sentinel.conf" --sentinel --daemonize yes 3>&-
    configure 'redis-sentinels=127.0.0.1:26380, 127.0.0.1'
    put a 1M
    eventually is_indexed_at 6380 "$M/a"

    eventually fail_over
    eventually sentinel_says 6381
    redis-cli -p 6380 shutdown nosave
    put b 1M
    eventually is_indexed_at 6381 "$M/b"
    eventually holds .healthy
    redis-cli -p 26379 shutdown
    redis-cli -p 6381 shutdown nosave
}

@test "the daemon finds its slot in a Redis Cluster, and follows it to a replica" {
    local port owner slot
    for port in 6390 6391 6392; do
        redis-server --port $port --bind 127.0.0.1 --save '' --dir "$REF" --daemonize yes --cluster-enabled yes \
            --cluster-config-file $port.conf --repl-diskless-sync-delay 0 3>&-
        eventually redis-cli -p $port cluster meet 127.0.0.1 6390
    done
    slot=$(redis-cli -p 6390 cluster keyslot 'spillway:{1}:')
    redis-cli -p 6390 cluster addslotsrange 0 $((slot - 1))
    redis-cli -p 6391 cluster addslotsrange "$slot" 16383
    owner=$(redis-cli -p 6391 cluster myid)
    eventually redis-cli -e -p 6392 cluster replicate "$owner"
    configure redis=127.0.0.1:6391
    eventually has_problem 'name it in redis-cluster'

    configure 'redis-cluster=127.0.0.1:6389, 127.0.0.1:6390'
    put a 1M
    eventually is_indexed_at 6391 "$M/a"
    eventually sh -c 'redis-cli -p 6391 info replication | grep -q state=online'
    redis-cli -e -p 6392 cluster failover takeover
    put b 1M
    eventually is_indexed_at 6392 "$M/b"
    eventually holds .healthy
    on_head_node "$(own_secret)" drain "$M"
    spillway fsck
    for port in 6390 6391 6392; do redis-cli -p $port shutdown nosave; done
}

# certify NAME [ALTERNATIVE-NAME]: NAME.pem and NAME.key, from ca.pem if there is an alternative name.
certify() {
    local options=()
    (($# == 1)) || options=(-CA "$REF/ca.pem" -CAkey "$REF/ca.key" -addext "subjectAltName=$2" -addext basicConstraints=CA:FALSE)
    openssl req -x509 -newkey ed25519 -nodes -subj "/CN=$1" -keyout "$REF/$1.key" -out "$REF/$1.pem" "${options[@]}" 2>/dev/null
}

has_problem() {
    spillway status --json | jq -r '.problems[]' | grep -qF -- "$1"
}

@test "Redis and its sentinel are reached through TLS, with the manual's ACLs, and only if they are trusted" {
    certify ca
    certify stranger
    certify server IP:127.0.0.1,DNS:redis.test
    certify client DNS:client.test
    echo s3cret >"$REF/password"
    printf '%s\n' 'bind 127.0.0.1' 'port 0' "dir $REF" 'daemonize yes' 'tls-replication yes' \
        "tls-cert-file $REF/server.pem" "tls-key-file $REF/server.key" "tls-ca-cert-file $REF/ca.pem" |
        tee "$REF/redis.conf" >"$REF/sentinel.conf"
    acl() { grep "^user spillway .*$1" "$SOURCE_ROOT/docs/guide/security.md" | sed s/PASSWORD/s3cret/; }
    { acl @all && printf '%s\n' 'tls-port 6382' "unixsocket $REF/redis.sock" 'save ""'; } >>"$REF/redis.conf"
    { acl sentinel && printf '%s\n' 'tls-port 26382' "pidfile $REF/sentinel.pid" 'user default off' \
        'sentinel monitor spillway 127.0.0.1 6382 1'; } >>"$REF/sentinel.conf"
    redis-server "$REF/redis.conf" 3>&-
    redis-server "$REF/sentinel.conf" --sentinel 3>&-

    local -r plain=(redis=127.0.0.1:6382 redis-user=spillway "redis-password-file=$REF/password")
    local -r anonymous=("${plain[@]}" redis-tls=yes "redis-tls-ca-file=$REF/ca.pem")
    local -r tls=("${anonymous[@]}" "redis-tls-cert-file=$REF/client.pem" "redis-tls-key-file=$REF/client.key")
    configure redis-sentinels=127.0.0.1:26382 "${tls[@]}"
    eventually holds .healthy
    touch "$M"/{1..200}
    spillway fsck
    [[ $(redis-cli -s "$REF/redis.sock" hlen "$(redis-cli -s "$REF/redis.sock" keys '*:files')") == 200 ]]
    # A request of many TLS records.
    on_head_node "$(own_secret)" drain "$M"/{1..200}{,,,,,,,,,,,,,,,}
    is clean "$M/200"

    configure redis-tls-server-name=redis.test "${tls[@]}"
    holds .healthy
    configure redis-tls-server-name=other.test "${tls[@]}"
    has_problem 'not valid for other.test: hostname mismatch'
    configure redis-tls-server-name=127.0.0.2 "${tls[@]}"
    has_problem 'IP address mismatch'
    configure "redis-tls-ca-file=$REF/stranger.pem" "${tls[@]}"
    has_problem 'certificate is not valid'
    configure redis-tls-ca-file= "${tls[@]}"
    has_problem 'certificate is not valid'
    configure "redis-tls-key-file=$REF/missing" "${tls[@]}"
    has_problem 'cannot use redis-tls-key-file: No such file'
    configure "${anonymous[@]}"
    has_problem 'redis-tls-cert-file'
    configure "${plain[@]}"
    has_problem 'may want redis-tls'

    kill "$(<"$REF/sentinel.pid")"
    redis-cli -s "$REF/redis.sock" shutdown nosave
    has_no_relay() { ! grep -qsx tls "/proc/$(</run/lab/spillwayd.pid)"/task/*/comm; }
    eventually has_no_relay
}

@test "a request through Redis is carried out only if it is signed for this server, new, and not a repeat" {
    local -r list=spillway:1:requests:$(server_id) secret=$(own_secret)
    local id value
    # request [CHALLENGE]
    request() {
        printf '{"version":1,"op":"draining","on":true,"reply":"%s","challenge":"%s"}' "$id" \
            "${1-$(redis-cli get "spillway:1:challenge:$(server_id)")}"
    }
    answer_to() {
        redis-cli lpush "$list" "$1" >/dev/null
        redis-cli brpop "spillway:1:reply:$id" 60 | tail -n 1
    }
    eventually on_head_node "$secret" drain
    id=$(</proc/sys/kernel/random/uuid)
    redis-cli lpush "$list" "$(request)"
    [[ $(answer_to "$(sign "$(wrong_secret)" "$list" "$(request)")") == '1 refused' ]]
    [[ $(answer_to "$(sign "$secret" "spillway:1:requests:$id" "$(request)")") == '1 refused' ]]
    [[ $(answer_to "$(sign "$secret" "$list" "$(request "$id")")") == '1 refused' ]]
    holds '.bricks[0].draining | not'

    value=$(sign "$secret" "$list" "$(request)")
    [[ $(answer_to "$value") == "$(sign "$secret" "spillway:1:reply:$id" '{}')" ]]
    holds '.bricks[0].draining'
    spillway resume "$HOSTNAME"
    redis-cli lpush "$list" "$value"
    on_head_node "$secret" drain
    lab kill daemon
    lab start daemon
    [[ $(answer_to "$value") == '1 refused' ]]
    holds '.bricks[0].draining | not'
}

@test "a host that is no server needs a copy of a secret, and believes only signed replies" {
    local -r secret=$(own_secret)
    local replies command
    [[ $(stat -c %a:%U "$secret") == 600:root ]]
    run -1 on_head_node '' drain
    [[ $output == *'set secret-file'* ]]
    run -1 on_head_node "$(wrong_secret)" drain
    [[ $output == *"does not know this host's secret"* ]]
    install -m 644 "$secret" "$REF/open"
    run -1 on_head_node "$REF/open" drain
    [[ $output == *'chmod 600'* ]]

    lab kill daemon
    on_head_node "$secret" drain 2>"$REF/errors" 3>&- &
    command=$!
    replies=spillway:1:reply:$(redis-cli brpop "spillway:1:requests:$(server_id)" 60 | tail -n 1 | cut -d ' ' -f 4- | jq -r .reply)
    redis-cli lpush "$replies" '{"error":"unsigned"}' "$(sign "$(wrong_secret)" "$replies" '{"error":"forged"}')" \
        "$(sign "$secret" spillway:1:reply:other '{"error":"moved"}')" "$(sign "$secret" "$replies" '{"error":"genuine"}')"
    wait $command || true
    grep genuine "$REF/errors"
}

@test "a second server is added, drained while the first works on, and resumed" {
    local brick i
    brick=$(lab add server)
    gluster --mode=script volume add-brick "$SPILLWAY_VOLUME" "$brick" force
    lab remount
    mkdir "$M/d" "$REF/d"
    for i in {1..12}; do put "d/$i" 100K; done
    eventually holds '.healthy and (.bricks | length == 2 and all(.dirty_files > 0))'

    spillway drain --server spillway-lab2
    holds '.bricks | map(.draining) == [false, true] and .[1].dirty_files == 0'
    for i in {13..24}; do put "d/$i" 100K; done
    eventually holds '.dirty_files + .clean_files == 24 and .bricks[1].dirty_files == 0'
    on_server spillway resume spillway-lab2
    holds '.bricks | all(.draining | not)'
    run -1 spillway drain --server nowhere
    [[ $output == *'has no brick on nowhere'* ]]

    on_server spillway drain
    spillway evict "$M"
    diff -r "$REF" "$P"
    diff -r "$REF" "$M2"
    spillway fsck
}

# The rest need the second server.

# Whether all of twelve new files go to the first server, where the mount is. DHT asks for free
# space in the background, so this may take several tries.
creates_on_own_brick() {
    local -r directory=$(mktemp -d -p "$M")
    touch "$directory"/{1..12}
    [[ $(find "/run/lab/brick0/data/${directory#"$SPILLWAY_MOUNT"/}" -type f ! -perm -1000 | wc -l) == 12 ]]
}

@test "with own-brick, a new file goes to its writer's host, and df is as before" {
    local -r free=$(stat -f -c %a "$M")
    volume_set user.xlator.tier.own-brick on
    eventually creates_on_own_brick
    (($(stat -f -c %a "$M") > free * 3 / 4))
    put f 1M
    [[ $(on_brick "$M/f") == /run/lab/brick0/* ]]
    assert_mirrored
    spillway fsck

    volume_set user.xlator.tier.own-brick off
    creates_elsewhere() { ! creates_on_own_brick; }
    eventually creates_elsewhere
}

@test "a server that has lost the other's secret gets it with the next command, and a new secret spreads" {
    local -r secret=$(own_secret)
    lab on-server rm "$secret"
    spillway drain
    lab on-server cat "$secret" | cmp - "$secret"
    [[ $(lab on-server stat -c %a "$secret") == 600 ]]

    mv "$secret" "$REF/old"
    has_spread() { lab on-server cat "$secret" | cmp -s - "$secret"; }
    eventually has_spread
    run -1 on_head_node "$REF/old" drain
    on_head_node "$secret" drain
}

@test "retention waits while another brick's heartbeat or digests are not its own" {
    local -r bricks=spillway:1:volume:$SPILLWAY_VOLUME:bricks secret=$(own_secret) one=0000000000000001
    local -r volume=$(sed -n 's/^volume-id=//p' "/var/lib/glusterd/vols/$SPILLWAY_VOLUME/info")
    local old new own id other=00000000000000b2 text
    job j --pattern 'save{version}'
    old=$(name_on 0 "$M/j" save1) new=$(name_on 0 "$M/j" save2)
    echo old >"$old"
    echo new >"$new"
    spillway drain
    # From here on, the test publishes the second brick's heartbeat and digests.
    lab kill daemon 2
    redis-cli del "$bricks"
    spillway job add j --dir "$M/j" --keep 1 --pattern 'save{version}'
    has_published() {
        own=$(redis-cli hkeys "$bricks")
        [[ $(redis-cli hlen "spillway:1:brick:$SPILLWAY_VOLUME:$own:jobs") != 0 ]]
    }
    eventually has_published
    id=$(redis-cli hkeys "spillway:1:brick:$SPILLWAY_VOLUME:$own:jobs" | head -n 1)
    text=$(redis-cli hget "spillway:1:brick:$SPILLWAY_VOLUME:$own:jobs" "$id" | cut -d ' ' -f 4- | jq -c '{version, directory, owner, hosts}')

    # put_digest SIGNED-BRICK SIGNED-REVISION
    put_digest() {
        redis-cli hset "spillway:1:brick:$SPILLWAY_VOLUME:$other:revisions" "$id" $one
        redis-cli hset "spillway:1:brick:$SPILLWAY_VOLUME:$other:jobs" "$id" "$(sign "$secret" "digest $volume $1 $id $2" "$text")"
    }
    # beat SECRET SIGNED-BRICK [TIME]
    beat() {
        local -r time=${3-$(date +%s%N)}
        sign "$1" "heartbeat $volume $2" "2 $time $time 0 0 0 $(printf %s "$id$one" | sha256sum | cut -c -64)"
    }
    unsigned_beat() { echo "$(date +%s%N) $(date +%s%N) $one"; }
    has_beaten_since() { [[ $(redis-cli hget "$bricks" "$own") != "$1" ]]; }
    # offer COMMAND...: its output as the heartbeat, for one exchange.
    offer() {
        "$@" >"$REF/beat"
        redis-cli hset "$bricks" $other "$(<"$REF/beat")" >/dev/null
        eventually has_beaten_since "$(redis-cli hget "$bricks" "$own")"
    }
    is_spared_with() {
        for _ in {1..3}; do offer "$@"; done
        [[ -f $P/j/${old##*/} && -n $(on_brick "$old") ]]
    }
    age
    put_digest "$own" $one
    is_spared_with beat "$secret" $other
    put_digest $other $other
    is_spared_with beat "$secret" $other
    redis-cli del "spillway:1:brick:$SPILLWAY_VOLUME:$other:revisions"
    is_spared_with beat "$secret" $other
    redis-cli hdel "$bricks" $other
    put_digest $other $one
    is_spared_with unsigned_beat
    is_spared_with beat "$(wrong_secret)" $other
    is_spared_with beat "$secret" "$own"
    is_spared_with beat "$secret" $other "$(date -d '1 minute ago' +%s%N)"
    is_spared_with beat "$secret" $other "$(date -d '1 hour' +%s%N)"

    is_deleted() { offer beat "$secret" $other && [[ -z $(on_brick "$old") ]]; }
    eventually is_deleted
    lab start daemon 2
}
