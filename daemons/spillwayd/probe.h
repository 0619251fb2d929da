/* Whether this server could serve a volume from a PFS. Leaves the PFS as it found it. */
#ifndef SW_PROBE_H
#define SW_PROBE_H

#include "lib/admin/error.h"
#include "lib/pfs/layout.h"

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
