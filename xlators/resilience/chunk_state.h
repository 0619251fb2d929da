/* A chunk's state on this replica. res_chunk_apply is the only function that changes it. */
#ifndef SW_XLATORS_RESILIENCE_CHUNK_STATE_H
#define SW_XLATORS_RESILIENCE_CHUNK_STATE_H

#include "xlators/resilience/map.h"

enum res_chunk_state {
    RES_PLAIN,      /* all its bytes are on the replica */
    RES_CODED,      /* they are in a parity group */
    RES_MIXED,      /* they are in a parity group, except for pages that were written since */
    RES_DAMAGED,    /* its slot fails its checksum, or is missing */
    RES_UNREADABLE, /* the map's header is damaged, a version is unknown, or the disk fails */
    RES_STATE_COUNT
};

/* COMMIT needs the file's save_lock. All but the two writes need the exclusive file lock. */
enum res_chunk_event {
    RES_COMMIT,      /* `group` is durable, and has the chunk's bytes */
    RES_FREE_BLOCKS, /* the caller is about to punch out the coded pages */
    RES_WRITE_PAGES, /* pages [first, end) have been written to the replica */
    RES_WRITE_CHUNK, /* likewise, and they are all of the chunk's pages */
    RES_REMOVE_MAP,  /* no chunk of the file needs its parity group any more */
    RES_EVENT_COUNT
};

struct res_transition {
    enum res_chunk_event event;
    unsigned first;
    unsigned end;
    const struct sw_parity_group *group;
    fd_t *fd; /* for FREE_BLOCKS, which may have to sync the file */
};

/* An illegal transition is logged, changes nothing, and fails with the slot's error. */
int res_chunk_apply(struct res_file *file, uint64_t chunk, struct res_transition transition);

/* The error that res_chunk_note_write would give for [offset, end), or 0. */
int res_chunk_check_write(struct res_file *file, uint64_t offset, uint64_t end);

/* The pages that lie wholly in [offset, end) are on the replica now. Does not block. */
int res_chunk_note_write(struct res_file *file, uint64_t offset, uint64_t end);

/* With the exclusive file lock: durably records that nothing from `size` on is coded. */
int res_chunk_trim(struct res_file *file, fd_t *fd, uint64_t size);

#endif
