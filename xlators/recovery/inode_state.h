/* What the translator remembers of an inode. */
#ifndef SW_XLATORS_RECOVERY_INODE_STATE_H
#define SW_XLATORS_RECOVERY_INODE_STATE_H

#include "xlators/recovery/recovery.h"

/* Where a lost piece's bytes can be read. Offsets count from the start of the file. */
struct window {
    inode_t *holder;
    uint64_t from;
    uint64_t to;
    uint64_t origin;
    struct iatt stat; /* of the piece */
};

struct node {
    struct sw_gfid file;
    uint64_t piece;
    bool lost;    /* its last lookup or read was answered here */
    bool phantom; /* it stands for a hole */

    bool input; /* of a first piece; of a directory, that it has had inputs */
    uint64_t epoch;
    uint64_t checked_ns; /* when `input` was last known to be right */
};

/* A copy. An inode that has not been seen is taken for a first piece. */
struct node node_of(inode_t *inode);
struct node node_of_file(inode_table_t *table, struct sw_gfid file);
bool node_is_fresh(const struct node *node);

/* Whether the name is that of a later piece, and whose. */
bool node_parse_piece(const loc_t *loc, struct sw_gfid *file, uint64_t *piece);

/* One of its names, if Gluster remembers any. */
void node_place(inode_t *inode, struct sw_dentry *place);

/* After a lookup or a create. */
void node_note(const loc_t *loc, inode_t *inode, const struct iatt *stat, dict_t *xattrs,
               bool lost);
void node_note_found(const struct sw_found *found);
void node_set_input(inode_t *inode, bool input, uint64_t checked_ns);
void node_set_lost(inode_t *inode, bool lost, bool phantom);

/* Both hold a reference to the holder, if there is one. */
struct window node_window(inode_t *inode);
void node_set_window(inode_t *inode, const struct window *window);

int node_forget(xlator_t *this, inode_t *inode);

/* These may block. Whether the piece is on a brick, and finished; Gluster then knows where. */
bool node_is_home(const struct task *task, inode_t *inode);

/* Whether the file is an input, or cannot be reached and lies among inputs. */
bool node_may_be_input(const struct task *task, struct sw_gfid file);
bool node_has_inputs(const struct task *task, inode_t *directory);

#endif
