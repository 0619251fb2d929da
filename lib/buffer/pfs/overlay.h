/*
 * An overlay is a hidden copy that takes the changes to a visible copy, its base.
 *
 * Within the inherited span, a block that has not been changed is read from the base. A block map
 * beside the overlay tells which those are. Filling copies them over, after which the overlay is an
 * ordinary copy. With an empty span, these functions behave like those of copy.h.
 *
 * Reading and syncing may run concurrently; the other functions need the overlay to themselves.
 */
#ifndef SW_BUFFER_PFS_OVERLAY_H
#define SW_BUFFER_PFS_OVERLAY_H

#include "lib/buffer/pfs/copy.h"

#include <pthread.h>

#define SW_OVERLAY_MAX_UNSYNCED 512

struct sw_overlay {
    struct sw_copy copy;
    struct sw_copy base;
    struct sw_span inherited; /* as in the record; the caller keeps the two equal */
    int map_fd;

    pthread_mutex_t sync_lock;                        /* keeps concurrent syncs apart */
    struct sw_span unsynced[SW_OVERLAY_MAX_UNSYNCED]; /* first changed since the last sync */
    unsigned unsynced_count;
};

/* Durably gives the record's new spill copy a block map. `doubted` is the base's. */
int sw_overlay_create_map(const struct sw_pfs *pfs, struct sw_gfid gfid,
                          const struct sw_record *record, struct sw_span unverified);
void sw_overlay_remove_map(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id);

/* Takes over `copy`, which is the record's backing copy, and repairs what a crash left of it. */
int sw_overlay_open(struct sw_overlay *overlay, struct sw_copy copy, const struct sw_pfs *pfs,
                    struct sw_gfid gfid, const struct sw_record *record);
void sw_overlay_close(struct sw_overlay *overlay);

/* Like the functions of copy.h. With no buffer, a write makes a hole. */
int sw_overlay_read(const struct sw_overlay *overlay, void *buffer, size_t length, uint64_t offset);
int sw_overlay_write(struct sw_overlay *overlay, const void *buffer, uint64_t length,
                     uint64_t offset);
int sw_overlay_sync(struct sw_overlay *overlay);

/*
 * The first data, or hole, in [offset, limit); else limit. A caller takes a hole for zeros without
 * reading it, so a search for data checks the holes that it passes against their checksums.
 */
int64_t sw_overlay_seek(const struct sw_overlay *overlay, uint64_t offset, uint64_t limit,
                        bool for_data);

/* Copies the unchanged blocks that overlap the span, from the base or from a replica of it. */
int sw_overlay_fill(struct sw_overlay *overlay, const struct sw_copy *source, struct sw_span span);

/* A span for the next fill, of at most that length. There is nothing to fill before it. */
int sw_overlay_next_fill(const struct sw_overlay *overlay, uint64_t length, struct sw_span *span);

#endif
