#include "daemons/spillwayd/buffer/jobs/excess.h"

#include "lib/buffer/policy/job_capacity.h"

static bool
may_leave(const struct entry *entry)
{
    return !entry->pinned && entry->heat.eviction_class != SW_PREFETCHED;
}

/* Returns the bytes that it will free. A demotion makes the job due for evaluation again. */
static uint64_t
send_away(struct brick *brick, struct entry *entry)
{
    if (!may_leave(entry) || entry->queue == QUEUE_OPEN || entry->queue == QUEUE_RETRY)
        return 0;
    if (entry->queue == QUEUE_CLOSED)
        index_make_due(&brick->index, entry);
    if (entry->queue == QUEUE_EVICTABLE && !entry->is_excess) {
        entry->is_excess = true;
        g_queue_push_tail(&brick->job_table.excess, g_memdup2(&entry->gfid, sizeof(entry->gfid)));
    }
    return sw_min(entry->ssd_bytes, entry->size);
}

static int
oldest_first(gconstpointer a, gconstpointer b)
{
    return sw_order((*(struct file_group *const *)a)->summary.ended_ns,
                    (*(struct file_group *const *)b)->summary.ended_ns);
}

static void
free_oldest(struct brick *brick, const struct job *job, uint64_t bytes)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new();

    for (GSequenceIter *at = g_sequence_get_begin_iter(job->file_groups);
         !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at))
        g_ptr_array_add(groups, g_sequence_get(at));
    g_ptr_array_sort(groups, oldest_first);
    for (guint i = 0; i < groups->len && bytes > 0; i++) {
        const struct file_group *group = groups->pdata[i];

        for (const GList *link = group->entries.head; link && bytes > 0; link = link->next)
            bytes = sw_sub_sat(bytes, send_away(brick, link->data));
    }
}

bool
excess_find(struct brick *brick, struct job *job, const GArray *file_groups, guint own_count)
{
    uint64_t replicas = sw_max(brick->topology.replica_count, 1);
    uint64_t capacity = job->record ? job->record->capacity_bytes : 0;
    struct sw_allowance allowance;

    job->has_outgrown_capacity = false;
    if (capacity == 0 || job->all_ssd_bytes / replicas <= capacity ||
        sw_job_allowance((const struct sw_file_group *)file_groups->data, file_groups->len,
                         own_count, capacity * replicas, job_gap_ns(&brick->job_table, job),
                         &allowance) < 0)
        return false;
    job->has_outgrown_capacity = allowance.is_outgrown && job->dirty_bytes > allowance.bytes;
    free_oldest(brick, job, sw_sub_sat(job->ssd_bytes, allowance.bytes));
    return true;
}

struct entry *
excess_take(struct brick *brick)
{
    while (brick->job_table.excess.length > 0) {
        g_autofree struct sw_gfid *gfid = g_queue_pop_head(&brick->job_table.excess);
        struct entry *entry = index_find(&brick->index, *gfid);

        if (entry)
            entry->is_excess = false;
        if (entry && entry->queue == QUEUE_EVICTABLE && may_leave(entry))
            return entry;
    }
    return NULL;
}
