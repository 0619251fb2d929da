# shellcheck shell=bash
# The lab's Slurm, set up as docs/guide/slurm.md says: slurmctld as its own user, and two nodes.

overlay_etc() {
    mkdir -p "$LAB"/etc/{upper,work}
    mount -t overlay -o "lowerdir=/etc,upperdir=$LAB/etc/upper,workdir=$LAB/etc/work" overlay /etc
}

configure_slurm() {
    local -r home=$LAB/slurm
    mkdir -p "$home"/{state,node1,node2} /run/munge /run/spillway-nodes
    chown slurm: "$home/state"
    mount -t tmpfs -o mode=755 tmpfs /etc/slurm
    cp "$LAB_SOURCE"/packaging/slurm/* /etc/slurm
    cat >/etc/slurm/slurm.conf <<-END
		ClusterName=lab
		SlurmctldHost=$HOST
		SlurmUser=slurm
		StateSaveLocation=$home/state
		SlurmctldPidFile=$home/state/pid
		SlurmdPidFile=$home/%n/pid
		SlurmdSpoolDir=$home/%n
		SlurmdParameters=config_overrides
		ProctrackType=proctrack/linuxproc
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU
		SchedulerParameters=sched_interval=1,batch_sched_delay=0
		AuthInfo=cred_expire=5
		ReturnToService=0
		KillWait=1
		PreemptType=preempt/partition_prio
		PreemptMode=REQUEUE
		MailProg=/bin/true
		BurstBufferType=burst_buffer/lua
		JobSubmitPlugins=lua
		Prolog=$home/node
		Epilog=$home/node
		NodeName=node1 NodeHostname=$HOST Port=17001 CPUs=4
		NodeName=node2 NodeHostname=$HOST Port=17002 CPUs=4
		PartitionName=all Nodes=ALL Default=YES
		PartitionName=urgent Nodes=ALL PriorityTier=2
	END
    printf '#!/bin/sh\nPATH=%s SPILLWAY_CONFIG=%s exec /etc/slurm/spillway-node\n' "$LAB/bin" "$SPILLWAY_CONFIG" >"$home/node"
    chmod +x "$home/node"
    cat >/etc/sudoers.d/spillway <<-END
		Defaults:slurm secure_path="$PATH", env_keep+="SPILLWAY_CONFIG ASAN_OPTIONS UBSAN_OPTIONS"
		slurm ALL=(root) NOPASSWD: $(command -v spillway) slurm *
	END
}

nodes_are_idle() {
    [[ $(sinfo --noheader --format='%D %T' 2>/dev/null) == '2 idle' ]]
}

# In the lab's own /etc. An account or a group of the host's with that name makes way.
add_alice() {
    sed -i '/^alice:/d' /etc/{passwd,shadow,group,gshadow}
    useradd --no-log-init --user-group --create-home --home-dir "$LAB/alice" alice
}

start_slurm() {
    local node
    add_alice
    mkdir "$SPILLWAY_MOUNT/slurm"
    echo "slurm-directory = $SPILLWAY_MOUNT/slurm" >>"$SPILLWAY_CONFIG"
    # A library with ASan in it cannot go into just any program.
    local preload=$SPILLWAY_PRELOAD
    [[ $LAB_VARIANT != sanitize ]] || preload=off
    ((LAB_INSTALLED)) || grep -q '^slurm-preload *=' "$SPILLWAY_CONFIG" || echo "slurm-preload = $preload" >>"$SPILLWAY_CONFIG"
    configure_slurm

    (umask 077 && head -c 128 /dev/urandom >"$LAB/slurm/key")
    service munged munged --foreground --force --key-file "$LAB/slurm/key" --seed-file "$LAB/slurm/seed" \
        --pid-file "$LAB/slurm/munged.pid"
    wait_for 30 munge --no-input &>/dev/null || fail_with_log munged "$LAB/log/munged.log"
    service slurmctld slurmctld -D
    for node in node1 node2; do
        # shellcheck disable=SC2016
        service $node unshare --mount sh -c 'mount -t tmpfs -o mode=755 tmpfs /run/spillway-nodes && exec slurmd -D -N "$0"' $node
    done
    wait_for 60 nodes_are_idle || fail_with_log Slurm "$LAB/log/slurmctld.log"
}
