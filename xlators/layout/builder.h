/*
 * Filling a replica. The bytes come through the translators below, so it does not matter whether
 * they are on the brick, on the PFS or in shards. These block.
 */
#ifndef SW_XLATORS_LAYOUT_BUILDER_H
#define SW_XLATORS_LAYOUT_BUILDER_H

#include "xlators/layout/layout.h"

/* All zeros while there is none. */
struct draft {
    struct layout *layout;
    struct replica *replica;
    fd_t *source;
    int fd;
    size_t pattern; /* the next to copy, */
    uint64_t block;
    uint64_t position; /* and where it goes */
};

int draft_begin(struct draft *draft, struct layout *layout, struct sw_gfid gfid, uint64_t id);
int draft_copy(struct draft *draft, uint64_t until);

/* Either way it is over. */
int draft_end(struct draft *draft, bool keep);

#endif
