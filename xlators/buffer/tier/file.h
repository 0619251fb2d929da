/* What the translator knows of a regular file. There is one of these per gfid. */
#ifndef SW_XLATORS_BUFFER_TIER_FILE_H
#define SW_XLATORS_BUFFER_TIER_FILE_H

#include "xlators/buffer/tier/revision.h"
#include "xlators/offload/offload_ops.h"

struct tier_file {
    struct sw_file base; /* its lock guards the rest */
    struct tier *tier;

    struct sw_record record; /* changes only while the gate is held exclusively */
    int error;               /* the record is unreadable, so no byte can be trusted */
    uint64_t generation;     /* grows whenever the bytes may change or move */

    unsigned opens; /* and removals that are under way */
    unsigned writers;
    bool written_since_close;
    bool has_written; /* any data, since the first of its writers opened it */
    struct tier_revision revision;
    uint64_t opened_ns;    /* Unix time: by the first of its writers */
    uint64_t began_ns;     /* the same, as of the last write */
    _Atomic bool diverted; /* its next write is to spill, room or no room */
    bool unlinked;
    bool copy_failed;          /* when it was last read or about to be changed */
    _Atomic bool was_vacated;  /* the resilience translator has taken blocks since it was empty */
    _Atomic bool stays_loaded; /* it has a reference for what could not be stored */
    int pinned_fd;             /* the brick's file, kept reachable while it is unlinked but open */

    bool claimed;            /* by one of the daemon's workers */
    uint64_t claimed_id;     /* copies that exist but are not in the record yet */
    uint64_t claimed_serial; /* its revision's, when it was claimed */
    uint64_t spilling_id;
    int sync_error;     /* from closing the backing copy; the next fsync reports it */
    uint64_t announced; /* belongs to changes.c */

    struct tier_backing *backing; /* belongs to backing.c */

    /* Keeps a client's change of attributes apart from state.c's saving and restoring of them. */
    pthread_mutex_t attributes_lock;

    /* Keeps a revision from being completed or changed while a snapshot of it is taken. */
    pthread_mutex_t snapshot_lock;
};

void tier_file_load(xlator_t *this, struct sw_file *base);
void tier_file_unload(struct sw_file *base);

/* Forgets an earlier file of the same gfid: rebalance and self-heal bring gfids back. */
void tier_file_created(struct tier_file *file, bool is_empty);

/* Why the file's record is not known, or 0. It looks again for a handle that was missing. */
int tier_file_error(struct tier_file *file);

/* Keeps the file in memory until the brick stops. */
void tier_file_keep_loaded(struct tier_file *file);

struct sw_record tier_file_record(struct tier_file *file);

/* It still names the old copy, which the PFS shows until there is a new one. */
struct sw_record tier_dirty_record(const struct sw_record *old);

/* The record of any gfid, from memory if it is there. */
int tier_record_of(struct tier *tier, struct sw_gfid gfid, struct sw_record *record);

/* A descriptor for the brick's file, which the caller closes. */
int tier_file_open(struct tier_file *file);

/* Brackets the removal of a name. tier_file_open then works for as long as the file is open. */
void tier_file_pin(struct tier_file *file);
void tier_file_unpin(struct tier_file *file);

/* An open counts from before storage/posix sees it, so that a removal meanwhile finds it. */
int tier_file_begin_open(struct tier_file *file, int flags);
void tier_file_end_open(struct tier_file *file);
void tier_file_opened(struct tier_file *file, fd_t *fd, int flags, uid_t uid);
int tier_release(xlator_t *this, fd_t *fd);

/* How much of what the brick's file lacks the resilience translator keeps in stripes. */
uint64_t tier_coded_bytes(const struct tier *tier, struct sw_gfid gfid, const struct stat *status);

void tier_describe(struct tier *tier, struct sw_gfid gfid, struct sw_file_info *info);

#endif
