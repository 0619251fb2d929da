# Shared by the tests of snapshots. A real one needs thin LVM, so these take its steps one by one.
# shellcheck shell=bash

# glusterd raises this barrier on every brick before it takes a snapshot, and gives up if it cannot.
barrier_is_refused() {
    run ! gluster --mode=script volume barrier "$SPILLWAY_VOLUME" enable
    grep -q 'refusing the barrier for a snapshot' /var/log/glusterfs/bricks/*brick0-data.log
}

# clone_is_refused TRANSLATOR: a volume with the same options, on a copy of the first brick.
clone_is_refused() {
    local key value before
    before=$(find /run/spillway -type l -printf '%p %l\n' | sort)
    lab add device 9
    cp -a /run/lab/brick0/data /run/lab/brick9/
    gluster --mode=script volume create clone "$HOSTNAME:/run/lab/brick9/data" force
    while read -r key value; do
        gluster --mode=script volume set clone "${key%:}" "$value"
    done < <(gluster volume info "$SPILLWAY_VOLUME" | grep "^user\.xlator\.$1")
    gluster --mode=script volume start clone || true # glusterd may not wait for the brick's verdict
    eventually grep -q 'is a snapshot or copy of another brick' /var/log/glusterfs/bricks/*brick9-data.log
    [[ $(find /run/spillway -type l -printf '%p %l\n' | sort) == "$before" ]]
    gluster --mode=script volume stop clone || true
    gluster --mode=script volume delete clone
    # When a graph fails to start, Gluster unloads io-threads under its running worker, which may then
    # crash. The lab would take that for Spillway's fault.
    rm /var/log/glusterfs/bricks/*brick9-data.log
}

# enable_refuses_snapshots OPTION...: with a gluster command that reports one.
enable_refuses_snapshots() {
    install -D /dev/stdin "$BATS_TEST_TMPDIR/bin/gluster" <<-END
		#!/bin/sh
		$(command -v gluster) "\$@" | sed 's/<snapshotCount>0/<snapshotCount>1/'
	END
    PATH=$BATS_TEST_TMPDIR/bin:$PATH run -1 spillway enable "$@"
    # shellcheck disable=SC2154
    [[ $output == *'has snapshots'* ]]
}
