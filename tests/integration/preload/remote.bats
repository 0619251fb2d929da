#!/usr/bin/env bats
# lab: --remote-clients --brick-size 96M --set quiet-time=200ms
# The preload library on a host that has no brick.
load ../helpers
load preload

ask_for_ucx() {
    PRELOADED+=(SPILLWAY_PRELOAD_RDMA=always)
}

bricks_helper() {
    pgrep --exact --uid nobody spillway-rdma
}

has_no_helper() {
    ! bricks_helper
}

@test "large writes and reads bypass the mount, by the network" {
    head -c 9000001 /dev/urandom >"$REF/a"
    bypasses_mount dd if="$REF/a" of="$M/a" bs=3000K status=none
    lab remount
    bypasses_mount dd if="$M/a" of="$REF/b" bs=4M status=none
    cmp "$REF/a" "$REF/b"
    (($(awk '$1 == "servers:" { print $2 }' /proc/net/dev) > 9000001))
}

@test "a seeded program gets the same bytes, offsets and errors as without the library" {
    agrees 4
    ((SHARE < 95))
}

@test "writers that share an output, overlap, are followed or are threads lose and tear nothing" {
    preloaded /usr/bin/python3 "$BATS_TEST_DIRNAME/concurrent_writers.py" "$M"
}

@test "a write whose buffer ends in unmapped memory is as short as without the library" {
    agrees_on_bad_addresses
}

@test "a lone writer's seeded calls, and a visitor's, give what they do on a local disk" {
    local seed
    for seed in ${SEEDS-3}; do agrees_alone "$seed"; done
}

@test "calls that use the kernel's size see what was written around it" {
    preloaded /usr/bin/python3 -B "$BATS_TEST_DIRNAME/deferred.py" "$M"
}

@test "a lease gives what its descriptor allows, and nothing once it has ended" {
    /usr/bin/python3 -B "$BATS_TEST_DIRNAME/remote_rights.py" "$M"
    eventually has_no_lease
}

@test "a holder that is stopped keeps nobody waiting, and goes on afterwards" {
    start_writer
    kill -STOP "$WRITER"
    spillway drain "$M/a"
    cmp "$REF/a" "$P/a"
    touch "$REF/stop"
    kill -CONT "$WRITER"
    wait "$WRITER"
    assert_mirrored
    cmp "$REF/a" "$M/a"
}

@test "a killed holder's file is demoted" {
    start_writer
    kill -KILL "$WRITER"
    eventually has_no_lease
    eventually is clean "$M/a"
    cmp "$REF/a" "$P/a"
}

@test "twice what the buffer holds is written, and read back from the PFS" {
    export JOBS=2 VERSIONS=4 SIZE=48M
    MOST=48 DIRECTORY=$M bypasses_mount fio --output=/dev/null --do_verify=0 "$SOURCE_ROOT/tests/integration/checkpoints.fio"
    spillway evict "$M"
    DIRECTORY=$M2 preloaded fio --output=/dev/null --verify_only "$SOURCE_ROOT/tests/integration/checkpoints.fio"
}

@test "appends stay whole and in order among threads, streams, readers and leases that end" {
    preloaded /usr/bin/python3 "$BATS_TEST_DIRNAME/appends.py" "$M"
}

@test "an evicted or imported file is read on the PFS, and through its brick when it is read again" {
    put evicted 9000001
    spillway evict "$M"
    put_on_pfs imported 9000001
    lab remount
    reads_on_pfs evicted
    reads_on_pfs imported
    lab remount
    run -1 reads_on_pfs evicted
}

@test "the PFS is not read where its path leads to nothing or to another file, nor if its bytes are damaged" {
    local name
    for name in absent elsewhere damaged; do put $name 9000001; done
    spillway evict "$M"
    spillway drain
    lab remount
    # shellcheck disable=SC2016
    local -r hidden=(unshare --mount sh -c 'mount --bind "$0" "$1" && shift && exec "$@"' "$REF/other" "$P")
    mkdir "$REF/other"
    cp -p "$P/elsewhere" "$REF/other"
    flip "$REF/other/elsewhere" 100
    run -1 reads_on_pfs elsewhere "${hidden[@]}"
    run -1 reads_on_pfs absent "${hidden[@]}"

    flip "$P/damaged" 5000000
    run preloaded dd if="$M/damaged" of="$REF/found" bs=1M status=none
    [[ $status != 0 ]]
    cmp -n "$(stat -c %s "$REF/found")" "$REF"/{found,damaged}
    flip "$P/damaged" 5000000
}

@test "with UCX, the bytes go through two helpers, of which the brick's has no privilege" {
    ask_for_ucx
    start_writer
    bricks_helper
    cmp "$REF/a" "$M2/a"
    touch "$REF/stop"
    wait "$WRITER"
    eventually has_no_helper

    lab remount
    bypasses_mount dd if="$M/a" of="$REF/b" bs=3000K status=none
    cmp "$REF/a" "$REF/b"
    STEPS=60 agrees_alone 4
}

@test "a write goes on when its helper is killed" {
    ask_for_ucx
    start_writer
    kill -KILL "$(bricks_helper)"
    touch "$REF/stop"
    wait "$WRITER"
    cmp "$REF/a" "$M2/a"
}

@test "a brick whose port cannot be reached is used through the mount" {
    head -c 9M /dev/urandom >"$REF/a"
    ip rule add ipproto tcp dport 49152-49153 prohibit
    run preloaded dd if="$REF/a" of="$M/a" bs=1M status=none
    ip rule delete ipproto tcp dport 49152-49153 prohibit
    [[ $status == 0 && -z $output ]]
    cmp "$REF/a" "$M2/a"
}

@test "on a volume with TLS, the channel has it too, and RDMA is not used" {
    local option
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -keyout /run/lab/key -out /run/lab/certificate
    lab unmount
    gluster --mode=script volume stop "$SPILLWAY_VOLUME"
    for option in own-cert=certificate ca-list=certificate private-key=key; do
        gluster volume set "$SPILLWAY_VOLUME" "ssl.${option%=*}" "/run/lab/${option#*=}"
    done
    gluster volume set "$SPILLWAY_VOLUME" client.ssl on server.ssl on
    lab restart

    ask_for_ucx
    start_writer
    grep -q libspillway-tls "/proc/$WRITER/maps"
    has_no_helper
    touch "$REF/stop"
    wait "$WRITER"
    lab remount
    bypasses_mount dd if="$M/a" of="$REF/b" bs=3000K status=none
    cmp "$REF/a" "$REF/b"
    agrees_on_bad_addresses
    STEPS=60 agrees_alone 5

    run -1 env PYTHONPATH="$BATS_TEST_DIRNAME" /usr/bin/python3 -B -c '
import holder, os, socket, struct, sys
ticket = holder.Ticket(os.open(sys.argv[1], os.O_RDONLY))
connection = ticket.connect(remote=True)
connection.send(struct.pack("QQ", 2, ticket.id))
connection.shutdown(socket.SHUT_WR)
sys.exit("answered" if ticket.answer in connection.recv(99) else "no answer")' "$M/a"
    [[ $output == 'no answer' ]]
}
