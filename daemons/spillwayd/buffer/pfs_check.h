/* Whether this server could serve a volume from a PFS. Leaves the PFS as it found it. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_PFS_CHECK_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_PFS_CHECK_H

#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/program/error.h"

#include <jansson.h>

bool probe_translators(GError **error);

/* `prepared`: the hidden directory must be there already. */
bool probe_pfs(const struct sw_pfs *pfs, bool prepared, GError **error);

/*
 * Describes the files of another server's trial of the PFS: `locked`, unless the file to lock is
 * missing; the link's `target`; and the mount's `type`. Then answers with a link to `answer`,
 * unless that is empty.
 */
bool probe_observe(const struct sw_pfs *pfs, uint64_t id, const char *answer, json_t *reply,
                   GError **error);

#endif
