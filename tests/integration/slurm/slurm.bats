#!/usr/bin/env bats
# lab: --slurm --features burst,recovery --bricks 2 --brick-size 64M --pfs-latency 1ms --set quiet-time=200ms
# Job scripts with #DW lines, through real slurmctld and slurmd.
# shellcheck disable=SC2016
load slurm

@test "a mistyped directive, or more than the buffer can take, is rejected at sbatch with the reason" {
    run ! submit <<<'#DW jobdw capacity=1MiB acces_mode=striped'
    [[ $output == *'line 2: there is no key "acces_mode"; the nearest is access_mode'* ]]
    run ! submit <<<$'#DW jobdw capacity=1MiB\n#DW stage_in source=/a destination=$DW_JOB_STRIPE/a'
    [[ $output == *'line 3: '*'the nearest is $DW_JOB_STRIPED'* ]]
    run ! submit <<<$'#DW jobdw capacity=1MiB\ncd /\n#DW stage_out source=$DW_JOB_STRIPED/a destination=/a'
    [[ $output == *"line 4: a directive must come before the script's first command"* ]]
    printf '%s\n' 'cat <<"END"' '#DW jobdw capacity=1MiB' END >nested.sh
    spillway slurm check nested.sh
    echo '#DW jobdw capacity=1MiB' >>nested.sh
    run -1 spillway slurm check nested.sh
    run ! submit <<<'#DW jobdw capacity=3.5TB'
    [[ $output == *'the buffer can take only'* ]]
    [[ -z $(squeue --noheader --states=all) ]]
}

@test "a DataWarp job is staged in with its sources, registered, staged out and released" {
    mkdir "$IN/tree"
    head -c 3M /dev/urandom >"$IN/tree/it's \$(a) b"
    submit --nodes 2 <<-END
		#DW jobdw type=scratch capacity=10.5MB access_mode=striped,private
		#DW stage_in type=directory source=$IN/tree destination=\$DW_JOB_STRIPED/in
		#DW stage_out type=directory source=\$DW_JOB_STRIPED/out destination=%d/out.%j
		spillway source show "\$DW_JOB_STRIPED"in/* >source
		spillway job list --json --volume $SPILLWAY_VOLUME >listed
		cp -r "\$DW_JOB_STRIPED"in "\$DW_JOB_STRIPED"out
		srun sh -c 'echo \$SLURMD_NODENAME >\$DW_JOB_PRIVATE/name'
	END
    eventually is_over
    diff -r "$IN/tree" "out.$ID"
    [[ $(stat -c %U "out.$ID"/*) == alice && $(<source) == *"file://$IN/tree/"* ]]
    jq -e ".jobs[] | select(.name == \"slurm-$ID\") | .nodes == 2" <listed
    is_released "$DIR"
    [[ $(cat "$ON_PFS"/node.*/private.dw/name) == $'node1\nnode2' ]]
    diff -r "$IN/tree" "$ON_PFS/striped.dw/out"
    diff -r "$ON_PFS" "$DIR"
}

@test "a job that asks for the buffer gets the preload library after its own, and no other job does" {
    local -r asan=$(gcc -print-file-name=libasan.so)
    local -r exported="--export=ALL,LD_PRELOAD=$asan,ASAN_OPTIONS=detect_leaks=0"
    local before
    sed -i "s|^slurm-preload = .*|slurm-preload = $SPILLWAY_PRELOAD|" "$SPILLWAY_CONFIG"
    before=$(through_mount)
    submit "$exported" <<<'printenv LD_PRELOAD >plain'
    submit "$exported" <<-'END'
		#DW jobdw type=scratch capacity=30MB access_mode=striped
		srun printenv LD_PRELOAD >preloaded
		srun dd if=/dev/zero of=$DW_JOB_STRIPED/f bs=1M count=24
	END
    sed -i 's|^slurm-preload = .*|slurm-preload = off|' "$SPILLWAY_CONFIG"
    eventually is_over
    eventually test -s plain
    [[ $(<preloaded) == "$asan:$SPILLWAY_PRELOAD" && $(<plain) == "$asan" ]]
    (($(through_mount) - before < 8 << 20))
    cmp "$ON_PFS/striped.dw/f" <(head -c 24M /dev/zero)
}

@test "a job with a cache reads and writes its PFS directory through the buffer" {
    local -r project=$SPILLWAY_PFS/project
    install -d -o alice "$project"
    head -c 3M /dev/urandom >"$project/input"
    submit <<-END
		#DW jobdw type=cache capacity=10MB access_mode=striped pfs=$project
		cd \$DW_JOB_STRIPED_CACHE
		cp input output
		spillway where --json input >$OUT/where
	END
    eventually is_over
    jq -e '.cached_bytes == 3 * 1024 * 1024' <where
    cmp "$project/input" "$project/output"

    submit <<<"#DW jobdw type=cache capacity=10MB access_mode=striped pfs=$OUT"$'\ntouch $DW_JOB_STRIPED_CACHE/direct'
    eventually is_over
    [[ -e direct && $(<"slurm-$ID.out") == *'used it directly'* ]]
}

@test "a Rabbit job leaves a file in a persistent buffer, and a later one takes it and destroys that" {
    submit <<-'END'
		#DW create_persistent type=lustre capacity=1MiB name=my-db
		#DW persistentdw name=my-db
		echo kept >$DW_PERSISTENT_my_db/file
	END
    eventually is_over
    submit <<-'END'
		#DW jobdw type=xfs capacity=1MiB name=local
		#DW persistentdw name=my-db
		#DW copy_out source=$DW_JOB_local/file destination=%d/out.%a
		#DW destroy_persistent name=my-db
		cp $DW_PERSISTENT_my_db/file $DW_JOB_local
	END
    eventually is_over
    [[ $(cat out.4294967294/node?/file) == kept ]]
    is_released "$SPILLWAY_MOUNT/slurm/alice/persistent.my-db/file"
    submit <<<'#DW persistentdw name=my-db'
    eventually shows 'no?persistent?buffer'
}

@test "a job cannot stage in what its user cannot read, and is held with the reason" {
    (umask 077 && echo secret >"$IN/secret")
    submit <<<$'#DW jobdw capacity=1MiB\n'"#DW stage_in type=file source=$IN/secret destination=\$DW_JOB_STRIPED/"
    eventually shows 'Permission?denied'
    shows JobState=PENDING
    [[ -z $(find "$DIR" -type f -size +0) ]]
}

@test "staging out replaces files whole, and leaves their other links and the files beside them" {
    runuser -u alice -- sh -c 'mkdir -p out/tree/both && cd out && echo old | tee real tree/both/a tree/kept &&
        ln -s real file && cp -al . ../backup'
    submit <<-'END'
		#DW jobdw capacity=1MiB
		#DW stage_out source=$DW_JOB_STRIPED/file destination=%d/out/
		#DW stage_out type=directory source=$DW_JOB_STRIPED/tree destination=%d/out/tree
		cd $DW_JOB_STRIPED
		mkdir -p tree/{both,added}
		echo new | tee file tree/{both,added}/a
		chmod 500 tree/{both,added}
		touch -d @1000 tree/both tree/both/a
	END
    eventually is_over
    [[ $(cat out/{real,tree/{both/a,added/a,kept}} backup/{real,tree/both/a} | xargs) == 'new new new old old old' ]]
    [[ $(stat -c %a:%U out/tree/{both,added} | xargs) == '500:alice 500:alice' ]]
    [[ $(stat -c %Y out/tree/both{,/a} | xargs) == '1000 1000' ]]
    [[ -L out/file && -z $(find out -name '.*') ]]
}

@test "staging out that meets a write-protected file changes nothing" {
    runuser -u alice -- sh -c 'mkdir out && echo earlier | tee out/a out/m out/z && chmod 444 out/m'
    submit <<-'END'
		#DW jobdw capacity=1MiB
		#DW stage_out type=directory source=$DW_JOB_STRIPED destination=%d/out
		cd $DW_JOB_STRIPED && echo new | tee a b m z
	END
    eventually grep -q "cannot replace $OUT/out/m: Permission denied" /run/lab/log/slurmctld.log
    [[ $(ls -A out) == $'a\nm\nz' && $(sort -u out/*) == earlier ]]
}

holds_only() {
    [[ $(ls -A out) == "$1" ]]
}

is_copying() {
    compgen -G 'out/.spillway-stage-out.*/tree/result'
}

@test "staging out that is cancelled leaves the earlier result, and its partial copy is removed" {
    as_alice sh -c 'mkdir out && echo earlier >out/result'
    submit <<-'END'
		#DW jobdw capacity=1MiB
		#DW stage_out source=$DW_JOB_STRIPED/result destination=%d/out/
		head -c 8M /dev/urandom >$DW_JOB_STRIPED/result
		spillway evict $DW_JOB_STRIPED
		touch written
		until [[ -e stopped ]]; do sleep 0.1; done
	END
    eventually test -e written
    # So that the copy begins, and never ends.
    for place in "$DIR" "$ON_PFS"; do dd if="$place/striped.dw/result" iflag=nocache count=0; done
    kill -STOP "$(</run/lab/pfs-device.pid)"
    touch stopped
    eventually is_copying
    scancel --hurry "$ID"
    eventually holds_only result
    kill -CONT "$(</run/lab/pfs-device.pid)"
    has_ended() { ! pgrep -f 'slurm step data_out' >/dev/null; }
    eventually has_ended
    holds_only result
    [[ $(<out/result) == earlier ]]
    eventually has_freed_pool
}

@test "staging in writes to no partial file that has another name, and leaves none behind" {
    local -r in=$SPILLWAY_MOUNT/partial
    mkdir "$in"
    echo new >"$IN/f"
    echo linked >"$in/backup"
    ln "$in/backup" "$in/.f.spillway"
    spillway stage-in "$IN/f" "$in"
    [[ $(<"$in/f") == new && $(<"$in/backup") == linked ]]
    echo stale >"$in/.f.spillway"
    spillway stage-in "$IN/f" "$in"
    [[ $(ls -A "$in") == $'backup\nf' ]]
}

@test "a job's end releases the directory of one that Slurm has forgotten, but not of a waiting array task" {
    submit --array 1-3 --hold <<<true
    scontrol update JobId="${ID}_1" Comment=apart # which gives it an id of its own, as staging in does
    local -r task=$(squeue --noheader --array --jobs "${ID}_1" --format=%A) home=$SPILLWAY_MOUNT/slurm/alice
    ((task != ID))
    install -d "$home" "$home"/job.{"$task",999999}
    # It was cancelled while it was staged in.
    chown alice "$home/job.999999"
    setfattr -n user.spillway.run -v '1 0 0' "$home/job.999999"
    touch "$home"/job.999999/{.cut-short.spillway,whole}
    submit <<<'#DW jobdw capacity=1MiB'
    eventually is_over
    is_released "$home/job.999999"
    [[ $(ls -A "$SPILLWAY_PFS/slurm/alice/job.999999") == whole ]]
    run ! is_released "$home/job.$task"
}

@test "after a node fails, the job's failure is recorded, and its newest checkpoint is on the SSD" {
    submit --requeue <<-'END'
		#DW jobdw capacity=8MiB pattern=*/ckpt.{version}
		cd $DW_JOB_STRIPED
		if [[ -n $SLURM_RESTART_COUNT ]]; then
		    spillway where --json ckpt.1 ckpt.2 | jq -r .state >$SLURM_SUBMIT_DIR/states
		    spillway job list --json --volume $SPILLWAY_VOLUME >$SLURM_SUBMIT_DIR/listed
		    exit
		fi
		for i in 1 2; do head -c 2M /dev/urandom >ckpt.$i; done
		touch $SLURM_SUBMIT_DIR/written
		sleep infinity
	END
    eventually test -e written
    eventually explains "$DIR/striped.dw/ckpt.1" .superseded
    spillway evict "$DIR"
    local -r node=$(squeue --noheader --jobs "$ID" --format=%N)
    scontrol update NodeName="$node" State=DOWN Reason=test
    scontrol update NodeName="$node" State=RESUME
    eventually is_over
    [[ $(<states) == $'stub\nclean' ]]
    jq -e ".jobs[] | select(.name == \"slurm-$ID\") | .failures == 1" <listed
}

@test "once calibrated, jobs are admitted up to the sustained bound, and not by capacity" {
    is_slow
    local -r capacity=$(figure capacity_bytes)
    spillway calibrate
    local -r pool=$(spillway slurm pool --json | jq .pool_bytes)
    ((pool > capacity * 5 / 4))
    submit <<<"#DW jobdw capacity=$((pool * 4 / 5))"$'\nsleep infinity'
    eventually shows JobState=RUNNING
    local -r first=$ID
    submit <<<"#DW jobdw capacity=$((pool * 2 / 5))"
    eventually shows Reason=BurstBufferResources
    scancel "$first"
    eventually is_over
}

has_written() {
    (($(find "$DIR" -name 'restart.*' 2>/dev/null | wc -l) > $1))
}

@test "LAMMPS overfills the buffer, is killed, restarts from the SSD, and has its output staged out" {
    is_slow
    cp "$BATS_TEST_DIRNAME/melt.lmp" "$IN"
    submit --requeue <<-END
		#DW jobdw type=scratch capacity=50MB access_mode=striped pattern=*/restart.{version}
		#DW stage_in type=file source=$IN/melt.lmp destination=\$DW_JOB_STRIPED/
		#DW stage_out type=file source=\$DW_JOB_STRIPED/final.data destination=%d/
		cd \$DW_JOB_STRIPED
		newest=\$(ls -v restart.* | tail -n 1)
		[[ -z \$newest ]] || spillway where --json \$newest restart.2 >\$SLURM_SUBMIT_DIR/where
		OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self exec lmp -var step \$((\${newest#restart.})) -in melt.lmp -log none
	END
    eventually has_written 24
    (($(du -sb "$DIR" | cut -f 1) > $(figure capacity_bytes)))
    # Not in the middle of a restart file, which LAMMPS could not read.
    local -r pid=$(scontrol listpids "$ID" | awk 'NR > 1 { print $1 }' | xargs ps -o pid=,comm= -p | awk '$2 == "lmp" { print $1 }')
    until kill -STOP "$pid" && [[ $(ls -l "/proc/$pid/fd") != *restart.* ]]; do kill -CONT "$pid"; done
    spillway evict "$DIR"
    scontrol requeue "$ID"
    eventually is_over
    jq -se '.[0].state == "clean" and .[1].state == "stub"' <where
    grep -q 'Reading restart file' "slurm-$ID.out"
    [[ $(head -n 1 final.data) == *'timestep = 80'* ]]
    echo "# restarted from $(jq -sr '.[0].path' <where); $(du -sb "$ON_PFS" | cut -f 1) bytes through $(figure capacity_bytes)" >&3
}
