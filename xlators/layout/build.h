/*
 * Filling a replica. The bytes come through the translators below, so it does not matter whether
 * they are on the brick, on the PFS or in shards. These functions block.
 */
#ifndef SW_XLATORS_LAYOUT_BUILD_H
#define SW_XLATORS_LAYOUT_BUILD_H

#include "xlators/layout/layout.h"

/* All zeros while no build is under way. */
struct build {
    struct layout *layout;
    struct replica *replica;
    fd_t *source;
    int fd;
    size_t pattern; /* with `block`, what is copied next */
    uint64_t block;
    uint64_t position; /* where that goes in the replica's data */
};

/* The builder has written the header and patterns to the unfinished replica of that id. */
int build_begin(struct build *build, struct layout *layout, struct sw_gfid gfid, uint64_t id);

/* Copies whole blocks until the replica has that many bytes. -ECANCELED if the file has changed. */
int build_copy(struct build *build, uint64_t until);

/* Ends the build, also if it fails. */
int build_end(struct build *build, bool keep);

#endif
