/* A temporary directory as the PFS. */
#ifndef SW_TESTS_UNIT_BUFFER_PFS_H
#define SW_TESTS_UNIT_BUFFER_PFS_H

#include "lib/buffer/pfs/copy.h"
#include "lib/buffer/pfs/membership.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>

struct test_pfs {
    char *root;
    struct sw_pfs pfs;
};

static inline void
test_pfs_create(struct test_pfs *pfs)
{
    pfs->root = g_dir_make_tmp("spillway-XXXXXX", NULL);
    pfs->pfs = (struct sw_pfs){pfs->root, sw_root_gfid, 1};
    assert_int_equal(sw_pfs_create(&pfs->pfs), 0);
    SW_AUTO_FD hidden_fd = sw_pfs_open(&pfs->pfs);
    assert_int_equal(sw_membership_set_complete(hidden_fd, true), 0);
}

static inline int
remove_one(const char *path, const struct stat *status, int type, struct FTW *position)
{
    return remove(path);
}

static inline void
test_pfs_remove(struct test_pfs *pfs)
{
    assert_int_equal(nftw(pfs->root, remove_one, 16, FTW_DEPTH | FTW_PHYS), 0);
    g_free(pfs->root);
}

/* Up to the limit, and often on or next to a block boundary. */
static inline uint64_t
near_block_boundary(GRand *random, uint64_t limit)
{
    uint64_t value = below(random, limit);

    if (g_rand_boolean(random))
        value = sw_sub_sat(sw_round_down(value, SW_BLOCK_BYTES) + below(random, 3), 1);
    return sw_min(value, limit);
}

#endif
