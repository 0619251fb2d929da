/* A keeper's state for a regular file. There is one of these per gfid, loaded on demand. */
#ifndef SW_XLATORS_OFFLOAD_FILE_H
#define SW_XLATORS_OFFLOAD_FILE_H

#include "lib/common/gfid.h"
#include "lib/common/io.h"
#include "xlators/common/thread_pool.h"

struct sw_file {
    struct sw_files *table;
    struct sw_gfid gfid;
    struct list_head bucket; /* under the table's lock, with references */
    unsigned references;

    pthread_mutex_t lock;   /* taken after the table's; guards the keeper's part too */
    struct list_head queue; /* these three belong to gate.c */
    unsigned shared;
    bool exclusive;
};

struct sw_files *sw_files_create(xlator_t *this);
void sw_files_destroy(struct sw_files *table);

/* These return a reference to the keeper's structure, or NULL. `find` loads nothing. */
void *sw_file_get(struct sw_files *table, struct sw_gfid gfid);
void *sw_file_find(struct sw_files *table, struct sw_gfid gfid);
void *sw_file_ref(void *file);
void sw_file_put(void *file);

/* The inode keeps the reference. The gfid is separate because a new inode has none yet. */
void *sw_file_of(struct sw_files *table, inode_t *inode, const unsigned char *gfid);
int sw_file_forget(xlator_t *this, inode_t *inode);

#endif
