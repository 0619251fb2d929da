#!/usr/bin/env bats
# lab: --brick-size 128M --set quiet-time=1d --set period=2min
# top, metrics, the report, statedumps and completion.
load ../helpers

NAME='<img src=x onerror="alert(1)"> & é'

checkpoint() {
    mkdir "$M/run" "$REF/run"
    spillway job add "$NAME" --dir "$M/run" --nodes 7 >/dev/null
    put run/ckpt.1 8M
}

has_metric() {
    spillway metrics | awk -v name="spillway_$1" -v least="$2" 'index($0, name "{") == 1 { sum += $2 } END { exit sum < least }'
}

top_has() {
    spillway top --json --count 1 --interval 100ms | jq -e --arg name "$NAME" "$1" >/dev/null
}

reports() {
    spillway report --output "$REF/report.html" && grep -q "$1" "$REF/report.html"
}

@test "top shows a job, its undrained bytes, and the rate of demotion" {
    checkpoint
    # shellcheck disable=SC2016
    eventually top_has '.jobs[] | select(.name == $name) | .nodes == 7 and .dirty_bytes >= 8388608'
    run -0 spillway top --count 1 --interval 100ms
    [[ $output == *'% full. Writing '* && $output == *" 7  root "*" $NAME"* ]]
    spillway top --json --interval 100ms >"$REF/frames" 3>&- &
    eventually test -s "$REF/frames"
    spillway drain
    eventually grep -q '"demote_bytes_per_second": [1-9]' "$REF/frames"
    kill $!
}

@test "metrics follow the oldest undrained file, and say so when the daemon is down" {
    put a 1M
    eventually has_metric undrained_bytes 1048576
    eventually has_metric oldest_undrained_seconds 2
    spillway drain
    run ! has_metric oldest_undrained_seconds 1
    has_metric healthy 1
    lab kill daemon
    run ! has_metric healthy 1
    has_metric bricks_missing 2
}

@test "the alerts and the dashboard use only metrics that exist" {
    local name
    spillway metrics --output "$REF/metrics"
    jq -e '.panels | length > 0' <"$SOURCE_ROOT/packaging/monitoring/dashboard.json"
    while read -r name; do
        grep -q "^$name{" "$REF/metrics" || grep -q "\"${name#spillway_}\"" "$SOURCE_ROOT/cli/monitor/metrics.c"
    done < <(grep -oh 'spillway_[a-z_]*' "$SOURCE_ROOT"/packaging/monitoring/* | sort -u)
}

@test "output that cannot be written is a failure, and a link is not replaced" {
    run -1 bash -c 'spillway metrics >/dev/full'
    [[ $output == *'could not be written'* ]]
    ln -s elsewhere "$REF/link"
    run -1 spillway metrics --output "$REF/link"
    [[ $output == *'not a regular file'* && -L $REF/link ]]
}

@test "promtool passes the metrics, the alerts and the dashboard's queries" {
    needs_site_tools promtool
    spillway metrics | promtool check metrics
    promtool test rules "$BATS_TEST_DIRNAME/alerts.yml"
    jq '{groups: [{name: "all", rules: [.panels[].targets[]?.expr | {record: "r", expr: gsub("\\$__rate_interval"; "1m")}]}]}' \
        <"$SOURCE_ROOT/packaging/monitoring/dashboard.json" >"$REF/queries.json"
    promtool check rules --lint=none "$REF/queries.json"
}

@test "the report is one file, with a bar for a checkpoint, and a job's name as text" {
    checkpoint
    eventually reports '<td>&lt;img src=x'
    grep -q '<rect.*8.0 MiB in' "$REF/report.html"
    run ! grep -E '<img|<script|https?:' "$REF/report.html"
}

@test "a browser draws the report's three charts" {
    needs_site_tools Chromium
    checkpoint
    eventually reports '<td>&lt;img src=x'
    cat >>"$REF/report.html" <<-'END'
		<script>
		const drawn = (selector) => { const box = document.querySelector(selector).getBBox(); return box.width > 0 && box.height > 0; };
		document.title = ["#checkpoints rect", "#fill .used", "#rates .written"].every(drawn) + " " + document.images.length;
		</script>
	END
    run -0 chromium --headless --no-sandbox --disable-gpu --user-data-dir="$REF/browser" --dump-dom "file://$REF/report.html"
    [[ $output == *'<title>true 0</title>'* ]]
}

is_dumped() {
    grep -qs 'DUMP-END-TIME' /run/gluster/run-lab-brick0-data.*.dump.*
}

@test "Gluster's statedump has the translators' state" {
    gluster --mode=script volume statedump "$SPILLWAY_VOLUME"
    eventually is_dumped
    grep -A 5 -F '[xlator.user.tier.priv]' /run/gluster/run-lab-brick0-data.*.dump.* | grep -x "pfs=$SPILLWAY_PFS"
    grep -A 2 -F '[xlator.user.scheduler.priv]' /run/gluster/run-lab-brick0-data.*.dump.* | grep -x queued_writes=0
}

completions() {
    local COMP_WORDS=(spillway "$@") COMP_CWORD=$#
    _spillway
    echo "${COMPREPLY[*]}"
}

@test "bash completes commands and options" {
    # shellcheck source=packaging/completion/spillway
    source "$SOURCE_ROOT/packaging/completion/spillway"
    [[ $(completions dr) == drain && $(completions job '') == 'add list remove fail' ]]
    [[ $(completions job add --no) == --nodes && $(completions drain --s) == --server ]]
}
