/* A file's map: the slots on disk, under those that have changed since they were saved. */
#ifndef SW_XLATORS_RESILIENCE_MAP_H
#define SW_XLATORS_RESILIENCE_MAP_H

#include "xlators/resilience/resilience.h"

/* Notices writes to a chunk. */
struct res_watch {
    struct list_head link;
    uint64_t chunk;
    bool disturbed;
};

/* A stripe that was replaced in memory, perhaps before its slot ever reached the disk. */
struct res_orphan {
    struct res_orphan *next;
    uint64_t chunk;
    struct sw_stripe stripe;
};

struct res_file {
    struct sw_file base; /* its lock guards the rest */
    struct resilience *res;
    pthread_mutex_t saving; /* held to change the mark or the map on disk, and to add a stripe */

    struct sw_mark mark;
    int error;     /* the mark is unreadable, so no byte can be trusted */
    bool trimmed;  /* no page past the end is coded; a crash in a truncate can leave some */
    bool unlinked; /* the map goes with the last reference */

    struct sw_slot **unsaved; /* by chunk */
    uint64_t unsaved_room;
    uint64_t unsaved_count;
    struct res_orphan *orphans; /* to be dropped after the next save */
    uint64_t changed_ns;
    bool reminded; /* the janitor knows of them */

    struct list_head watches;
};

/* For sw_offload_ops. */
void res_file_load(xlator_t *this, struct sw_file *base);
void res_file_unload(struct sw_file *base);
void res_add_blocks(xlator_t *this, struct iatt *status);
bool res_is_whole(xlator_t *this, struct sw_gfid gfid);

/* Forgets an earlier file of the same gfid: rebalance and self-heal bring gfids back. */
void res_file_created(struct resilience *res, struct sw_gfid gfid);

/* A descriptor for the layers below, which the caller unrefs; or NULL. The inode may be NULL. */
fd_t *res_file_open(struct res_file *file, inode_t *inode);

/* How many chunks, from the first, may be coded. */
uint64_t res_map_extent(struct res_file *file);
bool res_map_is_saved(struct res_file *file);

int res_map_slot(struct res_file *file, uint64_t chunk, struct sw_slot *slot);

/* With the file's lock: whether any page that overlaps [offset, end) is coded, or may be. */
bool __res_map_codes(struct res_file *file, uint64_t offset, uint64_t end);
int __res_map_set(struct res_file *file, uint64_t chunk, const struct sw_slot *slot);
void __res_map_forget(struct res_file *file, uint64_t chunk);
void __res_map_clear(struct res_file *file);

/* Takes all the stripes that no saved slot names, for a map that is about to be discarded. */
struct res_orphan *res_map_abandon(struct res_file *file);
void res_orphans_free(struct res_file *file, struct res_orphan *orphans, bool drop);

/* The error that res_map_localize would give for [offset, end), or 0. */
int res_map_check(struct res_file *file, uint64_t offset, uint64_t end);

/* The pages that lie wholly in [offset, end) are on the replica now. */
int res_map_localize(struct res_file *file, uint64_t offset, uint64_t end);

void res_watch_begin(struct res_file *file, struct res_watch *watch, uint64_t chunk);
void res_watch_end(struct res_file *file, struct res_watch *watch);
void res_disturb(struct res_file *file, uint64_t offset, uint64_t end);

#endif
