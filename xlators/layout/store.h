/* The brick's replicas. Whatever removes one has synced its directory by the time it returns. */
#ifndef SW_XLATORS_LAYOUT_STORE_H
#define SW_XLATORS_LAYOUT_STORE_H

#include "xlators/layout/layout.h"

struct replica {
    struct list_head link;
    struct sw_gfid gfid;
    uint64_t id;
    struct sw_replica stored;
    struct sw_indexed *indexed;
    uint64_t key;
    uint64_t footprint_bytes;
    uint64_t entries;
    uint64_t generation; /* of its file, while it is a draft */

    _Atomic unsigned references;
    _Atomic int fd; /* -1 until it is read */
    _Atomic uint64_t window;
    _Atomic uint64_t used_ns;
    _Atomic uint64_t served_bytes;
    _Atomic uint64_t served_ns;
    _Atomic bool failed;
};

/* Takes up what the directory has of this epoch, and removes the rest. */
int store_open(struct layout *layout);
void store_close(struct layout *layout);

/* These return a reference, or NULL. */
struct replica *store_find(struct layout *layout, struct sw_gfid gfid, uint64_t offset,
                           uint64_t length, uint64_t *position);
struct replica *store_find_parts(struct layout *layout, struct sw_gfid gfid,
                                 const struct sw_pattern *pattern);
void store_put(struct replica *replica);

int store_read(struct layout *layout, struct replica *replica, void *buffer, size_t length,
               uint64_t position);
void store_note_use(struct layout *layout, struct replica *replica, uint64_t bytes,
                    uint64_t took_ns);

/* Brackets anything that changes a file's bytes. If it cannot begin, the change must not be made.
 */
int store_begin_change(struct layout *layout, struct sw_gfid gfid, void **change);
void store_end_change(void *change);

/* So many bytes are about to be written: if the brick is short of room, replicas give way. */
void store_yield(struct layout *layout, uint64_t bytes);

/* One replica, or with 0 all of the file's. */
int store_drop(struct layout *layout, struct sw_gfid gfid, uint64_t id);

/*
 * Takes on a draft within the budget (-EDQUOT), and returns once no earlier change to its file is
 * under way. It must be ended, which keeps it if that is asked and the file is unchanged.
 */
int store_begin_draft(struct layout *layout, struct sw_gfid gfid, uint64_t id,
                      struct replica **draft);
bool store_is_current(struct layout *layout, const struct replica *draft);
int store_end_draft(struct layout *layout, struct replica *draft, bool keep);

/* Those of one file, or of all if the gfid is zero. The caller frees them. */
struct sw_replica_state *store_list(struct layout *layout, struct sw_gfid gfid, size_t *count);
void store_report(struct layout *layout, struct sw_layout_news *news);

#endif
