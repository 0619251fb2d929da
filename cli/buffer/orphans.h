/* What bricks that were wiped, replaced or removed have left on the PFS and in Redis. */
#ifndef SW_CLI_BUFFER_ORPHANS_H
#define SW_CLI_BUFFER_ORPHANS_H

#include "cli/cluster.h"
#include "lib/buffer/pfs/hidden_directory.h"

/* Borrows from the volume. */
struct sw_pfs pfs_of_volume(const struct volume *volume);

/* The PFS's hidden directory, or -1. */
int pfs_open_home(const struct volume *volume, GError **error);

struct orphans {
    uint64_t bricks;
    uint64_t kept_files; /* in SW_PFS_LOST, as they had no other name and no other copy */
};

/* Counts them, and if asked removes them. All of the volume's bricks must be up. */
bool orphans_find(const struct invocation *call, const struct volume *volume, bool remove,
                  struct orphans *found, GError **error);

#endif
