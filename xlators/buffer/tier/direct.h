/*
 * Making a file direct, and keeping its record's boundary, inherited span and unsynced span. Each
 * function needs the file lock exclusively, unless it says otherwise.
 */
#ifndef SW_XLATORS_BUFFER_TIER_DIRECT_H
#define SW_XLATORS_BUFFER_TIER_DIRECT_H

#include "lib/buffer/pfs/overlay.h"
#include "xlators/buffer/tier/file.h"

/* From now on, all that lies past a dirty file's last data goes to the PFS. Copies nothing. */
int tier_direct_spill(struct tier_file *file, uint64_t incoming_bytes);

/* From now on, changes to a file that is all in its last complete copy go to an overlay. */
int tier_direct_overlay(struct tier_file *file);

/* Copies the next 16 MiB that an overlay lacks from `source`: its base, or an equal copy. */
int tier_direct_fill(struct tier_file *file, struct sw_overlay *backing,
                     const struct sw_copy *source);

/* Call this before the backing copy is cut to that size: an overlay inherits nothing past it. */
int tier_direct_limit_inherited(struct tier_file *file, struct sw_overlay *backing, uint64_t size);

/* Moves the last 16 MiB below the boundary to the PFS. -EBUSY while a mover copies those bytes. */
int tier_direct_lower_boundary(struct tier_file *file, struct sw_overlay *backing);

/* Durably widens the unsynced span, before [from, to) of the copy is changed. */
int tier_direct_mark_unsynced(struct tier_file *file, uint64_t from, uint64_t to);

/* Syncs the copy, which empties that span. Needs the file lock only shared. */
int tier_direct_sync(struct tier_file *file, struct sw_overlay *backing);

/* Call this after a failed change, which may have left checksums that do not match the data. */
void tier_direct_distrust_sums(struct tier_file *file, struct sw_overlay *backing);

#endif
