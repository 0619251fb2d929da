/* The in-memory state of a regular file: one for each gfid, loaded on demand and refcounted. */
#ifndef SW_XLATORS_OFFLOAD_FILE_H
#define SW_XLATORS_OFFLOAD_FILE_H

#include "lib/common/gfid.h"
#include "lib/common/io.h"
#include "xlators/common/thread_pool.h"

struct sw_file {
    struct sw_files *table;
    struct sw_gfid gfid;
    struct list_head bucket; /* this and `references` are guarded by the table's mutex */
    unsigned references;
    _Atomic bool is_loaded; /* nobody else is given it before that */

    pthread_mutex_t lock;   /* "the file's mutex": guards the rest, and the translator's part */
    struct list_head calls; /* its held calls, for statedump */

    /* The file lock: see file_lock.h. */
    struct list_head queue;
    unsigned shared;
    bool exclusive;
    /* A holder of sw_file_lock that leaves the file's bytes as they are may name its work. */
    const char *_Atomic locked_for;
};

struct sw_files *sw_files_create(xlator_t *this);
void sw_files_destroy(struct sw_files *table);

/* These return a reference to the translator's structure, or NULL. `find` loads nothing. */
void *sw_file_get(struct sw_files *table, struct sw_gfid gfid);
void *sw_file_find(struct sw_files *table, struct sw_gfid gfid);
void *sw_file_ref(void *file);
void sw_file_put(void *file);

/* The inode keeps the reference. The gfid is separate because a new inode has none yet. */
void *sw_file_of(struct sw_files *table, inode_t *inode, const unsigned char *gfid);
int sw_file_forget(xlator_t *this, inode_t *inode);

/* Adds the statedump section xlator.user.TRANSLATOR.held_calls, with a line for each call. */
void sw_files_dump(struct sw_files *table, const char *translator);

#endif
