/*
 * A replica that was cut off differs from the PFS by what the other replicas have put there. If its
 * importer followed that without them, self-heal would take the outdated replica for the source.
 */
#include "daemons/buffer/importer/importer.h"

#include "lib/common/brick.h"

#include <glib.h>

#define PATIENCE_NS                                                                                \
    (8 * SW_SECOND_NS) /* a brick counts as down after 5 s, and a client reconnects in 3 */
#define RETRY_US 50000

static bool
answers(const struct volume *volume, xlator_t *brick)
{
    loc_t root = {.inode = volume->top->itable->root};
    struct iatt status;

    gf_uuid_copy(root.gfid, root.inode->gfid);
    return syncop_stat(brick, &root, &status, NULL, NULL) == 0;
}

static bool
reaches_running_replicas(const struct volume *volume, const char *brick)
{
    const xlator_list_t *set = volume->dht->children;
    struct sw_replica_set own;
    unsigned unreached = 0;

    if (sw_brick_read_replica_set(brick, &own) < 0)
        return false;
    for (uint64_t i = 0; set && i < own.number; i++)
        set = set->next;
    for (const xlator_list_t *item = set ? set->xlator->children : NULL; item; item = item->next)
        unreached += !answers(volume, item->xlator);
    return unreached <= own.down;
}

int
await_replicas(const struct volume *volume, const char *brick)
{
    uint64_t deadline_ns = sw_now_ns() + PATIENCE_NS;

    while (volume_is_replicated(volume) && !reaches_running_replicas(volume, brick)) {
        if (sw_now_ns() > deadline_ns)
            return -ENOTCONN;
        g_usleep(RETRY_US);
    }
    return 0;
}
