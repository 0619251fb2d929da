#include "daemons/spillwayd/buffer/status.h"

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/owners.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/common/hex.h"
#include "lib/program/foreach.h"
#include "lib/program/redis.h"
#include "lib/program/users.h"

#include <inttypes.h>

#define SLOW_REQUEST_NS (5 * SW_SECOND_NS)
#define SLOW_MOVER_NS (60 * SW_SECOND_NS)
#define STALLED_NS (30 * SW_SECOND_NS)
#define MAX_SKEW_SECONDS 5
#define STATUS_TIMEOUT_NS (2 * SW_SECOND_NS) /* for all of a server's bricks together */
#define MIN_TIMEOUT_NS (250 * SW_MILLISECOND_NS)

static void G_GNUC_PRINTF(2, 3) add_problem(json_t *problems, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_array_append_new(problems, json_vsprintf(format, arguments));
    va_end(arguments);
}

static void
add_pfs_problem(json_t *problems, const char *brick, const char *effect, int rc)
{
    add_problem(problems, "%s: %s: %s. %s", brick, effect, sw_pfs_strerror(rc), sw_pfs_remedy(rc));
}

static gpointer
probe(gpointer argument)
{
    struct brick *brick = argument;
    SW_AUTO_FD directory_fd = sw_pfs_open(&brick->pfs);

    g_mutex_lock(&brick->lock);
    brick->probing = false;
    brick->probe_error = MIN(directory_fd, 0);
    g_cond_broadcast(&brick->changed);
    g_mutex_unlock(&brick->lock);
    brick_unref(brick);
    return NULL;
}

/* Opens the PFS on another thread, at most one for each brick, since a hung PFS blocks it. */
static void
begin_probe(gpointer item, gpointer unused)
{
    struct brick *brick = item;

    LOCK_SCOPE(&brick->lock);
    if (!brick->probing)
        g_thread_unref(g_thread_new("probe", probe, brick_ref(brick)));
    brick->probing = true;
}

static void
add_replay_problem(const struct brick *brick, uint32_t user, const char *name, json_t *problems)
{
    g_autofree char *path = owners_path_for(brick, user, brick->replay_failed_gfid);
    g_autofree char *effect = g_strconcat("the PFS tree cannot follow the volume at ", path, NULL);

    add_pfs_problem(problems, name, effect, brick->replay_error);
}

/*
 * A job's changes rightly wait while it writes, or while its data is not on the PFS. Only a brick
 * that hears of the job can tell.
 */
static bool
has_stalled_job(const struct brick *brick)
{
    SW_FOREACH_KEY (const uint64_t, id, brick->waiting_jobs) {
        uint64_t since_ns = GPOINTER_TO_SIZE(g_hash_table_lookup(brick->waiting_jobs, id));
        const struct job *job = job_table_find(&brick->job_table, *id);

        if (sw_sub_sat(sw_now_ns(), since_ns) > STALLED_NS &&
            (brick->stats.brick_count <= 1 || (job && job->is_followed)) &&
            (!job || (job->all_dirty_bytes == 0 && job->open_files == 0 &&
                      sw_sub_sat(sw_unix_ns(), job->touched_ns) > STALLED_NS)))
            return true;
    }
    return false;
}

static void
add_stall(const struct brick *brick, const char *name, json_t *problems)
{
    uint64_t active_ns = brick->replayer_active_ns;

    if (active_ns && sw_sub_sat(sw_now_ns(), active_ns) > STALLED_NS / 3)
        add_problem(problems,
                    "%s: the journal is stalled, so names on the PFS do not follow the volume. "
                    "Look for a server that hangs with the lock in " SW_PFS_HIDDEN_DIRECTORY,
                    name);
    else if (brick->index.undrained.length == 0 && has_stalled_job(brick))
        add_problem(problems,
                    "%s: the journal is stalled: a job's data is on the PFS, but its names do not "
                    "follow. `spillway drain` gives the cause",
                    name);
}

static void
add_conflicts(const struct brick *brick, uint32_t user, const char *name, json_t *problems)
{
    GHashTableIter iterator;
    gpointer gfid;

    g_hash_table_iter_init(&iterator, brick->conflicts);
    if (!g_hash_table_iter_next(&iterator, &gfid, NULL))
        return;
    g_autofree char *path = owners_path_for(brick, user, *(struct sw_gfid *)gfid);
    add_problem(
        problems,
        "%s: %u files are in conflict with what someone else has made or changed on the "
        "PFS, among them %s. The volume's version is beside theirs, as NAME" SW_PFS_HIDDEN_DIRECTORY
        "-conflict-ID: remove or rename one of the two there",
        name, g_hash_table_size(brick->conflicts), path);
}

static void
add_brick_problems(struct brick *brick, uint32_t user, int pfs_error, json_t *problems)
{
    g_autofree char *name = sw_printable(brick->self.brick);
    uint64_t undrained = brick->index.files[SW_DIRTY] + brick->index.files[SW_DIRECT];
    GHashTableIter iterator;
    gpointer gfid;

    const struct entry *refused = index_find(&brick->index, brick->over_quota);

    if (pfs_error == -ETIMEDOUT || brick->stats.pfs_wait_ns > SLOW_REQUEST_NS ||
        brick->silence_ns > SLOW_MOVER_NS)
        add_problem(problems,
                    "%s: the PFS does not answer, so I/O to evicted files waits, and fails after "
                    "give-up-time. Check its servers and its mount",
                    name);
    else if (pfs_error < 0)
        add_pfs_problem(problems, name, "stubs are unreadable and nothing is demoted", pfs_error);
    else if (brick->work_error < 0 && (undrained > 0 || index_first(&brick->index, QUEUE_RETRY)))
        add_pfs_problem(problems, name, "files cannot be moved to the PFS", brick->work_error);
    else if (brick->replay_error < 0 && brick->replay_error != -ENOMEDIUM)
        add_replay_problem(brick, user, name, problems);
    else
        add_stall(brick, name, problems);
    add_conflicts(brick, user, name, problems);
    if (refused && !sw_is_drained(refused->state) && owners_may_see(user, refused->owner)) {
        g_autofree char *owner = sw_user_name(refused->owner);
        g_autofree char *what =
            g_strdup_printf("files of user %s cannot be moved to the PFS", owner);
        add_pfs_problem(problems, name, what, -EDQUOT);
    }
    if (brick->lost_files > 0)
        add_problem(problems,
                    "%s: the only copies of %" PRIu64
                    " files were removed or changed on the PFS. `spillway fsck --repair` names "
                    "them, and `spillway exempt` keeps a purge away",
                    name, brick->lost_files);
    if (brick->remove_error < 0)
        add_problem(problems, "%s: old versions cannot be deleted: %s", name,
                    g_strerror(-brick->remove_error));

    g_hash_table_iter_init(&iterator, brick->index.unreadable);
    if (g_hash_table_iter_next(&iterator, &gfid, NULL)) {
        g_autofree char *file = owners_path_for(brick, user, *(struct sw_gfid *)gfid);
        add_problem(problems, "%s: %u files have a damaged or newer tier record, among them %s",
                    name, g_hash_table_size(brick->index.unreadable), file);
    }
}

static json_t *
describe_control(const struct brick *brick)
{
    const struct sw_device *device = &brick->device;
    g_autofree char *policy =
        sw_key_file_word(SW_DEMOTION_POLICIES, brick->job_table.config.demotion_policy);
    json_t *turns = json_array();
    json_t *control =
        json_pack("{ss si sf so}", "policy", policy, "pattern", brick->pace.pattern,
                  "period_seconds", sw_seconds(brick->job_table.config.period_ns), "turns", turns);

    sw_json_set_count(control, "demote_bytes_per_second", brick->pace.demote_bytes_per_second);
    sw_json_set_count(control, "write_bytes_per_second", brick->pace.write_bytes_per_second);
    for (uint32_t i = 0; i < brick->scheduler.count; i++)
        json_array_append_new(
            turns, json_string(sw_id_text(sw_job_id(brick->scheduler.bursts[i].job)).text));
    if (sw_device_is_valid(device))
        json_object_set_new(control, "device", sw_json_device(device));
    return control;
}

static json_t *
describe_brick(struct brick *brick, uint32_t user, uint64_t deadline_ns, json_t *problems)
{
    json_t *result = json_object();
    const struct sw_brick_stats *stats = &brick->stats;
    const struct index *index = &brick->index;

    LOCK_SCOPE(&brick->lock);
    uint64_t timeout_ns = sw_max(sw_sub_sat(deadline_ns, sw_now_ns()), MIN_TIMEOUT_NS);
    json_object_set_new(result, "current", json_boolean(brick_await_index(brick, timeout_ns)));
    while (brick->probing && sw_now_ns() < deadline_ns)
        brick_wait(brick);
    json_object_set_new(result, "draining", json_boolean(daemon_is_draining()));
    json_object_set_new(result, "paused", json_boolean(daemon_is_paused()));
    json_object_set_new(result, "id", json_string(sw_id_text(brick->self.brick_id).text));
    json_object_set_new(result, "path", sw_json_printable(brick->self.brick));
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        {"capacity_bytes", stats->capacity_bytes},
        {"used_bytes", sw_sub_sat(stats->capacity_bytes, stats->available_bytes)},
        {"dirty_bytes", index->dirty_bytes},
        {"clean_bytes", index->bytes[SW_CLEAN]},
        {"stub_bytes", index->bytes[SW_STUB] + catalog_totals(brick->catalog).bytes},
        {"dirty_files", index->files[SW_DIRTY] - index->stripes[SW_DIRTY]},
        {"clean_files", index->files[SW_CLEAN] - index->stripes[SW_CLEAN]},
        {"stub_files",
         index->files[SW_STUB] - index->stripes[SW_STUB] + catalog_totals(brick->catalog).stubs},
        {"direct_files", index->files[SW_DIRECT] - index->stripes[SW_DIRECT]},
        {"resident_stripes", index->stripes[SW_DIRTY] + index->stripes[SW_CLEAN]},
        {"offloaded_stripes", index->stripes[SW_STUB] + index->stripes[SW_DIRECT]},
        {"unreadable_files", g_hash_table_size(index->unreadable)},
        {"lost_files", brick->lost_files},
        {"conflicting_files", g_hash_table_size(brick->conflicts)},
        {"oldest_undrained_seconds", index_oldest_undrained_ns(index, sw_now_ns()) / SW_SECOND_NS},
        {"held_writes", stats->held_writes},
        {"queued_writes", brick->scheduler.stats.queued_writes},
        {"queued_bytes", brick->scheduler.stats.queued_bytes},
        {"pinned_bytes", brick->job_table.pinned_bytes},
        {"period_written_bytes", brick->load.written_bytes},
        {"period_predicted_bytes", brick->load.predicted_bytes},
        {"journal_entries",
         sw_sub_sat(stats->journal_end, brick->replayed) + brick->backlog_length},
        {"total_held_writes", stats->total_holds},
        {"total_overdue_writes", brick->scheduler.stats.total_overdue_writes},
        {"total_queue_wait_ms", brick->scheduler.stats.total_wait_ns / SW_MILLISECOND_NS},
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
    add_brick_problems(brick, user, brick->probing ? -ETIMEDOUT : brick->probe_error, problems);
    return result;
}

/* Clocks are compared with Redis's, the only one that all servers can read. */
static void
check_clock(redisContext *redis, json_t *problems)
{
    int64_t before = (int64_t)(sw_unix_ns() / SW_SECOND_NS);
    g_autoptr(redisReply) reply = sw_redis_command(redis, "TIME");
    int64_t after = (int64_t)(sw_unix_ns() / SW_SECOND_NS);
    int64_t time = reply && reply->elements == 2 && reply->element[0]->str
                       ? g_ascii_strtoll(reply->element[0]->str, NULL, 10)
                       : before;

    if (time < before - MAX_SKEW_SECONDS || time > after + MAX_SKEW_SECONDS)
        add_problem(problems,
                    "its clock is %s that of Redis's host, so pointers and retention may wait. "
                    "Synchronise them",
                    time < before ? "ahead of" : "behind");
}

void
status_describe(GPtrArray *bricks, uint32_t user, json_t *reply)
{
    struct sw_config config = daemon_config();
    g_autoptr(GError) redis_error = NULL;
    g_autoptr(redisContext) redis = sw_redis_connect(&config, &redis_error);
    g_autofree char *throttle = throttle_problem();
    json_t *described = json_array();
    json_t *problems = json_array();
    uint64_t deadline_ns = sw_now_ns() + STATUS_TIMEOUT_NS;

    g_ptr_array_foreach(bricks, begin_probe, NULL);
    if (redis)
        check_clock(redis, problems);
    else
        add_problem(problems,
                    "%s. I/O and demotion go on without it. Check it, and the redis settings",
                    redis_error->message);
    if (throttle)
        add_problem(problems, "%s", throttle);
    for (guint i = 0; i < bricks->len; i++)
        json_array_append_new(described,
                              describe_brick(bricks->pdata[i], user, deadline_ns, problems));
    json_object_set_new(reply, "bricks", described);
    json_object_set_new(reply, "problems", problems);
}
