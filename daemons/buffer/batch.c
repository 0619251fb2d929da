/*
 * Demotes small files together. All are written first, and then synced at the same time, so their
 * requests are in flight at once and the PFS commits them as a group.
 */
#include "daemons/buffer/mover.h"

#include "daemons/buffer/share.h"

#include <fcntl.h>
#include <glib.h>

struct member {
    struct mover mover;
    int source_fd;
    int turn_fd; /* on a replicated volume */
    bool writes; /* it has not got a copy, or an error, from the other replicas */
    struct sw_copy copy;
    int rc;
};

static bool
is_small_and_closed(const struct sw_file_info *file)
{
    return file->kind == SW_KIND_FILE && file->record.state == SW_DIRTY && !file->has_writers &&
           file->revision.changing_ns == 0 && file->size <= SW_BATCH_FILE_BYTES &&
           !file->is_stripe && !sw_has_stripes(&file->layout);
}

/* Returns whether the file takes part. */
static bool
join(struct member *member, const struct move_request *request)
{
    struct mover *mover = &member->mover;

    if ((request->goal != GOAL_DEMOTE && request->goal != GOAL_DRAIN &&
         request->goal != GOAL_EVICT) ||
        mover_claim(mover, request) < 0)
        return false;

    member->source_fd = is_small_and_closed(&mover->file) ? mover_open_source(mover) : -1;
    if (member->source_fd >= 0)
        (void)sync_file_range(member->source_fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return member->source_fd >= 0;
}

static void
write_copy(struct mover *mover, struct member *member)
{
    member->turn_fd = mover->is_replicated ? share_take_turn(&member->mover) : -1;
    member->rc = !mover->is_replicated ? SHARE_MUST_WRITE
                 : member->turn_fd < 0 ? member->turn_fd
                                       : share_existing_copy(&member->mover);
    if (member->rc == SHARE_MUST_WRITE)
        member->rc = share_check_replica(&member->mover) ?: SHARE_MUST_WRITE;
    member->writes = member->rc == SHARE_MUST_WRITE;
    if (member->writes)
        member->rc = mover_write_copy(&member->mover, member->source_fd, &member->copy);
    mover->report.demoted_bytes += member->mover.report.demoted_bytes;
}

static void
sync_copy(gpointer item, gpointer unused)
{
    struct member *member = item;

    if (member->writes && member->rc >= 0)
        member->rc = mover_sync_copy(&member->mover, member->source_fd, &member->copy);
}

static int
leave(struct member *member)
{
    struct mover *mover = &member->mover;
    int rc = member->writes ? mover_finish_copy(mover, &member->copy, member->rc) : member->rc;

    if (rc < 0 && mover_call(mover, (struct sw_request){.op = SW_OP_CHECK}) == -ECANCELED)
        rc = -ECANCELED;
    sw_close(&member->source_fd);
    sw_close(&member->turn_fd);
    return rc;
}

void
mover_demote_batch(struct mover *mover, const struct move_request *requests, size_t count,
                   int *results)
{
    g_autofree struct member *members = g_new(struct member, count);
    bool has_joined[SW_MAX_CLAIMS] = {0};

    for (size_t i = 0; i < count; i++) {
        members[i].mover = *mover;
        members[i].mover.slot = (uint8_t)i;
        has_joined[i] = join(&members[i], &requests[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (has_joined[i])
            write_copy(mover, &members[i]);
    }

    GThreadPool *syncers = g_thread_pool_new(sync_copy, NULL, SW_MAX_CLAIMS, FALSE, NULL);
    g_thread_pool_set_max_unused_threads(SW_MAX_CLAIMS);
    for (size_t i = 0; i < count; i++) {
        if (has_joined[i])
            g_thread_pool_push(syncers, &members[i], NULL);
    }
    g_thread_pool_free(syncers, FALSE, TRUE);

    for (size_t i = 0; i < count; i++)
        results[i] = has_joined[i] ? leave(&members[i]) : -EAGAIN;
    (void)mover_call(mover, (struct sw_request){.op = SW_OP_UNCLAIM});
}
