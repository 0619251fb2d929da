/* Freeing pieces that are no longer needed. */
#ifndef SW_DAEMONS_STAGING_CLEANUP_CLEANUP_H
#define SW_DAEMONS_STAGING_CLEANUP_CLEANUP_H

#include "daemons/staging/memory/memory.h"

/*
 * overwritten.c: frees pieces whose elements have all been overwritten by later puts. A file is
 * removed only when the volume has what replaces it, so a piece in memory that overwrites a file is
 * spilled first.
 */

/* With broker.lock: removes this node's older pieces that lie wholly within the new one. */
void overwritten_free_memory(const struct key *key, uint64_t version,
                             const struct piece_record *record);

/*
 * After a piece with that box has reached the index: removes overwritten files in the background.
 */
void overwritten_free_files(const struct version_ref *ref, const struct spillway_box *box);

/*
 * retention.c: deletes all but a variable's newest versions. Two kinds stay longer, as they may be
 * the last good copy: with a retention of one, the previous version until the new one is as large;
 * and the newest durable version until a newer durable one is as large.
 */

/* With broker.lock: frees this node's memory, and has the publisher call the next function. */
void retention_apply(const struct variable *variable);

/* Without it: for all nodes and the volume. ref->version is the oldest that this node keeps. */
void retention_apply_everywhere(const struct version_ref *ref, uint64_t until_ns);

#endif
