/* Whether this server could serve a volume from a PFS. Leaves the PFS as it found it. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_PFS_CHECK_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_PFS_CHECK_H

#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/program/error.h"

#include <jansson.h>

bool pfs_check_translators(GError **error);

/* Tries the operations that demotion needs. With `prepared`, the hidden directory must exist. */
bool pfs_check_operations(const struct sw_pfs *pfs, bool prepared, GError **error);

/*
 * This server's side of another server's coherence probe of the PFS. Sets the reply's `locked`,
 * unless the file to lock is missing; the link's `target`; and the mount's `type`. Then makes a
 * link to `answer`, unless that is empty.
 */
bool pfs_check_observe(const struct sw_pfs *pfs, uint64_t id, const char *answer, json_t *reply,
                       GError **error);

/* Whether the mount's options allow other servers to use the PFS too. */
bool pfs_check_sharing(const struct sw_pfs *pfs, GError **error);

#endif
