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

/* The clients of the brick and of its replicas; or NULL while spillwayd has not said which. */
static const xlator_list_t *
find_replicas(const struct volume *volume, const char *brick, struct sw_replica_set *own)
{
    const xlator_list_t *set =
        sw_brick_read_replica_set(brick, own) == 0 ? volume->dht->children : NULL;

    for (uint64_t i = 0; set && i < own->number; i++)
        set = set->next;
    return set ? set->xlator->children : NULL;
}

static bool
reaches_running_replicas(const struct volume *volume, const char *brick)
{
    struct sw_replica_set own;
    const xlator_list_t *replicas = find_replicas(volume, brick, &own);
    unsigned unreached = 0;

    for (const xlator_list_t *item = replicas; item; item = item->next)
        unreached += !answers(volume, item->xlator);
    return replicas && unreached <= own.down;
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

int
confirm_name(const struct volume *volume, const struct sw_import_request *request)
{
    AUTO_ENTRY parent = {0};
    AUTO_ENTRY entry = {0};
    int rc = volume_find(volume, request->dentry.parent, &parent);

    rc = rc < 0 ? rc : volume_look_up(volume, &parent, request->dentry.name, &entry);
    return rc == -ENOENT ? false : rc < 0 ? rc : sw_gfid_equal(entry.object.gfid, request->gfid);
}

/* Gluster counts the changes that a replica lacks on the others: of data, of attributes, of names.
 */
static bool
blames(xlator_t *replica, loc_t *loc, const xlator_t *blamed)
{
    g_autofree char *key = g_strconcat("trusted.afr.", blamed->name, NULL);
    SW_AUTO_DICT *xattrs = NULL;
    const data_t *counts = syncop_getxattr(replica, loc, &xattrs, key, NULL, NULL) >= 0 && xattrs
                               ? dict_get(xattrs, key)
                               : NULL;

    return counts && counts->len >= 2 * (int)sizeof(uint32_t) &&
           memcmp(counts->data + sizeof(uint32_t), &(uint32_t){0}, sizeof(uint32_t)) != 0;
}

int
confirm_attributes(const struct volume *volume, const char *brick, struct sw_gfid gfid)
{
    struct sw_replica_set set;
    const xlator_list_t *replicas = find_replicas(volume, brick, &set);
    const xlator_list_t *own = replicas;
    SW_AUTO_INODE *inode = inode_new(volume->top->itable);
    loc_t loc = {.inode = inode};

    gf_uuid_copy(loc.gfid, gfid.bytes);
    for (uint64_t i = 0; own && i < set.position; i++)
        own = own->next;
    for (const xlator_list_t *other = replicas; own && inode && other; other = other->next) {
        if (other != own && blames(other->xlator, &loc, own->xlator))
            return false;
    }
    return true;
}
