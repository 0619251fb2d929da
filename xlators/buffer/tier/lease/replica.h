/*
 * Leases on a replicated volume: see docs/design/preload.md.
 *
 * A writer has a lease from each replica, and brackets each write with a transaction. The file has
 * AFR's dirty mark from the first of those until the holder has said that the replicas agree and
 * has been idle for a while. If it never says so, self-heal makes them agree.
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_REPLICA_H
#define SW_XLATORS_BUFFER_TIER_LEASE_REPLICA_H

#include "xlators/buffer/tier/lease/lease.h"
#include "xlators/buffer/tier/request.h"

/* How many copies the volume keeps of a file, or -EOPNOTSUPP if it can have no leases. */
int tier_replica_count(const struct tier *tier, const inode_t *inode);

/* These are for the lease's thread. */

int tier_replica_begin(struct tier_lease *lease, uint64_t offset, uint64_t length);
void tier_replica_agree(struct tier_lease *lease);

/* Clears the mark if the replicas agree. There must be no grant. */
void tier_replica_unmark(struct tier_lease *lease);

/* Whether the holder has been silent in a transaction for so long that self-heal should take over.
 */
bool tier_replica_is_abandoned(const struct tier_lease *lease);

/* For a change that is not a grant, before its reply. */
void tier_replica_note_change(const struct tier_request *request);

#endif
