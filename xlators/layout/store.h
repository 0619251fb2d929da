/*
 * The table of a brick's partial replicas, which keeps them in step with their files. A call that
 * drops a replica has removed it durably by the time it returns.
 */
#ifndef SW_XLATORS_LAYOUT_STORE_H
#define SW_XLATORS_LAYOUT_STORE_H

#include "lib/layout/protocol.h"
#include "xlators/layout/replica.h"

struct store;
struct store_bucket; /* counts the changes that are under way */

struct store_limits {
    uint64_t budget_bytes;    /* for all replicas together */
    uint64_t available_bytes; /* on the brick, for one more */
};

/*
 * Loads the directory's finished replicas of this activation, and removes its other files. The
 * store must be closed even if this fails.
 */
int store_open(int directory_fd, uint64_t activation, struct store **opened);
void store_close(struct store *store); /* accepts NULL; every build must have ended */

/* These return a reference, or NULL. */
struct replica *store_find(struct store *store, struct sw_gfid gfid, uint64_t offset,
                           uint64_t length, uint64_t *position);
struct replica *store_find_parts(struct store *store, struct sw_gfid gfid,
                                 const struct sw_pattern *pattern);
struct replica *store_find_parts_beginning(struct store *store, struct sw_gfid gfid,
                                           const struct sw_pattern *beginning);

/*
 * These bracket any change to a file's bytes. The first drops the file's replicas and cancels its
 * builds. If that fails, the change must not be made.
 */
int store_begin_change(struct store *store, struct sw_gfid gfid, struct store_bucket **change);
void store_end_change(struct store_bucket *change);

/* Drops one replica; or with id 0, all of the file's, and cancels its builds. */
int store_drop(struct store *store, struct sw_gfid gfid, uint64_t id);

/*
 * Admits an unfinished replica, and returns once no earlier change to its file is under way. Takes
 * over the reference, even if it fails: with -EDQUOT beyond the budget, -ENOSPC on a full brick, or
 * -ECANCELED if the changes do not pause.
 */
int store_begin_build(struct store *store, struct replica *replica, struct store_limits limits);
bool store_build_is_current(struct store *store, const struct replica *replica);

/* Keeps the replica if that is asked and its file is unchanged. Otherwise returns -ECANCELED. */
int store_end_build(struct store *store, struct replica *replica, bool keep);

/* The finished replicas of one file, or of all if the gfid is zero. The caller frees the list. */
struct sw_replica_state *store_list(struct store *store, struct sw_gfid gfid, size_t *count);

struct store_totals {
    _Atomic uint64_t replicas; /* this and the next include unfinished ones */
    _Atomic uint64_t used_bytes;
    _Atomic uint64_t drops;
    _Atomic uint64_t waiting_changes; /* for their files' replicas to be dropped */
    _Atomic uint64_t waiting_builds;  /* for the changes to their files to end */
};
const struct store_totals *store_totals(const struct store *store); /* read without a lock */

#endif
