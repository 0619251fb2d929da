#include "daemons/spillwayd/buffer/undrained.h"

#include "daemons/spillwayd/buffer/jobs/queries.h"
#include "daemons/spillwayd/buffer/owners.h"
#include "lib/common/units.h"
#include "lib/program/brick_paths.h"
#include "lib/program/foreach.h"

#define MAX_FILES 20
#define INDEX_WAIT_NS SW_SECOND_NS
#define MIN_MEASURED_BYTES (16 * SW_MIB)

/* How long policy may still leave the file alone, if it stays as it is. */
static uint64_t
delay_ns(const struct brick *brick, const struct entry *entry)
{
    const struct sw_tiering *tiering = &brick->job_table.config.tiering;

    if (entry->busy || entry->is_due || brick->pace.urgency == SW_DEMOTE_NOW ||
        sw_is_short(tiering, &brick->buffer))
        return 0;
    return sw_sub_sat(brick->buffer.busy ? sw_open_file_delay_ns(tiering) : tiering->quiet_ns,
                      sw_now_ns() - entry->since_ns);
}

json_t *
undrained_why(const struct brick *brick, const struct entry *entry)
{
    uint64_t left_ns = delay_ns(brick, entry);

    if (entry->error < 0 || (brick->work_error < 0 && !entry->has_writers))
        return json_sprintf("demotion fails, and is tried again: %s",
                            sw_pfs_strerror(entry->error < 0 ? entry->error : brick->work_error));
    if (entry->busy)
        return json_string("it is being demoted");
    if (entry->has_writers)
        return json_string("it is still open for writing");
    if (daemon_is_paused())
        return json_string("an admin has paused demotion");
    if (brick->pace.urgency == SW_DEMOTE_LATER)
        return json_string("demotion gives way to jobs that are writing");
    return left_ns == 0 ? json_string("it waits behind other files")
                        : json_sprintf("it may yet change, so its demotion begins within %s",
                                       sw_duration_text(sw_seconds(left_ns)).text);
}

/* 0 if it is not known. */
static uint64_t
demotion_rate(const struct brick *brick)
{
    uint64_t limit = brick->job_table.config.demotion_bytes_per_second;
    uint64_t rate =
        brick->totals.demoted >= MIN_MEASURED_BYTES && brick->totals.demoting_ns > 0
            ? (uint64_t)((double)brick->totals.demoted / sw_seconds(brick->totals.demoting_ns))
            : brick->device.demote_max;

    return limit && rate ? sw_min(limit, rate) : sw_max(limit, rate);
}

static json_t *
totals_of(const struct brick *brick, json_t *jobs, const struct job *job)
{
    g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, job->id);

    if (!json_object_get(jobs, id))
        json_object_set_new(
            jobs, id,
            json_pack("{so sI}", "name", job_name(brick, job), "owner", (json_int_t)job->owner));
    return json_object_get(jobs, id);
}

static void
add_count(json_t *totals, const char *key, uint64_t amount)
{
    sw_json_set_count(totals, key, sw_json_count(totals, key) + amount);
}

static void
add_entry(json_t *totals, const struct entry *entry)
{
    add_count(totals, "files", !entry->is_stripe);
    add_count(totals, "stripes", entry->is_stripe);
    add_count(totals, "open_files", entry->has_writers && !entry->is_stripe);
    add_count(totals, "bytes", entry_dirty_bytes(entry));
}

static void
add_files(const struct brick *brick, uint32_t user, json_t *result)
{
    json_t *oldest = json_object_get(result, "oldest");
    uint64_t longest_ns = 0;

    for (const GList *link = brick->index.undrained.head; link; link = link->next) {
        const struct entry *entry = link->data;

        if (!owners_may_see(user, entry->owner))
            continue;
        add_entry(result, entry);
        longest_ns = sw_max(longest_ns, delay_ns(brick, entry));
        if (entry->file_group && owners_may_see(user, entry->file_group->job->owner))
            add_entry(totals_of(brick, json_object_get(result, "jobs"), entry->file_group->job),
                      entry);
        if (entry->is_stripe || json_array_size(oldest) == MAX_FILES)
            continue;

        g_autofree char *path = sw_brick_printable_path(brick->self.brick, entry->gfid);
        json_array_append_new(oldest, json_pack("{ss sI sf so}", "path", path, "owner",
                                                (json_int_t)entry->owner, "seconds",
                                                sw_seconds(sw_now_ns() - entry->undrained_since_ns),
                                                "why", undrained_why(brick, entry)));
    }
    json_object_set_new(result, "delay_seconds", json_real(sw_seconds(longest_ns)));
}

/* A file that has been opened again is clean until the client sends what it has written. */
static uint64_t
count_open_and_drained(const struct brick *brick, uint32_t user)
{
    uint64_t count = 0;

    SW_FOREACH_VALUE (const struct job, job, brick->job_table.jobs) {
        for (GSequenceIter *at = g_sequence_get_begin_iter(job->file_groups);
             job->open_files > 0 && !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at)) {
            const struct file_group *file_group = g_sequence_get(at);

            for (const GList *link = file_group->entries.head; link; link = link->next) {
                const struct entry *entry = link->data;

                count += entry->has_writers && !entry->is_stripe && sw_is_drained(entry->state) &&
                         owners_may_see(user, entry->owner);
            }
        }
    }
    return count;
}

static bool
has_unshown_changes(const struct brick *brick, uint32_t user)
{
    SW_FOREACH_KEY (const uint64_t, id, brick->waiting_jobs) {
        const struct job *job = job_table_find(&brick->job_table, *id);

        if (user == 0 || (job && job->owner == user))
            return true;
    }
    return user == 0 && (brick->stats.journal_end > brick->replayed || brick->replay_error < 0);
}

json_t *
undrained_describe(struct brick *brick, uint32_t user)
{
    json_t *result =
        json_pack("{so s{} s[]}", "path", sw_json_printable(brick->self.brick), "jobs", "oldest");

    LOCK_SCOPE(&brick->lock);
    json_object_set_new(result, "current", json_boolean(brick_await_index(brick, INDEX_WAIT_NS)));
    add_files(brick, user, result);
    add_count(result, "open_files", count_open_and_drained(brick, user));
    sw_json_set_count(result, "unreadable_files",
                      user == 0 ? g_hash_table_size(brick->index.unreadable) : 0);
    sw_json_set_count(result, "bytes_per_second", demotion_rate(brick));
    if (has_unshown_changes(brick, user))
        json_object_set_new(result, "unshown_changes", json_true());
    if (daemon_is_paused())
        json_object_set_new(result, "paused", json_true());
    if (brick->work_error < 0 && brick->index.undrained.length > 0)
        json_object_set_new(result, "failure", json_string(sw_pfs_strerror(brick->work_error)));
    return result;
}
