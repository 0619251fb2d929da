/*
 * Tells spillwayd which files to look at again. Announcements are kept in memory only, since a scan
 * of the brick can replace them. What no scan could find goes into the journal instead.
 */
#ifndef SW_XLATORS_BUFFER_TIER_CHANGES_H
#define SW_XLATORS_BUFFER_TIER_CHANGES_H

#include "xlators/buffer/tier/file.h"

/* The caller frees the result with GF_FREE. */
struct tier_changes *tier_changes_create(xlator_t *this);

/* The first adds nothing if the file is still waiting to be collected. */
void tier_changes_announce(struct tier_file *file);
void tier_changes_announce_gfid(struct tier *tier, struct sw_gfid gfid);

/* Moves announcements into the poll, with a description of each file. */
void tier_changes_collect(struct tier *tier, struct sw_poll *poll);

#endif
