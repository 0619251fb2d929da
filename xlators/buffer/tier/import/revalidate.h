/* Comparing one of the brick's objects with the PFS, and having the importer follow a difference.
 */
#ifndef SW_XLATORS_BUFFER_TIER_IMPORT_REVALIDATE_H
#define SW_XLATORS_BUFFER_TIER_IMPORT_REVALIDATE_H

#include "lib/buffer/pfs/comparison.h"
#include "xlators/buffer/tier/import/check.h"

/* Whether the PFS tree has followed all of its changes, and no writer is about to make more. */
bool tier_is_settled(struct tier *tier, struct sw_gfid gfid, ia_type_t type);

/* Fills in only is_settled, unless that is true. Touches the SSD alone. */
int tier_describe_object(struct tier *tier, struct sw_gfid gfid, struct sw_volume_object *object);

/* Adds to a reply's xattrs what the importer needs to compare the object. */
void tier_describe_to_importer(struct tier *tier, const struct iatt *status, dict_t *xattrs);

/* Whether something on the PFS may be others', and is not just waiting for the replayer; or an
 * error. */
int tier_is_foreign(struct tier *tier, int hidden_fd, const struct sw_dentry *dentry,
                    const struct stat *status);

bool tier_was_never_shown(struct tier *tier, int hidden_fd, struct sw_gfid gfid);

/* Like sw_compare_file. A file that the PFS tree has never shown is not taken for a removed one. */
int tier_compare_file(struct tier *tier, int hidden_fd, const struct sw_dentry *dentry,
                      const struct sw_volume_object *object);

/*
 * Follows a difference of at least that weight, under one name or with NULL under all. Returns
 * TIER_CHECK_CHANGED if the volume has changed since the object was seen.
 */
int tier_revalidate(struct tier_check *check, int hidden_fd, struct sw_gfid gfid,
                    const struct sw_dentry *dentry, enum sw_difference least);

/* The same for any difference, on a thread that may block. -EBUSY if a file cannot follow yet. */
int tier_revalidate_now(struct tier *tier, struct sw_gfid gfid);

#endif
