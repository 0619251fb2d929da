/*
 * Making the visible PFS tree agree with a brick.
 *
 * Bricks replay their journals independently, so nothing here may depend on the order among them.
 * Two rules see to that. A directory is found by its gfid, through a map on the PFS that says
 * where it is there now, whatever the volume calls it by then. And a brick removes a name only
 * while it is a link to one of that brick's own copies.
 *
 * Users can change both trees, so paths are opened one name at a time and no link is followed.
 */
#ifndef SW_TREE_H
#define SW_TREE_H

#include "lib/base/io.h"
#include "lib/format/control.h"
#include "lib/format/journal.h"
#include "lib/pfs/attributes.h"
#include "lib/pfs/layout.h"

#include <glib.h>

#define TREE_MAX_DEPTH 2048

/* Returned under the shared lock by whatever has to change directories. */
#define TREE_NEEDS_EXCLUSIVE (-EDEADLK)

/* The entry is for a pointer, such as `latest`, whose data is not on the PFS yet. */
#define TREE_MUST_WAIT (-EINPROGRESS)

/* Open for one batch of entries. */
struct tree {
    const char *brick;
    const struct sw_pfs *pfs;
    int control_fd;
    int home_fd;
    int root_fd;
    int lock_fd;
    bool exclusive;
    GHashTable *touched; /* inode number -> descriptor to sync */
    int sync_error;

    /* Asked before a pointer is shown, unless it is NULL. */
    bool (*must_wait)(void *context, struct sw_gfid pointer, const struct stat *status);
    void *context;
};

/* tree.c */
int tree_open(struct tree *tree, const char *brick, const struct sw_pfs *pfs, int control_fd);
int tree_apply(struct tree *tree, const struct sw_entry *entry);
void tree_touch(struct tree *tree, int fd);
int tree_sync(struct tree *tree); /* makes all that was applied durable */
void tree_close(struct tree *tree);

/* source.c: the brick's side. -ENOENT means gone; -EAGAIN, that a rename got in the way. */
int source_place(const struct tree *tree, struct sw_gfid directory, struct sw_place *place);
int source_open_directory(const struct tree *tree, struct sw_gfid directory);
int source_holds(const struct tree *tree, struct sw_gfid file, const struct sw_place *place);

/* map.c: where each directory is on the PFS. Those that open return -ENOENT if it is not. */
int map_open(const struct tree *tree, struct sw_gfid directory);
int map_open_own(const struct tree *tree, struct sw_gfid directory, struct sw_place *place);
int map_owner(const struct tree *tree, ino_t inode, struct sw_gfid *directory);
int map_record(struct tree *tree, struct sw_gfid directory, const struct sw_place *place, int fd);
int map_alias(struct tree *tree, struct sw_gfid dead, struct sw_gfid heir);
int map_forget(struct tree *tree, struct sw_gfid directory, ino_t inode);
int map_move(struct tree *tree, struct sw_gfid directory, const struct sw_place *from,
             const struct sw_place *to);
int map_recover(struct tree *tree);

/* directories.c: these need the exclusive lock. */
int directory_place(struct tree *tree, struct sw_gfid directory); /* returns it, open */
int directory_vacate(struct tree *tree, int parent_fd, const struct sw_place *place);
int directory_follow(struct tree *tree, const struct sw_entry *entry);

/* names.c */
int name_follow(struct tree *tree, const struct sw_entry *entry);

/* Whether the PFS has one like this drained file, link or directory under each of its names; or an
 * error. */
int name_is_shown(const struct tree *tree, const struct sw_file_info *file);

#endif
