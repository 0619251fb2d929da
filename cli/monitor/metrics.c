/* spillway metrics: the status, in Prometheus's text format. */
#include "cli/feature.h"
#include "lib/common/io.h"
#include "lib/program/foreach.h"

const struct option_row metrics_options[] = {
    {"FILE", "Replace this file, instead of printing", {"output"}},
    {NULL},
};

/* A metric whose name ends in _total is a counter, and any other a gauge. */
static const struct metric {
    const char *part; /* "bricks" for one value each, another member of the status, or NULL */
    const char *member;
    const char *name;
    const char *help;
} metrics[] = {
    {NULL, "healthy", "healthy", "1 unless `spillway status` names a problem."},
    {NULL, "bricks_missing", "bricks_missing", "Bricks of the burst buffer that do not answer."},
    {NULL, "collected", "collected_timestamp_seconds", "When these metrics were collected."},
    {"bricks", "capacity_bytes", "capacity_bytes", "SSD space that data may use."},
    {"bricks", "used_bytes", "used_bytes", "SSD space in use."},
    {"bricks", "dirty_bytes", "undrained_bytes", "Bytes that only the SSD has."},
    {"bricks", "stub_bytes", "evicted_bytes", "Bytes that only the PFS has."},
    {"bricks", "pinned_bytes", "pinned_bytes", "The sizes of pinned files."},
    {"bricks", "oldest_undrained_seconds", "oldest_undrained_seconds",
     "How long changes to a file, open or closed, have been waiting for the PFS, at most."},
    {"bricks", "dirty_files", "dirty_files", "Files that are only on the SSD."},
    {"bricks", "clean_files", "clean_files", "Files that are on the SSD and the PFS."},
    {"bricks", "stub_files", "stub_files", "Files that are only on the PFS."},
    {"bricks", "direct_files", "direct_files", "Files that are being written to the PFS."},
    {"bricks", "lost_files", "lost_files",
     "Stubs whose copies the last fsck found gone or changed."},
    {"bricks", "conflicting_files", "conflicting_files",
     "Files whose name on the PFS has someone else's version, with the volume's beside it."},
    {"bricks", "unreadable_files", "unreadable_files", "Files with a damaged tier record."},
    {"bricks", "held_writes", "held_writes", "Writes that wait for room."},
    {"bricks", "queued_writes", "queued_writes", "Writes that wait for their job's turn."},
    {"bricks", "journal_entries", "journal_entries",
     "Changes that the PFS tree has yet to follow."},
    {"bricks", "draining", "draining", "1 while the server is drained for maintenance."},
    {"bricks", "period_predicted_bytes", "period_predicted_bytes",
     "The load expected in this period."},
    {"bricks", "limit", "demotion_limit_bytes_per_second", "The controller's limit; 0 is none."},
    {"bricks", "total_written_bytes", "written_bytes_total", "Bytes that jobs wrote."},
    {"bricks", "total_direct_bytes", "direct_bytes_total", "Those that went straight to the PFS."},
    {"bricks", "total_demoted_bytes", "demoted_bytes_total", "Bytes copied to the PFS."},
    {"bricks", "total_freed_bytes", "freed_bytes_total", "Bytes evicted."},
    {"bricks", "total_read_errors", "read_errors_total", "Reads of the PFS that failed."},
    {"bricks", "total_queue_wait_ms", "queue_wait_seconds_total", "Time that jobs spent queued."},
    {"bricks", "total_stall_ms", "stall_seconds_total", "Time that writes waited for room."},
    {"resilience", "user_bytes", "resilience_user_bytes", "Users' data."},
    {"resilience", "stored_bytes", "resilience_stored_bytes",
     "The space of its replicas and shards."},
    {"resilience", "degraded_chunks", "resilience_degraded_chunks", "Chunks that lack shards."},
    {"resilience", "lost_chunks", "resilience_lost_chunks", "Chunks that lack too many."},
    {"layout", "replica_bytes", "layout_replica_bytes", "The space of partial replicas."},
    {"layout", "served_bytes", "layout_served_bytes_total", "Bytes read from them."},
    {"recovery", "active_recoveries", "recoveries_active", "Input files that are being recovered."},
    {"recovery", "failed_recoveries", "recoveries_failed", "Those whose recovery has failed."},
    {"recovery", "total_fetched_bytes", "recovery_fetched_bytes_total", "Bytes fetched again."},
};

static void
add_label(GString *text, const char *name, const char *value)
{
    g_string_append_printf(text, "%s=\"", name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            g_string_append_c(text, '\\');
        g_string_append_c(text, *value == '\n' ? 'n' : *value);
    }
    g_string_append_c(text, '"');
}

static void
add_value(GString *text, const struct metric *metric, const char *volume, const json_t *from)
{
    const json_t *value = json_object_get(from, metric->member);
    g_autofree char *brick =
        g_strcmp0(metric->part, "bricks") == 0 ? cluster_brick_name(from) : NULL;

    if (!value)
        return;
    g_string_append_printf(text, "spillway_%s{", metric->name);
    add_label(text, "volume", volume);
    if (brick)
        add_label(text, ",brick", brick);
    if (g_str_has_suffix(metric->member, "_ms"))
        g_string_append_printf(text, "} %.3f\n", json_number_value(value) / 1000);
    else
        g_string_append_printf(text, "} %" JSON_INTEGER_FORMAT "\n",
                               json_is_true(value) ? 1 : json_integer_value(value));
}

static void
add_metric(GString *text, const struct metric *metric, const json_t *status)
{
    const json_t *part = metric->part ? json_object_get(status, metric->part) : status;
    g_autoptr(GString) values = g_string_new(NULL);

    add_value(values, metric, sw_json_text(status, "volume"), part);
    SW_FOREACH_JSON (brick, part)
        add_value(values, metric, sw_json_text(status, "volume"), brick);
    if (values->len > 0)
        g_string_append_printf(text, "# HELP spillway_%s %s\n# TYPE spillway_%s %s\n%s",
                               metric->name, metric->help, metric->name,
                               g_str_has_suffix(metric->name, "_total") ? "counter" : "gauge",
                               values->str);
}

bool
command_metrics(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_in_use(call->volume, error);
    if (!volume)
        return false;

    g_autoptr(json_t) status = features_status(call, volume);
    g_autoptr(GString) text = g_string_new(NULL);
    const json_t *bricks = json_object_get(status, "bricks");

    sw_json_set_count(status, "collected", sw_unix_ns() / SW_SECOND_NS);
    if (bricks)
        sw_json_set_count(status, "bricks_missing", volume->bricks->len - json_array_size(bricks));
    SW_FOREACH_JSON (brick, bricks)
        sw_json_set_count(
            brick, "limit",
            sw_json_count(json_object_get(brick, "control"), "demote_bytes_per_second"));
    for (size_t i = 0; i < SW_COUNT(metrics); i++)
        add_metric(text, &metrics[i], status);
    return print_document(call, text, error);
}
