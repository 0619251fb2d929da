#include "daemons/spillwayd/buffer/replay/revisions.h"

#define RELEASE_NS SW_SECOND_NS /* within which a writer's release follows its close */
#define BATCH_SIZE 256

static void
await_next_poll(struct revisions *revisions)
{
    revisions->poll = revisions->tree->owner->polls.begun;
    brick_wake(revisions->tree->owner);
}

void
revisions_begin(struct revisions *revisions, const struct tree *tree,
                const struct point_report *point, uint64_t time_ns)
{
    *revisions = (struct revisions){tree, point->job, time_ns, point->urgency, sw_now_ns()};
    LOCK_SCOPE(&tree->owner->lock);
    await_next_poll(revisions);
}

void
revisions_clear(struct revisions *revisions)
{
    g_queue_clear_full(&revisions->files, g_free);
}

/* A time that lies ahead is from before the clock was set back. */
static bool
is_in_point(const struct revisions *revisions, uint64_t time_ns, uint64_t now_ns)
{
    return time_ns != 0 && (time_ns <= revisions->time_ns || time_ns > now_ns);
}

static bool
is_missing(const struct revisions *revisions, const struct entry *entry, uint64_t now_ns)
{
    const struct sw_revision_info *revision = &entry->revision;

    /* Another replica stands for a stale one. */
    return !sw_is_drained(entry->state) && entry->error != MOVE_IS_STALE &&
           (is_in_point(revisions, revision->complete_ns, now_ns) ||
            (is_in_point(revisions, revision->closed_ns, now_ns) &&
             (!entry->has_writers || now_ns - revision->closed_ns < RELEASE_NS)));
}

/*
 * A point in mid-checkpoint would leave the PFS with files of two checkpoints until the next one.
 */
static bool
is_in_checkpoint(const struct revisions *revisions, const struct entry *entry, uint64_t now_ns)
{
    const struct sw_revision_info *revision = &entry->revision;
    uint64_t gap_ns = revisions->tree->owner->job_table.config.version_gap_ns;
    uint64_t idle_ns = sw_sub_sat(now_ns, entry->heat.written_ns);

    if (!revision->replaces && !(entry->file_group->summary.name.temporary && entry->has_writers))
        return false;
    if (revisions->urgency == URGENCY_LOW && idle_ns < gap_ns)
        return true;
    return revisions->urgency <= URGENCY_MEDIUM && entry->has_writers && entry->size > SW_MIB &&
           revision->changing_ns != 0 && !revision->was_synced && idle_ns < 2 * gap_ns &&
           sw_sub_sat(now_ns, revision->changing_ns) > gap_ns;
}

/* `synced` gets the new files that the job has synced and left open: it may be relying on them. */
static int
list_files(struct revisions *revisions, GArray *synced)
{
    uint64_t now_ns = sw_unix_ns();

    for (const GList *link = revisions->tree->owner->index.undrained.head; link;
         link = link->next) {
        const struct entry *entry = link->data;
        const struct sw_revision_info *revision = &entry->revision;

        if (!entry->file_group || entry->file_group->job->id != revisions->job || entry->is_stripe)
            continue;
        if (is_in_checkpoint(revisions, entry, now_ns))
            return -EAGAIN;
        if (!revisions->has_completed_synced && !revision->replaces && revision->copied_ns == 0 &&
            is_in_point(revisions, revision->synced_ns, now_ns))
            g_array_append_val(synced, entry->gfid);
        if (is_missing(revisions, entry, now_ns))
            g_queue_push_tail(&revisions->files, g_memdup2(&entry->gfid, sizeof(entry->gfid)));
    }
    return 0;
}

static int
try_listing(struct revisions *revisions)
{
    struct brick *brick = revisions->tree->owner;
    g_autoptr(GArray) synced = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));

    g_mutex_lock(&brick->lock);
    int rc = brick->polls.finished > revisions->poll ? list_files(revisions, synced) : 1;
    g_mutex_unlock(&brick->lock);
    revisions->is_listed = rc == 0 && synced->len == 0;
    if (rc != 0 || revisions->is_listed)
        return rc;

    for (guint i = 0; rc == 0 && i < synced->len; i++)
        rc = sw_tier_send(revisions->tree->control_fd,
                          (struct sw_request){.op = SW_OP_COMPLETE,
                                              .gfid = g_array_index(synced, struct sw_gfid, i)},
                          "", 0);
    revisions_clear(revisions);
    revisions->has_completed_synced = true;
    LOCK_SCOPE(&brick->lock);
    await_next_poll(revisions);
    return rc < 0 ? rc : 1;
}

/* The policy would demote these files too late for the point. It schedules the other ones. */
static bool
needs_explicit_demotion(const struct revisions *revisions, const struct entry *entry)
{
    if (entry->has_writers)
        return entry->revision.complete_ns != 0;
    return revisions->urgency == URGENCY_DRAIN ||
           (entry->revision.copied_bytes > SW_MIB && !entry->has_stripes);
}

int
revisions_await(struct revisions *revisions, struct sw_gfid *culprit)
{
    struct brick *brick = revisions->tree->owner;
    int rc = revisions->is_listed ? 0 : try_listing(revisions);
    unsigned missing = 0;
    if (rc != 0)
        return rc;

    LOCK_SCOPE(&brick->lock);
    uint64_t now_ns = sw_unix_ns();
    for (GList *link = revisions->files.head, *next; link && missing < BATCH_SIZE; link = next) {
        struct entry *entry = index_find(&brick->index, *(struct sw_gfid *)link->data);

        next = link->next;
        if (!entry || !is_missing(revisions, entry, now_ns)) {
            g_free(link->data);
            g_queue_delete_link(&revisions->files, link);
            continue;
        }
        missing++;
        if (entry->error < 0 && entry->error != -EBUSY && entry->failed_ns > revisions->began_ns) {
            *culprit = entry->gfid;
            return entry->error == -ESTALE || entry->error == -EAGAIN ? -EIO : entry->error;
        }
        if (!entry->busy && !entry->is_due && entry->queue != QUEUE_RETRY &&
            needs_explicit_demotion(revisions, entry)) {
            index_make_due(&brick->index, entry);
            brick_wake(brick);
        }
    }
    return missing > 0;
}

bool
revisions_are_undrained(const struct tree *tree, uint64_t job)
{
    LOCK_SCOPE(&tree->owner->lock);
    const struct job *known = job_table_find(&tree->owner->job_table, job);

    return known && (known->dirty_bytes > 0 || known->open_files > 0);
}
