#include "daemons/spillwayd/buffer/jobs/accounting.h"

#include "daemons/spillwayd/buffer/jobs/shares.h"
#include "lib/common/hash.h"

#include <fcntl.h>

#define PINNABLE_PERCENT 80

uint64_t
accounting_pinnable_bytes(const struct brick *brick)
{
    return sw_sub_sat(brick->stats.capacity_bytes / 100 * PINNABLE_PERCENT,
                      brick->job_table.pinned_bytes);
}

void
accounting_update_heat(struct brick *brick, struct entry *entry)
{
    const struct job *job = entry->file_group ? entry->file_group->job : NULL;
    struct sw_heat *heat = &entry->heat;

    heat->eviction_class = job && job->ended ? SW_ENDED : SW_CURRENT;
    if (job && entry->file_group->status.superseded)
        heat->eviction_class = SW_SUPERSEDED;
    if (entry->state == SW_STUB)
        heat->eviction_class = SW_CACHED;
    if (entry->prefetched_until_ns > sw_unix_ns())
        heat->eviction_class = SW_PREFETCHED;
    heat->failures_per_second = job ? job->failures_per_second : 0;
    entry->is_retained = job && sw_job_keep(job->record) > 0;
    index_rank(&brick->index, entry, brick->job_table.config.placement_policy);
}

struct prefetch {
    uint64_t until_ns;
    struct sw_gfid gfid;
};

void
accounting_begin_prefetch(struct brick *brick, struct entry *entry)
{
    bool listed = entry->prefetched_until_ns > sw_unix_ns();

    entry->heat.used_ns = sw_unix_ns();
    entry->prefetched_until_ns = entry->heat.used_ns + brick->job_table.config.period_ns;
    if (!listed)
        g_queue_push_tail(&brick->job_table.prefetches,
                          g_memdup2(&(struct prefetch){entry->prefetched_until_ns, entry->gfid},
                                    sizeof(struct prefetch)));
    accounting_update_heat(brick, entry);
}

void
accounting_expire_prefetches(struct brick *brick)
{
    GQueue *prefetches = &brick->job_table.prefetches;
    uint64_t now = sw_unix_ns();
    uint64_t latest =
        now + brick->job_table.config.period_ns; /* the period may have been shortened */

    for (guint left = prefetches->length; left > 0; left--) {
        struct prefetch *prefetch = g_queue_peek_head(prefetches);
        if (prefetch->until_ns > now && prefetch->until_ns <= latest)
            break;

        struct entry *entry = index_find(&brick->index, prefetch->gfid);
        g_queue_pop_head(prefetches);
        if (entry) {
            prefetch->until_ns = entry->prefetched_until_ns =
                sw_min(entry->prefetched_until_ns, latest);
            accounting_update_heat(brick, entry);
        }
        if (entry && prefetch->until_ns > now)
            g_queue_push_tail(prefetches, prefetch);
        else
            g_free(prefetch);
    }
}

/* The sign is 1 or -1; unsigned arithmetic wraps to the right total. */
static void
account(struct job_table *job_table, const struct entry *entry, uint64_t sign)
{
    struct user *user = job_table_user(job_table, entry->owner);
    struct file_group *file_group = entry->file_group;

    user->ssd_bytes += sign * sw_min(entry->ssd_bytes, entry->size);
    job_table->ssd_bytes += sign * sw_min(entry->ssd_bytes, entry->size);
    user->dirty_bytes += sign * entry_dirty_bytes(entry);
    job_table_project(job_table, entry->group)->dirty_bytes += sign * entry_dirty_bytes(entry);
    user->project = sign == 1 && !sw_is_drained(entry->state) ? entry->group : user->project;
    user->pinned_bytes += sign * entry->pinned * entry->data_bytes;
    job_table->pinned_bytes += sign * entry->pinned * entry->data_bytes;
    if (!file_group)
        return;
    file_group->summary.files += sign * !entry->is_stripe;
    file_group->summary.bytes += sign * entry->size;
    file_group->summary.open_files += sign * entry->has_writers;
    file_group->summary.undrained_files += sign * !sw_is_drained(entry->state);
    file_group->job->open_files += sign * entry->has_writers;
    file_group->job->dirty_bytes += sign * entry_dirty_bytes(entry);
    file_group->job->ssd_bytes += sign * sw_min(entry->ssd_bytes, entry->size);
}

static void
leave_group(struct entry *entry)
{
    struct file_group *file_group = g_steal_pointer(&entry->file_group);

    if (!file_group)
        return;
    job_touch(file_group->job);
    g_queue_unlink(&file_group->entries, &entry->in_group);
    if (file_group->entries.length == 0)
        g_sequence_remove(file_group->position);
}

static bool
fits(const struct file_group *file_group, const struct sw_file_group *file, uint64_t gap_ns)
{
    const struct sw_checkpoint_name *name = &file_group->summary.name;

    return sw_file_groups_share_version(&file_group->summary, file, gap_ns) &&
           name->numbered == file->name.numbered && name->temporary == file->name.temporary &&
           name->pointer == file->name.pointer;
}

static int
compare_groups(gconstpointer a, gconstpointer b, gpointer unused)
{
    return sw_file_group_compare(a, b);
}

static struct file_group *
find_group(struct job *job, struct sw_file_group *file, uint64_t gap_ns)
{
    GSequenceIter *after = g_sequence_search(job->file_groups, file, compare_groups, NULL);
    GSequenceIter *neighbours[] = {g_sequence_iter_prev(after), after};

    for (size_t i = 0; i < SW_COUNT(neighbours); i++) {
        if (!g_sequence_iter_is_end(neighbours[i]) &&
            fits(g_sequence_get(neighbours[i]), file, gap_ns))
            return g_sequence_get(neighbours[i]);
    }
    struct file_group *file_group = g_new(struct file_group, 1);
    *file_group = (struct file_group){
        .summary = *file, .job = job, .position = g_sequence_insert_before(after, file_group)};
    return file_group;
}

static void
join_group(struct job_table *job_table, struct entry *entry, struct job *job,
           struct sw_file_group file)
{
    uint64_t gap_ns = job_gap_ns(job_table, job);
    struct file_group *file_group = entry->file_group;

    if (!file_group || file_group->job != job || entry->began_ns != file.began_ns ||
        !fits(file_group, &file, gap_ns)) {
        leave_group(entry);
        file_group = entry->file_group = find_group(job, &file, gap_ns);
        file_group->status.expired = false;
        entry->in_group = (GList){.data = entry};
        g_queue_push_tail_link(&file_group->entries, &entry->in_group);
    }
    entry->began_ns = file.began_ns;
    file_group->summary.ended_ns = sw_max(file_group->summary.ended_ns, file.ended_ns);
    if (file.began_ns < file_group->summary.began_ns) {
        file_group->summary.began_ns = file.began_ns;
        g_sequence_sort_changed(file_group->position, compare_groups, NULL);
    }
    job->active_ns = sw_max(job->active_ns, file.ended_ns);
}

/* A file's job, path and creation time, which are read from the brick before the lock is taken. */
struct origin {
    bool known;
    struct sw_job_key job;
    char path[PATH_MAX];
    uint64_t born_ns;
};

static void
find_origin(const char *brick, const struct sw_file_info *info, struct origin *origin)
{
    struct statx status;

    origin->known = info->kind == SW_KIND_FILE && info->error == 0 &&
                    sw_job_of(brick, info->gfid, info->owner, &origin->job, origin->path) == 0;
    origin->born_ns = info->modified_ns;
    if (origin->known && !info->began_ns &&
        statx(AT_FDCWD, sw_brick_handle(brick, info->gfid).path, AT_SYMLINK_NOFOLLOW, STATX_BTIME,
              &status) == 0 &&
        (status.stx_mask & STATX_BTIME))
        origin->born_ns =
            sw_timespec_ns((struct timespec){status.stx_btime.tv_sec, status.stx_btime.tv_nsec});
}

uint64_t
accounting_own_series(const struct entry *entry)
{
    return sw_gfid_hash(entry->is_stripe ? entry->base : entry->gfid) + UINT64_C(2);
}

static void
assign_to_job(struct brick *brick, struct entry *entry, const struct sw_file_info *info,
              const struct origin *origin, bool rewritten)
{
    struct job *job = job_table_job(&brick->job_table, brick->self.brick, origin->job);
    uint64_t began_ns = info->began_ns ? info->began_ns : origin->born_ns;
    struct sw_file_group file = {.name = sw_checkpoint_name_of(origin->path, job_pattern(job)),
                                 .began_ns = rewritten ? sw_min(began_ns, info->modified_ns)
                                                       : entry->began_ns,
                                 .ended_ns = info->modified_ns};

    file.name.pointer = file.name.pointer && info->size <= SW_POINTER_MAX_BYTES && !info->is_stripe;
    /* A file that the pattern does not match is a series of its own, so nothing supersedes it. */
    if (file.name.series == 0)
        file.name = (struct sw_checkpoint_name){.series = accounting_own_series(entry),
                                                .pointer = file.name.pointer};
    join_group(&brick->job_table, entry, job, file);
}

static bool
may_pin(struct brick *brick, const struct entry *entry)
{
    const struct user *user = job_table_user(&brick->job_table, entry->owner);

    return entry->data_bytes <= sw_sub_sat(user->pinned_limit, user->pinned_bytes) &&
           entry->data_bytes <= accounting_pinnable_bytes(brick);
}

static void
note_cause(struct brick *brick, struct entry *entry, const struct entry *before)
{
    const struct user *user = job_table_user(&brick->job_table, entry->owner);

    if (!entry->has_writers)
        entry->diverted = false;
    if (sw_is_resident(entry->state) && !entry->diverted && !entry->busy)
        entry->cause = CAUSE_UNKNOWN;
    else if (entry->state == SW_DIRECT && entry->cause == CAUSE_UNKNOWN && before->state != SW_STUB)
        entry->cause = shares_limit_reached(&brick->job_table, user) ?: CAUSE_NO_ROOM;
    if (entry->state == SW_DIRECT && entry->file_group)
        entry->file_group->job->times.spill_cause = entry->cause;
}

static void
note_change(const struct entry *entry, const struct entry *before)
{
    struct file_group *file_group = entry->file_group;
    bool moved = file_group != before->file_group;

    if (moved || entry->state != before->state || entry->size != before->size ||
        entry->has_writers != before->has_writers ||
        entry->heat.written_ns != before->heat.written_ns)
        job_touch(file_group->job);
}

void
accounting_forget(struct brick *brick, struct entry *entry)
{
    account(&brick->job_table, entry, UINT64_MAX);
    leave_group(entry);
    (void)index_update(&brick->index, &(struct sw_file_info){entry->gfid, SW_KIND_GONE}, 0);
}

void
accounting_update(struct brick *brick, const struct sw_file_info *info, bool used)
{
    struct origin origin;

    find_origin(brick->self.brick, info, &origin);
    LOCK_SCOPE(&brick->lock);
    struct entry *entry = index_find(&brick->index, info->gfid);
    const struct entry before = entry ? *entry : (struct entry){0};

    if (entry)
        account(&brick->job_table, entry, UINT64_MAX);
    else
        catalog_remove_stub(brick->catalog, info->gfid);
    if (entry && (info->kind != SW_KIND_FILE || info->error < 0))
        leave_group(entry);
    entry = index_update(&brick->index, info, sw_now_ns());
    if (!entry)
        return;

    /*
     * A file whose path cannot be found is being renamed, and the translator will report it again.
     */
    if (origin.known)
        assign_to_job(brick, entry, info, &origin,
                      !before.file_group || before.heat.written_ns != info->modified_ns);
    if (origin.known && entry->has_stripes)
        index_note_label(&brick->index, entry,
                         sw_hash(sw_job_id(origin.job) + 2 * (uint64_t)info->owner + info->pinned,
                                 origin.path, strlen(origin.path)));
    entry->heat.written_ns = info->modified_ns;
    entry->heat.used_ns = sw_max(used ? sw_unix_ns() : info->modified_ns, entry->heat.used_ns);
    entry->pinned = info->pinned && may_pin(brick, entry);
    account(&brick->job_table, entry, 1);
    note_cause(brick, entry, &before);
    if (entry->file_group)
        note_change(entry, &before);
    accounting_update_heat(brick, entry);
}
