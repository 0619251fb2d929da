#!/usr/bin/env bats
# lab: --slurm --brick-size 96M --set quiet-time=200ms --set version-gap=200ms
# A job's life as its owner sees it, with no root at hand.
# shellcheck disable=SC2016
load slurm

# block LANGUAGE N: the Nth such block of the quick start, with the lab's mount for its example.
block() {
    awk -v fence='```'"$1" -v wanted="$2" '/^```$/ { inside = 0 } inside; $0 == fence { inside = ++seen == wanted }' \
        "$SOURCE_ROOT/docs/guide/quickstart.md" | sed "s|/mnt/scratch|$SPILLWAY_MOUNT|" | grep .
}

# type_block N: as alice, and follows the job that $job then names.
type_block() {
    { block sh "$1" && echo 'echo $job >id'; } >commands
    as_alice env job="${ID-}" PATH="$OUT:/usr/bin:$PATH" bash -eu commands >"said.$1"
    follow "$(<id)"
}

@test "the quick start's LAMMPS job is watched, requeued and collected" {
    local -r said=$OUT/said.2
    echo "$OUT" >>/run/lab/sources
    cp "$SOURCE_ROOT"/examples/jobs/melt.lmp .
    block bash 1 >melt.sh
    # The first run stays, so that there is something to watch.
    cat >lmp <<-END
		#!/bin/bash -e
		OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self /usr/bin/lmp "\$@"
		[[ -n \$SLURM_RESTART_COUNT ]] || { rm final.data restart.40 && touch $OUT/written && sleep infinity; }
	END
    chmod +x lmp
    sed -i 's/^run 40 /run ${last} /; 1i variable last equal 40+10*(${step}>0)' melt.lmp
    type_block 1
    eventually test -e written
    type_block 2
    grep -q "restart.30" "$said"
    grep -q "Job slurm-$ID of alice has written" "$said"
    grep -q "Drained .* of yours" "$said"
    eventually is_over
    grep -q 'Reading restart file' "slurm-$ID.out"
    [[ $(head -n 1 results/final.data) == *'timestep = 50'* ]]
}

@test "the quick start's training run goes on from the previous job, and its owner cleans up" {
    cp "$SOURCE_ROOT"/examples/jobs/train.py .
    block bash 2 >train.sh
    type_block 3
    eventually is_over
    [[ $(<"slurm-$ID.out") == 'starting after step 30' && $(<"slurm-$((ID - 1)).out") == 'starting after step 0' ]]
    mkdir whole
    /usr/bin/python3 train.py whole 60
    cmp whole/model.npy model.npy
    type_block 4
    diff -r whole/checkpoint-60 kept
    spillway drain
    [[ -z $(ls -A "$ON_PFS") ]]
}

@test "an earlier job's checkpoints keep their order, and one that still runs is not copied from" {
    submit <<-'END'
		#DW jobdw capacity=8MiB
		cd $DW_JOB_STRIPED
		for i in 9 10 11; do echo $i >c.$i && touch -d "@$((i * 1000))" c.$i; done
		touch $SLURM_SUBMIT_DIR/written
		sleep infinity
	END
    local -r first=$ID
    eventually test -e written
    submit <<-END
		#DW jobdw capacity=8MiB pattern=c.{version} keep=1
		#DW stage_in job=$first source=\$DW_JOB_STRIPED/c.* destination=\$DW_JOB_STRIPED/
		sleep infinity
	END
    eventually shows "job?$first?is?still?running"
    scancel "$first"
    ID=$first eventually is_over CANCELLED
    eventually as_alice scontrol release "$ID"
    has_newest() { [[ $(ls "$DIR/striped.dw") == c.11 ]]; }
    eventually has_newest
    [[ $(ls "$DIR/../job.$first/striped.dw") == $'c.10\nc.11\nc.9' ]]
}

@test "a failed stage-in frees the pool, is told, and is tried again by the owner with the same meaning" {
    as_alice mkdir "$IN/tree"
    echo in-tree >"$IN/tree/a"
    submit <<-END
		#DW jobdw capacity=1MiB
		#DW stage_in source=$IN/tree destination=\$DW_JOB_STRIPED/in
		#DW stage_in source=$IN/*.nc destination=\$DW_JOB_STRIPED/
		cd \$DW_JOB_STRIPED && find . -type f | sort | xargs >$OUT/found
	END
    eventually shows "nothing matches $IN/[*].nc"
    eventually has_freed_pool
    [[ $(<"slurm-$ID.out") == *"nothing matches $IN/*.nc"*"scontrol release $ID"* ]]
    touch "$IN"/{x,y}.nc
    as_alice scontrol release "$ID"
    eventually is_over
    [[ $(<found) == './in/a ./x.nc ./y.nc' ]]
}

@test "a failed stage-out spares the other copies, frees the pool, and gives a command that tries again" {
    as_alice mkdir -m 500 "it's shut"
    submit <<-'END'
		#DW jobdw capacity=1MiB
		#DW stage_out source=$DW_JOB_STRIPED/results destination="%d/it's shut/"
		#DW stage_out source=$DW_JOB_STRIPED/resluts destination=%d/
		#DW stage_out source=$DW_JOB_STRIPED/*.h5 destination=%d/
		#DW stage_out source=$DW_JOB_STRIPED/log destination=%d/
		cd $DW_JOB_STRIPED && mkdir results shut && echo 42 | tee results/answer log && mkfifo results/pipe shut/pipe && chmod 500 shut
	END
    eventually is_over
    shows "Permission denied. The job's files are still in $DIR"
    [[ $(<"slurm-$ID.out") == *'Permission denied'*'resluts: No such file'*'nothing matches'*"on the PFS in $ON_PFS."* ]]
    [[ $(<log) == 42 && $(<"$ON_PFS/striped.dw/results/answer") == 42 ]]
    is_released "$DIR/striped.dw/results"
    chmod 700 "it's shut"
    as_alice bash -c "$(sed -n 's/.*To try again: //p' "slurm-$ID.out" | head -n 1)"
    [[ $(<"it's shut/results/answer") == 42 ]]
}

@test "a failed stage-out frees the pool on a site whose burst_buffer.conf is empty" {
    cp /etc/slurm/burst_buffer.conf kept.conf
    true >/etc/slurm/burst_buffer.conf
    scontrol reconfigure
    submit <<<$'#DW jobdw capacity=1MiB\n#DW stage_out source=$DW_JOB_STRIPED/missing destination=%d/'
    eventually is_over
    scontrol show burst >shown
    cp kept.conf /etc/slurm/burst_buffer.conf
    scontrol reconfigure
    run ! grep TeardownFailure shown
    grep -q 'missing: No such file' "slurm-$ID.out"
}

@test "DataWarp's other directives are accepted with their meaning, and --bb gives a buffer" {
    run -0 submit <<-'END'
		#DW jobdw type=scratch capacity=1MiB sync_on_close=yes modified_threshold=50MiB
		#DW swap 10GiB
		#DW container name=c profile=p DW_JOB_local_storage=x
	END
    [[ $output == *'line 2: sync_on_close has no effect'*'line 3: swap has no effect'*'line 4: container has no effect'* ]]
    run -0 as_alice srun --bb='capacity=1.5MB,access=striped type=scratch' sh -c 'cd $DW_JOB_STRIPED && pwd'
    [[ ${lines[-1]} == "$SPILLWAY_MOUNT"/slurm/alice/job.*/striped.dw ]]
    submit --bb='capacity=1MiB access=private' <<<'touch $DW_JOB_PRIVATE/f'
    eventually is_over
    run ! as_alice srun --bb='capacity=1MB acess=striped' true
    [[ $output == *'the nearest is access'* ]]
    [[ $(scontrol show burst) == *OtherTimeout=2073600* ]]
}

@test "a pre-empted job has not failed, and finds its newest checkpoint on the SSD beside larger output" {
    submit --requeue --nodes 2 --exclusive <<-'END'
		#DW jobdw capacity=30MB pattern=restart.{version}
		cd $DW_JOB_STRIPED
		if [[ -n $SLURM_RESTART_COUNT ]]; then
		    spillway where --json restart.2 >$SLURM_SUBMIT_DIR/where
		    spillway job list --json >$SLURM_SUBMIT_DIR/listed
		    exit
		fi
		for name in restart.{1,2} trajectory.{1..8}; do head -c 12M /dev/zero >$name; done
		spillway evict .
		touch $SLURM_SUBMIT_DIR/written
		sleep infinity
	END
    eventually test -e written
    as_alice srun --partition urgent --nodes 2 --exclusive true
    eventually is_over
    jq -e '.state == "clean"' <where
    jq -e ".jobs[] | select(.name == \"slurm-$ID\") | .failures == 0" <listed
}

@test "a job keeps no more on the SSDs than its capacity" {
    submit <<-'END'
		#DW jobdw capacity=10MiB
		for i in {1..6}; do head -c 4M /dev/urandom >$DW_JOB_STRIPED/part.$i; done
		touch written
		sleep infinity
	END
    eventually test -e written
    fits() { spillway usage --json | jq -e ".jobs[] | select(.name == \"slurm-$ID\") | .ssd_bytes <= 10 * 1024 * 1024" >/dev/null; }
    eventually fits
    [[ $(cat "$DIR"/striped.dw/* | wc -c) == $((24 << 20)) ]]
}
