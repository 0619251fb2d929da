/* What bricks that were wiped, replaced or removed have left on the PFS and in Redis. */
#ifndef SW_CLI_BUFFER_ORPHANS_H
#define SW_CLI_BUFFER_ORPHANS_H

#include "cli/cluster.h"
#include "lib/buffer/pfs/hidden_directory.h"

struct orphans {
    uint64_t bricks;
    uint64_t kept_files; /* in SW_PFS_LOST, as they had no other name and no other copy */
};

/* Counts such bricks, and if asked removes their data. All of the volume's bricks must be up. */
bool orphans_find(const struct invocation *call, const struct volume *volume, bool remove,
                  struct orphans *found, GError **error);

#endif
