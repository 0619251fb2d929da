/* What the translator knows of a regular file. There is one of these per gfid. */
#ifndef TIER_FILE_H
#define TIER_FILE_H

#include "xlators/tier/tier.h"

struct tier_file {
    struct tier *tier;
    struct sw_gfid gfid;
    struct list_head bucket; /* under the table lock, with references */
    unsigned references;

    pthread_mutex_t lock;    /* guards the rest */
    struct sw_record record; /* changes only while the gate is held exclusively */
    int error;               /* the record is unreadable, so no byte can be trusted */
    uint64_t generation;     /* grows whenever the bytes may change or move */

    unsigned opens;
    unsigned writers;
    bool written_since_close;
    uint64_t opened_ns;    /* Unix time: by the first of its writers */
    uint64_t began_ns;     /* the same, as of the last write */
    _Atomic bool diverted; /* its next write is to spill, room or no room */
    bool unlinked;
    int pinned_fd; /* the brick's file, kept reachable while it is unlinked but open */

    bool claimed;        /* by one of the daemon's workers */
    uint64_t claimed_id; /* copies that exist but are not in the record yet */
    uint64_t spilling_id;
    int sync_error;     /* from closing the backing copy; the next fsync reports it */
    uint64_t announced; /* belongs to changes.c */

    struct list_head queue; /* these three belong to gate.c */
    unsigned shared;
    bool exclusive;

    struct tier_backing *backing; /* belongs to backing.c */
};

struct tier_table *tier_table_create(void);
void tier_table_destroy(struct tier_table *table);

/* These return a reference, or NULL. `find` does not load a file that is not in memory. */
struct tier_file *tier_file_get(struct tier *tier, struct sw_gfid gfid);
struct tier_file *tier_file_find(struct tier *tier, struct sw_gfid gfid);
struct tier_file *tier_file_ref(struct tier_file *file);
void tier_file_put(struct tier_file *file);

/* The inode keeps the reference. The gfid is separate because a new inode has none yet. */
struct tier_file *tier_file_of(struct tier *tier, inode_t *inode, const unsigned char *gfid);
int tier_forget(xlator_t *this, inode_t *inode);

/* Forgets an earlier file of the same gfid: rebalance and self-heal bring gfids back. */
void tier_file_created(struct tier_file *file);

struct sw_record tier_file_record(struct tier_file *file);

/* The record of any gfid, from memory if it is there. */
int tier_record_of(struct tier *tier, struct sw_gfid gfid, struct sw_record *record);

/* A descriptor for the brick's file, which the caller closes. */
int tier_file_open(struct tier_file *file);

/* Keeps tier_file_open working after the last name has gone. */
void tier_file_pin(struct tier_file *file);

void tier_file_opened(struct tier_file *file, fd_t *fd, int flags, uid_t uid);
int tier_release(xlator_t *this, fd_t *fd);

void tier_describe(struct tier *tier, struct sw_gfid gfid, struct sw_file_info *info);

#endif
