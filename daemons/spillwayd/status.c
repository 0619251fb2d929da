#include "daemons/spillwayd/status.h"

#include "daemons/spillwayd/brick.h"
#include "daemons/spillwayd/survey.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/admin/redis.h"

#include <inttypes.h>

#define STATUS_PATIENCE_NS (2 * SW_SECOND_NS)

static void G_GNUC_PRINTF(2, 3) add_problem(json_t *problems, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_array_append_new(problems, json_vsprintf(format, arguments));
    va_end(arguments);
}

static void
add_brick_problems(struct brick *brick, int pfs_error, json_t *problems)
{
    g_autofree char *name = sw_printable(brick->self.brick);
    uint64_t undrained = brick->index.files[SW_DIRTY] + brick->index.files[SW_DIRECT];
    GHashTableIter iterator;
    gpointer gfid;

    if (pfs_error < 0)
        add_problem(problems, "%s: stubs are unreadable and nothing is demoted: %s", name,
                    sw_pfs_strerror(pfs_error));
    else if (brick->work_error < 0 && (undrained > 0 || index_first(&brick->index, LINE_RESTING)))
        add_problem(problems, "%s: files cannot be moved to the PFS: %s", name,
                    sw_pfs_strerror(brick->work_error));
    else if (brick->replay_error < 0 && brick->replay_error != -ENOMEDIUM)
        add_problem(problems, "%s: the PFS tree cannot follow the volume: %s", name,
                    sw_pfs_strerror(brick->replay_error));
    if (brick->remove_error < 0)
        add_problem(problems, "%s: old versions cannot be deleted: %s", name,
                    g_strerror(-brick->remove_error));

    g_hash_table_iter_init(&iterator, brick->index.unreadable);
    if (g_hash_table_iter_next(&iterator, &gfid, NULL)) {
        g_autofree char *file = survey_name(brick->self.brick, *(struct sw_gfid *)gfid);
        add_problem(problems, "%s: %u files have a damaged or newer tier record, among them %s",
                    name, g_hash_table_size(brick->index.unreadable), file);
    }
}

static json_t *
describe_control(const struct brick *brick)
{
    const struct sw_device *device = &brick->device;
    g_autofree char *policy =
        sw_settings_word(SW_DEMOTION_POLICIES, brick->roster.config.demotion_policy);
    json_t *turns = json_array();
    json_t *control =
        json_pack("{ss si sf so}", "policy", policy, "pattern", brick->pace.pattern,
                  "period_seconds", sw_seconds(brick->roster.config.period_ns), "turns", turns);

    sw_json_set_count(control, "demote_bytes_per_second", brick->pace.demote_bytes_per_second);
    sw_json_set_count(control, "write_bytes_per_second", brick->pace.write_bytes_per_second);
    for (uint32_t i = 0; i < brick->queues.count; i++)
        json_array_append_new(turns,
                              json_sprintf("%016" PRIx64, sw_job_id(brick->queues.bursts[i].job)));
    if (sw_device_is_valid(device))
        json_object_set_new(control, "device", sw_json_device(device));
    return control;
}

static json_t *
describe_brick(struct brick *brick, json_t *problems)
{
    json_t *result = json_object();
    SW_AUTO_FD home_fd = sw_pfs_open(&brick->pfs);
    const struct sw_brick_stats *stats = &brick->stats;
    const struct index *index = &brick->index;

    LOCK_SCOPE(&brick->lock);
    json_object_set_new(result, "current", json_boolean(brick_settle(brick, STATUS_PATIENCE_NS)));
    json_object_set_new(result, "path", sw_json_printable(brick->self.brick));
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        {"capacity_bytes", stats->capacity_bytes},
        {"used_bytes", sw_less(stats->capacity_bytes, stats->room_bytes)},
        {"dirty_bytes", index->dirty_bytes},
        {"clean_bytes", index->bytes[SW_CLEAN]},
        {"stub_bytes", index->bytes[SW_STUB]},
        {"dirty_files", index->files[SW_DIRTY]},
        {"clean_files", index->files[SW_CLEAN]},
        {"stub_files", index->files[SW_STUB]},
        {"direct_files", index->files[SW_DIRECT]},
        {"unreadable_files", g_hash_table_size(index->unreadable)},
        {"held_writes", stats->held_writes},
        {"queued_writes", brick->queues.stats.queued_writes},
        {"queued_bytes", brick->queues.stats.queued_bytes},
        {"pinned_bytes", brick->roster.pinned_bytes},
        {"period_written_bytes", brick->load.written_bytes},
        {"period_predicted_bytes", brick->load.predicted_bytes},
        {"journal_entries", sw_less(stats->journal_end, brick->replayed)},
        {"total_held_writes", stats->total_holds},
        {"total_overdue_writes", brick->queues.stats.total_overdue_writes},
        {"total_queue_wait_ms", brick->queues.stats.total_wait_ns / SW_MILLISECOND_NS},
        {"total_stall_ms", stats->stalled_ns / SW_MILLISECOND_NS},
        {"total_read_errors", stats->read_errors},
        {"total_written_bytes", brick->totals.written},
        {"total_direct_bytes", brick->totals.direct},
        {"total_demoted_bytes", brick->totals.demoted},
        {"total_freed_bytes", brick->totals.freed},
        {"total_trimmed_bytes", brick->totals.trimmed},
    };
    for (size_t i = 0; i < SW_COUNT(figures); i++)
        sw_json_set_count(result, figures[i].name, figures[i].value);
    json_object_set_new(result, "control", describe_control(brick));
    add_brick_problems(brick, MIN(home_fd, 0), problems);
    return result;
}

void
status_describe(GPtrArray *bricks, json_t *reply)
{
    struct sw_config config = daemon_config();
    g_autoptr(GError) redis_error = NULL;
    g_autoptr(redisContext) redis = sw_redis_connect(&config, &redis_error);
    g_autofree char *throttle = throttle_problem();
    json_t *described = json_array();
    json_t *problems = json_array();

    if (!redis)
        add_problem(problems, "%s. I/O and demotion go on without it", redis_error->message);
    if (throttle)
        add_problem(problems, "%s", throttle);
    for (guint i = 0; i < bricks->len; i++)
        json_array_append_new(described, describe_brick(bricks->pdata[i], problems));
    json_object_set_new(reply, "bricks", described);
    json_object_set_new(reply, "problems", problems);
}
