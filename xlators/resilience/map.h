/*
 * A file's chunk map in memory: its header, and the slots that have changed since they were saved.
 * All other slots are read from disk when needed. Functions that start with __ need the file's
 * mutex.
 */
#ifndef SW_XLATORS_RESILIENCE_MAP_H
#define SW_XLATORS_RESILIENCE_MAP_H

#include "xlators/resilience/resilience.h"

/* Detects writes to a chunk while its bytes are hashed or fetched without the file lock. */
struct res_watch {
    struct list_head link;
    uint64_t chunk;
    bool written;
};

/* A parity group that was replaced in memory before any saved slot named it. */
struct res_orphan {
    struct res_orphan *next;
    uint64_t chunk;
    struct sw_parity_group group;
};

struct res_file {
    struct sw_file base; /* its mutex guards the rest */
    struct resilience *res;
    pthread_mutex_t save_lock; /* held to change the map on disk, and to commit a group */

    struct sw_map_header header;
    int error;     /* the header is unreadable, so no byte can be trusted */
    bool trimmed;  /* no page past the end is coded; a crash in a truncate can leave some */
    bool unlinked; /* the map is removed when the last reference ends */

    struct sw_slot **unsaved; /* by chunk */
    uint64_t unsaved_capacity;
    uint64_t unsaved_count;
    struct res_orphan *orphans; /* to be dropped after the next save */
    uint64_t changed_ns;
    bool save_scheduled;           /* cleanup.c will save the unsaved slots */
    struct list_head cleanup_link; /* while it is; belongs to cleanup.c */

    struct list_head watches;
};

/* A slot in memory has a version only once its group is named on disk. */
static inline bool
res_slot_has_unsaved_group(const struct sw_slot *slot)
{
    return slot->version == 0 && slot->group.id != 0;
}

static inline void
res_file_event(const struct res_file *file, enum sw_event_kind kind, uint64_t chunk)
{
    res_events_add(&file->res->events, kind, file->base.gfid, chunk);
}

/* For sw_offload_ops. */
void res_file_load(xlator_t *this, struct sw_file *base);
void res_file_unload(struct sw_file *base);
void res_add_blocks(xlator_t *this, struct iatt *status);
bool res_is_whole(xlator_t *this, struct sw_gfid gfid);

/* Forgets a removed file of the same gfid, which rebalance and self-heal can create again. */
void res_file_created(struct resilience *res, struct sw_gfid gfid);

/* sw_file_lock, with the purpose that a statedump gives for calls that wait behind it. */
int res_file_lock(struct res_file *file, const char *purpose);

/* A descriptor for the layers below, which the caller unrefs; or NULL. The inode may be NULL. */
fd_t *res_file_open(struct res_file *file, inode_t *inode);

/* How many chunks, from the first, may be coded. */
uint64_t res_map_extent(struct res_file *file);
bool res_map_is_saved(struct res_file *file);

int res_map_slot(struct res_file *file, uint64_t chunk, struct sw_slot *slot);
int __res_map_slot(struct res_file *file, uint64_t chunk, struct sw_slot *slot);

/* Whether any page that overlaps [offset, end) is coded, or has a slot that is unreadable. */
bool __res_map_has_coded(struct res_file *file, uint64_t offset, uint64_t end);

/* For res_chunk_apply, which alone may call it. The map must have a slot for the chunk. */
int __res_map_set(struct res_file *file, uint64_t chunk, const struct sw_slot *slot);

/* The slot is durable with this value. */
void res_map_note_saved(struct res_file *file, uint64_t chunk, const struct sw_slot *saved);
void __res_map_clear(struct res_file *file);

/* Takes all the groups that no saved slot names, for a map that is about to be removed. */
struct res_orphan *res_map_take_orphans(struct res_file *file);
void res_orphans_free(struct res_file *file, struct res_orphan *orphans, bool drop);

void res_watch_begin(struct res_file *file, struct res_watch *watch, uint64_t chunk);
void res_watch_end(struct res_file *file, struct res_watch *watch);
void res_watch_note_write(struct res_file *file, uint64_t offset, uint64_t end);

#endif
