/*
 * Applies single steps to the visible PFS tree, so that it agrees with a brick as that was at some
 * time. docs/design/replay.md describes the whole replayer, and the order of its locks.
 *
 * A directory is found by its gfid, through a map on the PFS, whatever the volume calls it by now.
 * A file is replaced or removed only while it matches the fingerprint that a brick gave it.
 * Users can change both trees, so paths are opened one name at a time and no link is followed.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_TREE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_TREE_H

#include "lib/buffer/journal.h"
#include "lib/buffer/pfs/attributes.h"
#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/common/io.h"

#include <glib.h>

/* Returned under the shared lock by whatever has to change directories. */
#define TREE_NEEDS_EXCLUSIVE (-EDEADLK)

/* The result of a step that has left its object for a later step or point. */
#define TREE_DEFERRED 1

/* Open for one pass of the replayer. */
struct tree {
    const char *brick;
    const struct sw_pfs *pfs;
    int control_fd;
    int hidden_fd;
    int lock_fd;
    bool exclusive;
    GHashTable *unsynced; /* inode number -> descriptor to sync */
    int sync_error;

    /* Only steps need these. */
    struct brick *owner;
    struct backlog *backlog;
    uint64_t time_ns; /* the brick is taken as it was then */
};

/* The actions on files come first, up to ACTION_HIDE. */
enum action {
    ACTION_SHOW,
    ACTION_SHOW_IF_VACANT,
    ACTION_HIDE,
    ACTION_MAKE_DIRECTORY,
    ACTION_MOVE_DIRECTORY,
    ACTION_REMOVE_DIRECTORY,
    ACTION_RELEASE_DIRECTORY, /* it stays on the PFS, as a foreign directory */
    ACTION_REFRESH_DIRECTORY, /* its attributes */
};

struct step {
    enum action action;
    struct sw_gfid gfid;
    uint64_t copy_id;
    struct sw_dentry dentry; /* of a file; or the one that a removed directory had on the PFS */
    bool is_required;        /* if it fails, the point is abandoned */
};

/* tree.c. Opening leaves the members that only steps need as they are. */
int tree_open(struct tree *tree, const char *brick, const struct sw_pfs *pfs, int control_fd);
int tree_apply(struct tree *tree, const struct step *step, uint64_t time_ns);
void tree_close(struct tree *tree);

/* Returns a descriptor that holds sw_shared_copy_lock, on a replicated volume. */
int tree_lock_shared_copy(const struct tree *tree, struct sw_gfid gfid);

/* tree_sync will fsync the file. A negative descriptor is an error, which is returned. */
int tree_sync_later(struct tree *tree, int fd);
int tree_sync(struct tree *tree);

/* brick_view.c: the brick as it is now. -ENOENT if it is gone, -EAGAIN during a rename. */
int brick_view_dentry(const struct tree *tree, struct sw_gfid directory, struct sw_dentry *dentry);
int brick_view_open_directory(const struct tree *tree, struct sw_gfid directory);
int brick_view_has_name(const struct tree *tree, struct sw_gfid file,
                        const struct sw_dentry *dentry);
int brick_view_sync(const struct tree *tree); /* makes all earlier changes to the brick durable */

/* directory_map.c: where each directory is on the PFS. Lookups fail with -ENOENT if it is not. */
int directory_map_open(const struct tree *tree, struct sw_gfid directory);
int directory_map_record(struct tree *tree, struct sw_gfid directory,
                         const struct sw_dentry *dentry, int fd);
int directory_map_alias(struct tree *tree, struct sw_gfid removed, struct sw_gfid successor);
int directory_map_recover(struct tree *tree);

/*
 * With the directory's `inode`, exchanges it with the one at `to`, which has the same parent. That
 * fails with -EINVAL on a PFS that cannot exchange names.
 */
int directory_map_rename(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *from,
                         const struct sw_dentry *to, const ino_t *inode);

/* occupant.c: what has a name on the PFS. */
enum occupant_kind {
    OCCUPANT_NONE,
    OCCUPANT_COPY,      /* a brick's file or link, as that brick left it */
    OCCUPANT_DIRECTORY, /* one that the map knows */
    OCCUPANT_FOREIGN,   /* someone else has made or changed it */
};

struct occupant {
    enum occupant_kind kind;
    struct sw_gfid gfid; /* of a copy or a directory */
    struct stat status;
    struct sw_dentry dentry;
};

int occupant_identify(const struct tree *tree, int parent_fd, const struct sw_dentry *dentry,
                      struct occupant *occupant);

/* The same, if the directory is not open yet. A name has no occupant if the PFS lacks that. */
int occupant_find(const struct tree *tree, const struct sw_dentry *dentry,
                  struct occupant *occupant);

/* Whether a foreign file has a copy's owner and bytes, so that replacing it loses nothing. */
bool occupant_equals(const struct tree *tree, int parent_fd, const char *name,
                     const struct occupant *occupant, const char *copy);

/* For a file or a link. Both fail with -EAGAIN, and change nothing, if the occupant has changed. */
int occupant_replace(struct tree *tree, int parent_fd, const char *name,
                     const struct occupant *occupant, const char *copy);
int occupant_remove(struct tree *tree, int parent_fd, const char *name,
                    const struct occupant *occupant);

/* Deals with what a crash in those two has left, while its fingerprint is still there. */
void occupant_recover(const struct tree *tree);

/* directories.c: these need the exclusive lock. */
int directory_open(struct tree *tree, struct sw_gfid directory); /* makes it if need be */
int directory_vacate(struct tree *tree, int parent_fd, const struct sw_dentry *dentry);
int directory_apply(struct tree *tree, const struct step *step);

/* copies.c: hidden copies. -ENOENT if there is none that could be shown. */
int copy_stat(const struct tree *tree, struct sw_gfid gfid, uint64_t copy_id, struct stat *status);
int copy_refresh(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id);

/* Replaces a symbolic link's hidden copy by one that can have a name in that directory. */
int copy_remake_link(struct tree *tree, struct sw_gfid gfid, int directory_fd);

/* Makes its fingerprint cover the names that it has on the PFS, and `shown` unless that is NULL. */
int copy_refresh_names(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id,
                       const struct sw_dentry *shown);

/* Visits the names that the file has on the brick, and those in its waiting changes. */
int copy_each_dentry(const struct tree *tree, struct sw_gfid gfid, sw_dentry_visitor *visit,
                     void *context);

/* Returns the size of the view's copy. That of a symbolic link is created here, and has size 0. */
struct file_view;
int64_t copy_prepare(struct tree *tree, struct sw_gfid gfid, const struct file_view *view);

/* names.c */
int name_apply(struct tree *tree, const struct step *step);

/* Shows a symbolic link again under the names that it has, as a new one if its owner has changed.
 */
int name_replace_link(struct tree *tree, struct sw_gfid gfid);
bool name_is_pointer(const struct sw_dentry *dentry, uint64_t size);

/* Whether another brick has put its own file where this step put ours. */
bool name_was_taken(const struct tree *tree, const struct step *step);

/* Whether the name shows a copy of the file, or that cannot be told. */
bool name_may_show(const struct tree *tree, const struct sw_dentry *dentry, struct sw_gfid gfid);

/* Whether the PFS shows this drained file, link or directory under all its names; or an error. */
int name_is_shown(const struct tree *tree, const struct sw_file_info *file);

#endif
