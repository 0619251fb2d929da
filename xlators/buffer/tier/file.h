/* The translator's state in memory for a regular file. There is one for each gfid. */
#ifndef SW_XLATORS_BUFFER_TIER_FILE_H
#define SW_XLATORS_BUFFER_TIER_FILE_H

#include "xlators/buffer/tier/lease/stale_size.h"
#include "xlators/buffer/tier/revision.h"
#include "xlators/buffer/tier/stripe/layout.h"
#include "xlators/offload/offload_ops.h"

struct tier_file {
    struct sw_file base; /* its mutex guards the rest */
    struct tier *tier;

    struct sw_record record; /* changed by state.c */
    int error;               /* the record is unreadable, so no byte can be trusted */
    uint64_t generation;     /* grows whenever the bytes may change or move */

    _Atomic unsigned opens; /* also counts opens and removals that are under way */
    _Atomic unsigned writers;
    bool written_since_close;
    bool has_written; /* any data, since the first of the present writers opened it */
    struct tier_revision revision;
    struct tier_striping striping;
    uint64_t opened_ns;    /* Unix time at which the first of the present writers opened it */
    uint64_t began_ns;     /* opened_ns, as it was at the last write */
    _Atomic bool diverted; /* its next write is to spill, even if the SSD has space */
    bool unlinked;
    bool is_dropped; /* the importer is taking it out of the volume, or has, so it may not change */
    bool copy_failed;              /* the copy was found damaged or edited when it was last used */
    _Atomic bool had_coded_chunks; /* resilience has punched it since it was last empty */
    _Atomic bool stays_loaded;     /* see tier_file_keep_loaded */
    int pinned_fd; /* keeps the brick's file reachable while it is unlinked but open */

    bool claimed;            /* by a mover */
    uint64_t claimed_id;     /* the copy that the mover may create, which no record names yet */
    uint64_t claimed_serial; /* revision.serial, when it was claimed */
    uint64_t reserved_id;    /* see tier_file_reserve_copy */
    int sync_error;          /* from syncing the backing copy; the next fsync reports it */
    uint64_t announced;      /* belongs to changes.c */

    struct list_head leases; /* these belong to the files in lease/ */
    _Atomic unsigned writing_leases;
    _Atomic bool written_since_barrier;
    struct tier_stale_size stale_size;
    bool was_read_on_pfs;
    pthread_mutex_t gather_lock;
    struct tier_lease *_Atomic gatherer; /* guarded by gather_lock */

    struct tier_backing *backing;      /* belongs to backing.c */
    struct tier_cached_blocks *cached; /* belongs to read_cache.c */

    /* Keeps a client's change of attributes apart from cache.c's saving and restoring of them. */
    pthread_mutex_t attributes_lock;

    /* Keeps a revision from being completed or changed while it is cloned. */
    pthread_mutex_t revision_lock;
};

void tier_file_load(xlator_t *this, struct sw_file *base);
void tier_file_unload(struct sw_file *base);

/* Forgets any earlier file of the same gfid: rebalance and self-heal bring gfids back. */
void tier_file_created(struct tier_file *file, bool is_empty);

/* Why the file's record is not known, or 0. It looks again for a handle that was missing. */
int tier_file_error(struct tier_file *file);

/* Keeps the file in memory until the brick stops, for a fact that could not be stored. */
void tier_file_keep_loaded(struct tier_file *file);

/* Keeps a copy that no record names yet from being collected, until the next call with 0. */
void tier_file_reserve_copy(struct tier_file *file, uint64_t copy_id);

struct sw_record tier_file_record(struct tier_file *file);

/* The record of any gfid, from memory if it is there. */
int tier_file_record_of(struct tier *tier, struct sw_gfid gfid, struct sw_record *record);

/* A descriptor for the brick's file, which the caller closes. */
int tier_file_open(struct tier_file *file);

/* The size, or a negative errno. */
int64_t tier_file_size(struct tier_file *file);

/* Brackets the removal of a name. tier_file_open then works for as long as the file is open. */
void tier_file_pin(struct tier_file *file);
void tier_file_unpin(struct tier_file *file);

/* An open counts from before storage/posix sees it, so that a removal meanwhile finds it. */
int tier_file_begin_open(struct tier_file *file, int flags);
void tier_file_end_open(struct tier_file *file);
void tier_file_opened(struct tier_file *file, fd_t *fd, int flags, uid_t uid);
int tier_file_release(xlator_t *this, fd_t *fd);

/* Adds the blocks and links that are on the PFS to those that storage/posix has reported. */
void tier_file_count_blocks(const struct sw_record *record, struct iatt *status);

/* How many of the bytes that the brick's file lacks are in the resilience translator's shards. */
uint64_t tier_file_coded_bytes(const struct tier *tier, struct sw_gfid gfid,
                               const struct stat *status);

/* What spillwayd is told about any gfid. */
void tier_file_describe(struct tier *tier, struct sw_gfid gfid, struct sw_file_info *info);

#endif
