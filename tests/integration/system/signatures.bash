# For tests of what is signed in Redis. The MAC is computed here too, from the description in lib/program/signature.h.
# shellcheck shell=bash

server_id() {
    sed -n 's/^UUID=//p' /var/lib/glusterd/glusterd.info
}

# The next two print the path of a file.

own_secret() {
    echo "/var/lib/glusterd/spillway-$(server_id).secret"
}

wrong_secret() {
    (umask 077 && printf '1 %s %064d\n' "$(server_id)" 7 >"$REF/wrong")
    echo "$REF/wrong"
}

# sign SECRET-FILE CONTEXT TEXT
sign() {
    local server key
    read -r _ server key <"$1"
    echo "1 $server $(printf '%s\0' "$2" "$3" | openssl dgst -r -sha256 -mac HMAC -macopt "hexkey:$key" | cut -c -64) $3"
}

# on_head_node SECRET-FILE ARGUMENT...: runs spillway as on a host that has no glusterd.
on_head_node() {
    { cat "$SPILLWAY_CONFIG" && printf '%s\n' "gluster-server = $HOSTNAME" "secret-file = ${1:+$REF/head.secret}"; } >"$REF/head.conf"
    [[ -z $1 ]] || cp -p "$1" "$REF/head.secret"
    SPILLWAY_CONFIG=$REF/head.conf unshare --mount sh -c 'mount -t tmpfs tmpfs /var/lib/glusterd && exec spillway "$@"' sh "${@:2}"
}
