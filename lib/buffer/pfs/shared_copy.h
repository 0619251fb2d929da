/*
 * The replicas of a file share one copy. The first to demote it writes the copy; the others compare
 * it with their own bytes, and link it into their own directories under the same id.
 *
 * An index on the PFS names each such file's newest copy, and the bricks that have linked it.
 */
#ifndef SW_BUFFER_PFS_SHARED_COPY_H
#define SW_BUFFER_PFS_SHARED_COPY_H

#include "lib/buffer/pfs/hidden_directory.h"

#define SW_MAX_SHARERS 8
#define SW_SHARED_COPY_TEXT_SIZE (2 + 17 * (2 + SW_MAX_SHARERS))

struct sw_shared_copy {
    uint64_t copy_id;
    uint64_t inline_sum; /* if it has no checksum file */
    unsigned count;
    uint64_t bricks[SW_MAX_SHARERS];
};

void sw_shared_copy_format(const struct sw_shared_copy *shared,
                           char text[SW_SHARED_COPY_TEXT_SIZE]);

/* -EPROTONOSUPPORT for an unknown version, -EBADMSG for damage. */
int sw_shared_copy_parse(const char *text, struct sw_shared_copy *shared);

/* -ENOENT if the index has no entry that can be read. */
int sw_shared_copy_get(int hidden_fd, struct sw_gfid gfid, struct sw_shared_copy *shared);

/*
 * The first makes the brick's copy the file's newest, or adds the brick to those that share that.
 * The second replaces the entry, or with NULL removes it. Neither syncs: without an entry, a
 * replica only writes a copy of its own.
 */
int sw_shared_copy_add(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
                       uint64_t copy_id, uint32_t inline_sum);
int sw_shared_copy_set(int hidden_fd, struct sw_gfid gfid, const struct sw_shared_copy *shared);

/* Without the lock, for a volume that no brick serves any more. */
int sw_shared_copy_remove_entry(int hidden_fd, struct sw_gfid gfid);

/* Another brick that still has the entry's copy; or 0. */
uint64_t sw_shared_copy_holder(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
                               const struct sw_shared_copy *shared);

/* Links the holder's copy and its checksums into the brick's own directory. */
int sw_shared_copy_link(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
                        uint64_t copy_id, uint64_t holder);

/* Whether another brick has a newer copy of the file than this one. */
bool sw_shared_copy_is_outdated(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
                                uint64_t copy_id);

/*
 * Guards the file's entry, and the fingerprint of its copy, among the replicas. Held only briefly.
 * Closing the result unlocks it.
 */
int sw_shared_copy_lock(int hidden_fd, struct sw_gfid gfid);

/*
 * With that lock, before the brick removes a copy. Returns whether another brick goes on using it.
 * If none does, the index forgets it.
 */
bool sw_shared_copy_leave(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
                          uint64_t copy_id);

#endif
