#!/usr/bin/env bats
# lab: --features recovery --stripe-size 4M --set recovery-retry-time=2s
# Staging in, the kinds of source, and whose rights they are read with. Gluster's shard is stock.
# shellcheck disable=SC2030,SC2031 # each test has its own $!
load inputs

WEB=http://127.0.0.1:8080

serve_web() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
        -keyout "$REF/key" -out "$REF/certificate" 2>/dev/null
    echo 'alice:{PLAIN}opensesame' >"$REF/passwords"
    cat >"$REF/nginx.conf" <<-END
		daemon off; master_process off; pid $REF/nginx; error_log stderr; events {}
		http {
		    log_format brief '\$uri \$status \$body_bytes_sent';
		    access_log $REF/requests brief;
		    server {
		        listen 127.0.0.1:8080;
		        listen 127.0.0.2:8080;
		        listen 127.0.0.1:8443 ssl;
		        ssl_certificate $REF/certificate;
		        ssl_certificate_key $REF/key;
		        root $S;
		        if (-f $S/busy) { return 503; }
		        location /later/ { add_header Retry-After 300 always; return 429; }
		        location /whole/ { alias $S/; max_ranges 0; }
		        location /private/ { alias $S/; auth_basic lab; auth_basic_user_file $REF/passwords; }
		        location /moved/ { rewrite ^/moved(.*) \$1 redirect; }
		        location /away/ { rewrite ^/away(.*) http://127.0.0.2:8080\$1 redirect; }
		        location /loop/ { rewrite (.*) \$1 redirect; }
		    }
		}
	END
    serve nginx 8080 nginx -e stderr -c "$REF/nginx.conf"
}

serve_sftp() {
    mkdir -p /run/sshd
    ssh-keygen -q -t ed25519 -N '' -f "$REF/host"
    ssh-keygen -q -t ed25519 -N '' -f "$REF/user"
    echo "[127.0.0.1]:2222 $(<"$REF/host.pub")" >"$REF/known_hosts"
    serve sshd 2222 /usr/sbin/sshd -D -e -f /dev/null -h "$REF/host" -o ListenAddress=127.0.0.1:2222 \
        -o "AuthorizedKeysFile=$REF/user.pub" -o 'Subsystem=sftp internal-sftp' -o PidFile=none -o UsePAM=yes
}

# stage_on_first VARIABLE SIZE PREFIX OPTION...: from PREFIX/NAME, with a name that hashes to brick 0.
stage_on_first() {
    printf -v "$1" %s "$(basename "$(name_on 0 "$M" "$1")")"
    stage "${!1}" "$2" "$3/${!1}" "${@:4}"
}

@test "http, https, ftp, sftp, redirects and passwords all serve lost stripes" {
    local plain tls moved private ftp sftp
    serve_web
    serve_sftp
    serve ftp 2121 /usr/bin/python3 -m pyftpdlib -i 127.0.0.1 -p 2121 -d "$S" -u alice -P opensesame
    mount --bind "$REF/certificate" /etc/ssl/certs/ca-certificates.crt
    printf '%s\n' https://localhost:8443 ftp://127.0.0.1:2121 "sftp://127.0.0.1:2222$S" >>/run/lab/sources
    echo 'machine 127.0.0.1 login alice password opensesame' >"$REF/netrc"

    stage_on_first plain 9000001 $WEB
    stage_on_first tls 9000001 https://localhost:8443
    stage_on_first moved 9000001 $WEB/moved
    stage_on_first private 9000001 $WEB/private --credentials "$REF/netrc"
    stage_on_first ftp 9000001 ftp://127.0.0.1:2121 --credentials "$REF/netrc"
    stage_on_first sftp 9000001 "sftp://127.0.0.1:2222$S" --credentials "$REF/user"
    lab kill brick 0
    intact "$plain" "$tls" "$moved" "$private" "$ftp" "$sftp"
    umount /etc/ssl/certs/ca-certificates.crt
    run -1 grep -r opensesame <(getfattr -d "$M2"/*) /run/lab/{log,state} /var/log/glusterfs
}

@test "a server that ignores ranges sends the file once" {
    local f
    serve_web
    stage_on_first f 40M $WEB/whole
    (($(grep -c ' 41943040$' "$REF/requests") <= 2))
    lab kill brick 0
    intact "$f"
    (($(fetched) <= 41 << 20))
}

@test "a busy server is tried again, and a dead or changed one gives way to its mirror" {
    local f g reader
    serve_web
    stage_on_first f 3M $WEB
    g=$(basename "$(name_on 0 "$M" g)")
    make_source "$g" 3M
    cp "$S/$g" "$S/changed"
    cp "$S/$g" "$S/gone"
    spillway stage-in "$S/gone" "$M/$g" --mirror "$WEB/changed" --mirror "$S/$g"
    rm "$S/gone"
    flip "$S/changed" 5
    lab kill brick 0
    intact "$g"

    restart_with recovery-retry-time=1h
    touch "$S/busy"
    intact "$f" &
    reader=$!
    refused_twice() { (($(grep -c ' 503 ' "$REF/requests") >= 2)); }
    eventually refused_twice
    rm "$S/busy"
    wait $reader
}

@test "a server that sends Retry-After is not asked again before then" {
    serve_web
    run -1 spillway stage-in $WEB/later/f "$M/f"
    [[ $output == *'asks to wait another '* ]]
    [ "$(grep -c ' 429 ' "$REF/requests")" = 1 ]
}

@test "a source that has changed is never patched in, and the log says how" {
    local longer touched flipped removed
    serve_web
    stage_on_first longer 3M "$S"
    stage_on_first touched 3M $WEB
    stage_on_first flipped 3M "$S"
    stage_on_first removed 3M $WEB
    cp -a "$S"/* "$REF"
    echo more >>"$S/$longer"
    touch -d yesterday "$S/$touched"
    flip "$S/$flipped" 1500000
    rm "$S/$removed"
    lab kill brick 0

    for name in "$longer" "$touched" "$flipped" "$removed"; do fails_to_read "$name" "$REF/$name"; done
    logged "$longer .*has changed: it has 3145733 bytes, and had 3145728"
    logged "$touched .*has changed: its time or tag"
    logged "$flipped .*has changed: the checksum at offset 1048576"
    logged "$removed .*status 404"
    spillway recover --status | grep "$removed: failed: .*404"
    run -1 spillway recover "$M"
    [[ $output == *'4 of 4 files cannot be made whole'* ]]

    flip "$S/$flipped" 1500000
    eventually intact "$flipped"
}

@test "a source is read with its owner's rights, and only where the admin allows" {
    local own closed outside linked away
    serve_web
    chown 1234 "$M"
    for name in own closed linked; do
        printf -v $name %s "$(basename "$(name_on 0 "$M" $name)")"
        make_source "${!name}" 1M
        as_user spillway stage-in "$S/${!name}" "$M"
    done
    outside=$(name_on 0 "$M" outside)
    echo text >"$REF/outside"
    run -0 spillway stage-in "$REF/outside" "$outside"
    [[ $output == *"not on the admin's list"* ]]
    stage_on_first away 1M $WEB/away
    chmod 600 "$S/$closed"
    mv "$S/$linked" "$REF"
    ln -s "$REF/$linked" "$S"
    : >"$REF/requests"
    lab kill brick 0

    intact "$own"
    fails_to_read "$closed"
    logged "$closed .*Permission denied"
    fails_to_read "${outside##*/}" "$REF/outside"
    logged "outside.*is not on the admin's list"
    fails_to_read "$linked"
    logged "$linked .*leads outside"
    fails_to_read "$away"
    logged "$away .*leads outside"
    run -1 grep -v ^/away/ "$REF/requests"
}

@test "only a file's owner gives it a source, and a record that lies protects nothing" {
    local record
    stage f 2M
    record=$(getfattr --only-values -n user.spillway.source "$M/f")
    head -c 2M /dev/zero >"$M/g"
    chmod 666 "$M/g"
    run -1 as_user setfattr -n user.spillway.source -v "$record" "$M/g"
    setfattr -n user.spillway.source -v "0x$(printf %s "$record" | od -An -v -tx1 | tr -d ' \n')" "$M/g"
    shows() { spillway source show "$M/g" | grep -q "not recoverable: $1"; }
    eventually shows 'it was modified'
    setfattr -n user.spillway.source -v '1 {"size":' "$M/g"
    shows 'its record is damaged'
    setfattr -n user.spillway.source -v '2 {}' "$M/g"
    shows '.*newer Spillway'
}

@test "stage-in goes on where it was killed, and copies nothing twice" {
    local stager
    use_tape
    make_source f 40M
    close_tape
    let_pass f 0
    spillway stage-in --streams 1 tape://lab/f "$M/f" 3>&- &
    stager=$!
    eventually was_asked f 16
    kill -KILL $stager
    open_tape
    wait $stager || true
    [[ ! -e $M/f ]]

    run -0 --separate-stderr spillway stage-in --json --progress tape://lab/f "$M"
    jq -e '.copied_bytes == 24 * 1048576 and .protected_files == 1' <<<"$output"
    # shellcheck disable=SC2154
    [[ $stderr == *'1 of 1 files, 40'*' MiB of 40'* ]]
    intact f
    [[ $(ls -A "$M2") == f ]]
    spillway stage-in --json tape://lab/f "$M" | jq -e '.copied_bytes == 0'
    make_source f 1M
    spillway stage-in tape://lab/f "$M"
    cmp "$S/f" "$M/f"
}

@test "stage-in refuses what it cannot do, names the cause, and leaves nothing" {
    serve_web
    refuses() {
        run -1 spillway stage-in "${@:2}"
        [[ $output == *"$1"* && $output != *opensesame* && -z $(ls -A "$M") ]]
    }
    make_source f 1K
    make_source other 2K
    refuses 'No such file' "$S/missing" "$M"
    refuses 'status 404' $WEB/missing "$M"
    refuses 'status 401' $WEB/private/f "$M"
    refuses 'redirects more than' $WEB/loop/f "$M"
    refuses "connect to server" http://127.0.0.1:1/f "$M"
    refuses 'password or token' http://alice:opensesame@127.0.0.1:8080/f "$M"
    refuses 'password or token' "$WEB/f?access_token=opensesame" "$M"
    refuses 'no command' gsiftp://lab/f "$M"
    refuses 'sizes differ' "$S/f" "$M" --mirror "$S/other"
    refuses 'not a regular file' /dev/zero "$M"
    refuses 'lies within it' "$M" "$M/copy"
    refuses "$REF" "$S/f" "$REF"
}

@test "source set and scan record files that are already there" {
    make_source f 5M
    make_source g 5M
    cp "$S/f" "$S/g" "$M"
    spillway source show "$M/f" | grep 'it has no source'
    run -1 spillway source set "$M/f" "$S/g"
    [[ $output == *"its bytes are not the file's"* ]]
    spillway source set "$M/f" "$S/f"
    spillway source show --json "$M2/f" |
        jq -e --arg uri "file://$S/f" '.recoverable and .size_bytes == 5242880 and .sources[0].uri == $uri'

    cat >"$REF/job" <<-END
		#!/bin/bash
		touch $REF/ran
		IN=$S
		cd $M && cp "\$IN/g" .
	END
    spillway source scan "$REF/job" | grep ":4: file://$S/g -> $M/g"
    spillway source show "$M/g" | grep 'it has no source'
    spillway source scan --set "$REF/job"
    [[ ! -e $REF/ran ]]
    kill_brick_of g
    intact f g
}

@test "recovery is turned off and on under mounted clients" {
    has_translator() { compgen -G "$SPILLWAY_MOUNT2/.meta/graphs/active/*-recovery" >/dev/null; }
    lacks_translator() { ! has_translator; }
    stage f 9M
    spillway doctor
    spillway disable "$SPILLWAY_VOLUME" --recovery
    run -1 spillway disable "$SPILLWAY_VOLUME" --recovery
    eventually lacks_translator
    gluster volume get "$SPILLWAY_VOLUME" cluster.lookup-optimize | grep -w on
    intact f
    run -1 spillway recover "$M2/f"
    [[ $output == *'not enabled'* ]]
    volume_set server.root-squash on
    run -1 spillway enable "$SPILLWAY_VOLUME" --recovery
    [[ $output == *root-squash* ]]
    volume_set server.root-squash off
    spillway enable "$SPILLWAY_VOLUME" --recovery
    eventually has_translator
    kill_brick_of f
    intact f
}
