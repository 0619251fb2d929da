/* What the translator remembers of an inode. */
#ifndef SW_XLATORS_RECOVERY_INODE_STATE_H
#define SW_XLATORS_RECOVERY_INODE_STATE_H

#include "xlators/recovery/recovery.h"

/* The part of a substitute that may be read. Offsets count from the start of the whole file. */
struct patched_range {
    inode_t *substitute;
    uint64_t from;
    uint64_t to;
    uint64_t origin;
    struct iatt stat; /* of the stripe file */
};

struct inode_state {
    struct sw_gfid file;
    uint64_t stripe;
    bool lost;    /* this translator answered its last lookup or read */
    bool is_hole; /* it does not exist, and reads as zeros */

    bool input; /* for a base file, that it is an input; for a directory, that it has had any */
    uint64_t epoch;
    uint64_t checked_ns; /* when `input` was last known to be right */
};

/* Returns a copy. An inode that has not been seen is taken for a base file. */
struct inode_state inode_state_get(inode_t *inode);
struct inode_state inode_state_get_by_gfid(inode_table_t *table, struct sw_gfid file);
bool inode_state_belongs_to_input(inode_t *inode);
bool inode_state_is_fresh(const struct inode_state *state);

/* Whether the name is /.shard/GFID.N, and if so that gfid and N. */
bool inode_state_parse_stripe(const loc_t *loc, struct sw_gfid *file, uint64_t *stripe);

/* One of its names, if Gluster remembers any. */
void inode_state_dentry(inode_t *inode, struct sw_dentry *dentry);

/* After a lookup or a create. */
void inode_state_update(const loc_t *loc, inode_t *inode, const struct iatt *stat, dict_t *xattrs,
                        bool lost);
void inode_state_update_from(const struct sw_lookup_result *found);
void inode_state_set_input(inode_t *inode, bool input, uint64_t checked_ns);
void inode_state_set_lost(inode_t *inode, bool lost, bool is_hole);

/* Whether a lookup has given up on a silent brick, so that distribute may lack its hash range. */
bool inode_state_has_partial_layout(inode_t *inode);
void inode_state_set_partial_layout(inode_t *inode, bool is_partial);

/* The caller of either has its own reference to the substitute, if there is one. */
struct patched_range inode_state_get_range(inode_t *inode);
void inode_state_set_range(inode_t *inode, const struct patched_range *range);

int inode_state_forget(xlator_t *this, inode_t *inode);

/*
 * The rest may block. This is whether the stripe file is on a brick and finished. Its lookup also
 * tells distribute where.
 */
bool inode_state_is_on_brick(struct task *task, inode_t *inode);

/* Whether the file is an input, or is unreachable and in a directory that has had inputs. */
bool inode_state_may_be_input(struct task *task, struct sw_gfid file);
bool inode_state_has_inputs(struct task *task, inode_t *directory);

#endif
