/*
 * Keeps `remove-brick` from completing while the leaving bricks hold shards, of which Gluster knows
 * nothing.
 *
 * glusterd ignores a hook's failure, but refuses `commit` while the migration runs and after it has
 * failed. A migration begins by asking every brick for its server's id, with no lock held. Each
 * brick keeps that question until the coders have moved the shards away. If that takes too long it
 * answers with an error, and the migration fails.
 */
#ifndef SW_XLATORS_RESILIENCE_MIGRATION_H
#define SW_XLATORS_RESILIENCE_MIGRATION_H

#include "xlators/resilience/resilience.h"

/* If the getxattr is that question: replies later, and returns true. */
bool res_migration_hold(call_frame_t *frame, const inode_t *inode, const char *name);

/* Whether `remove-brick` has been started on this brick. */
bool res_is_leaving(struct resilience *res);

/* Whether this brick knows that it is leaving, and so takes no more shards, and has none left. */
bool res_is_evacuated(struct resilience *res);

#endif
