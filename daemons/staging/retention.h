/*
 * Deleting all but a variable's newest versions. Two kinds stay longer, as they may be the last
 * good copy: with a retention of one, the previous version until the new one is as large; and the
 * newest durable version until a newer durable one is as large.
 */
#ifndef SW_DAEMONS_STAGING_RETENTION_H
#define SW_DAEMONS_STAGING_RETENTION_H

#include "daemons/staging/catalog.h"
#include "daemons/staging/store.h"

/* With staged.lock: frees this node's memory, and has the publisher call the next function. */
void retention_apply(const struct variable *variable);

/* Without it: for all nodes and the volume. The shelf's version is the oldest that this node keeps.
 */
void retention_apply_everywhere(const struct shelf *shelf, uint64_t until_ns);

#endif
