/*
 * Making the visible PFS tree agree with a brick, as that was at some time.
 *
 *   replay.c        the thread, and the changes that wait for nothing
 *   backlog.c       the journal in memory, and the brick as it was at an earlier time
 *   point.c         a job's consistency points, on which all bricks agree through reports.c
 *   revisions.c     the data that a point waits for
 *   lost_bricks.c   the data that it will never get
 *   plan.c          the steps that take the PFS tree to a point
 *   publication.c   what `spillway drain` waits for
 *   garbage.c       copies that nothing uses
 *   conflicts.c     names that someone else's file has
 *   and the files of this header, which carry out one step
 *
 * A directory is found by its gfid, through a map on the PFS that says where it is there now,
 * whatever the volume calls it by then. A file is replaced or removed only while it has the
 * fingerprint that a brick gave it.
 *
 * Users can change both trees, so paths are opened one name at a time and no link is followed.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_TREE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_TREE_H

#include "lib/buffer/journal.h"
#include "lib/buffer/pfs/attributes.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/common/io.h"

#include <glib.h>

/* Returned under the shared lock by whatever has to change directories. */
#define TREE_NEEDS_EXCLUSIVE (-EDEADLK)

/* A step's result, if it has left its object for a later step to put in place. */
#define TREE_NOT_IN_PLACE 1

/* Open for one pass of the replayer. */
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

    /* Only steps need these. */
    struct brick *owner;
    struct backlog *backlog;
    uint64_t time_ns; /* the brick is taken as it was then */
};

/* Those on files come first. */
enum action {
    ACTION_SHOW,
    ACTION_SHOW_IF_VACANT,
    ACTION_HIDE,
    ACTION_MAKE_DIRECTORY,
    ACTION_MOVE_DIRECTORY,
    ACTION_REMOVE_DIRECTORY,
    ACTION_RELEASE_DIRECTORY, /* it stays on the PFS, as anyone's */
    ACTION_REFRESH_DIRECTORY, /* its attributes */
};

struct step {
    enum action action;
    struct sw_gfid gfid;
    uint64_t copy_id;
    struct sw_dentry place; /* of a file; or the one that a removed directory had on the PFS */
    bool is_needed;         /* what follows it must not be shown without it */
};

/* tree.c. Opening leaves the members that only steps need as they are. */
int tree_open(struct tree *tree, const char *brick, const struct sw_pfs *pfs, int control_fd);
int tree_apply(struct tree *tree, const struct step *step, uint64_t time_ns);
void tree_touch(struct tree *tree, int fd);
int tree_sync(struct tree *tree); /* makes all that was applied durable */
void tree_close(struct tree *tree);

/* source.c: the brick's side, now. -ENOENT means gone; -EAGAIN, that a rename got in the way. */
int source_place(const struct tree *tree, struct sw_gfid directory, struct sw_dentry *place);
int source_open_directory(const struct tree *tree, struct sw_gfid directory);
int source_holds(const struct tree *tree, struct sw_gfid file, const struct sw_dentry *place);
int source_sync(const struct tree *tree); /* makes all earlier changes to the brick durable */

/* map.c: where each directory is on the PFS. Those that open return -ENOENT if it is not. */
int map_open(const struct tree *tree, struct sw_gfid directory);
int map_open_own(const struct tree *tree, struct sw_gfid directory, struct sw_dentry *place);
int map_owner(const struct tree *tree, ino_t inode, struct sw_gfid *directory);
int map_record(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *place, int fd);
int map_alias(struct tree *tree, struct sw_gfid dead, struct sw_gfid heir);
int map_forget(struct tree *tree, struct sw_gfid directory, ino_t inode);
int map_move(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *from,
             const struct sw_dentry *to);
int map_exchange(struct tree *tree, struct sw_gfid directory, ino_t inode,
                 const struct sw_dentry *from, const struct sw_dentry *to);
int map_recover(struct tree *tree);

/* occupant.c: what has a name on the PFS. */
enum occupant_kind {
    OCCUPANT_NONE,
    OCCUPANT_COPY,      /* a brick's file or link, as that brick left it */
    OCCUPANT_DIRECTORY, /* one that the map knows */
    OCCUPANT_FOREIGN,   /* someone else has made or changed it */
};

struct occupant {
    enum occupant_kind kind;
    struct sw_gfid gfid; /* of the second and the third */
    struct stat status;
};

int occupant_identify(const struct tree *tree, int parent_fd, const char *name,
                      struct occupant *occupant);

/* Whether a foreign occupant has the owner and the bytes of a copy, so that nothing would be lost.
 */
bool occupant_equals(const struct tree *tree, int parent_fd, const char *name,
                     const struct occupant *occupant, const char *copy);

/* For a file or a link. Both fail with -EAGAIN, and change nothing, if it is no longer that one. */
int occupant_replace(struct tree *tree, int parent_fd, const char *name,
                     const struct occupant *occupant, const char *copy);
int occupant_remove(struct tree *tree, int parent_fd, const char *name,
                    const struct occupant *occupant);

/* directories.c: these need the exclusive lock. */
int directory_open(struct tree *tree, struct sw_gfid directory); /* makes it if need be */
int directory_vacate(struct tree *tree, int parent_fd, const struct sw_dentry *place);
int directory_apply(struct tree *tree, const struct step *step);

/* copies.c: a hidden copy, on its way to a name. -ENOENT if there is none that could be shown. */
int copy_make_link(struct tree *tree, struct sw_gfid gfid);
int copy_refresh(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id);

/* names.c */
int name_apply(struct tree *tree, const struct step *step);

/* Whether another brick has put its own file where this step put ours. */
bool name_was_taken(const struct tree *tree, const struct step *step);

/* Whether the PFS has one like this drained file, link or directory under each of its names; or an
 * error. */
int name_is_shown(const struct tree *tree, const struct sw_file_info *file);

#endif
