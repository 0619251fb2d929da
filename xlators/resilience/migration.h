/*
 * Keeps `remove-brick` from completing while the leaving bricks hold shards, of which Gluster knows
 * nothing.
 *
 * glusterd ignores a hook's failure, but refuses `commit` while the migration runs and after it has
 * failed. A migration begins with a getxattr for each brick's server id, with no lock held. Each
 * brick holds that call until the encoders have moved the shards away. If that takes too long it
 * replies with an error, and the migration fails.
 */
#ifndef SW_XLATORS_RESILIENCE_MIGRATION_H
#define SW_XLATORS_RESILIENCE_MIGRATION_H

#include "xlators/resilience/resilience.h"

/* If the getxattr is the one that begins a migration: holds it, and returns true. */
bool res_migration_hold(call_frame_t *frame, const inode_t *inode, const char *name);

/* Whether `remove-brick` has been started on this brick. */
bool res_migration_is_leaving(struct resilience *res);

/* Whether this brick knows that it is leaving, and so takes no more shards, and has none left. */
bool res_migration_is_evacuated(struct resilience *res);

#endif
