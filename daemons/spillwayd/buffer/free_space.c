#include "daemons/spillwayd/buffer/free_space.h"

#include "lib/program/foreach.h"

#include <fcntl.h>
#include <xfs/xfs.h>

#define CLOSING_NS (3 * SW_SECOND_NS) /* how long after its last use a closed file is looked at */

uint64_t
free_space_measure(struct free_space *space, struct brick *brick)
{
    uint64_t earlier = sw_min(space->bytes + (brick->totals.freed - space->freed_bytes),
                              brick->stats.capacity_bytes);
    uint64_t open_spare = 0;
    uint64_t closed_spare = 0;

    SW_FOREACH_KEY (struct sw_gfid, gfid, brick->index.preallocated) {
        const struct entry *entry = index_find(&brick->index, *gfid);
        struct stat status;

        if (entry && entry->has_writers)
            open_spare += sw_sub_sat(entry->ssd_bytes, entry->size);
        else if (entry && sw_sub_sat(sw_unix_ns(), entry->heat.used_ns) < CLOSING_NS &&
                 lstat(sw_brick_handle(brick->self.brick, entry->gfid).path, &status) == 0)
            closed_spare += sw_sub_sat((uint64_t)status.st_blocks * 512, entry->size);
        else
            SW_FOREACH_REMOVE(gfid);
    }
    space->freed_bytes = brick->totals.freed;
    space->reclaimable = closed_spare > SW_MIB;
    space->bytes = sw_min(brick->stats.available_bytes + open_spare + closed_spare,
                          brick->stats.capacity_bytes);
    /* A shortage counts only when two polls in a row see it, and no eviction has ended it. */
    return brick->stats.held_bytes ? brick->stats.available_bytes : sw_max(space->bytes, earlier);
}

uint64_t
free_space_fixed_bytes(const struct brick *brick)
{
    return sw_sub_sat(brick->stats.capacity_bytes,
                      brick->stats.available_bytes + brick->index.ssd_bytes) +
           brick->job_table.pinned_bytes;
}

void
free_space_count_leaving(struct free_space *space, struct brick *brick, bool newly_diverted)
{
    uint64_t earlier = space->leaving_bytes;

    space->leaving_bytes = brick->index.leaving_bytes;
    for (const GList *link = brick->index.queues[QUEUE_OPEN].head; link; link = link->next) {
        const struct entry *entry = link->data;
        space->leaving_bytes += entry->diverted && entry->state == SW_DIRTY ? entry->ssd_bytes : 0;
    }
    brick->buffer.leaving_bytes = sw_max(space->leaving_bytes, earlier);
    if (newly_diverted)
        /* The held writes may belong to the files just diverted, so wait for the next poll. */
        brick->buffer.held_bytes = 0;
}

void
free_space_reclaim(const struct free_space *space, const char *brick)
{
    SW_AUTO_FD fd = space->reclaimable ? open(brick, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    struct xfs_fs_eofblocks request = {.eof_version = XFS_EOFBLOCKS_VERSION};

    /* XFS skips files that are busy or have dirty pages. Other file systems refuse the ioctl. */
    if (fd >= 0)
        (void)ioctl(fd, XFS_IOC_FREE_EOFBLOCKS, &request);
}
