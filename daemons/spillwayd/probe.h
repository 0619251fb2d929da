/* Whether this server could serve a volume from a PFS. Leaves the PFS as it found it. */
#ifndef SW_PROBE_H
#define SW_PROBE_H

#include "lib/admin/error.h"
#include "lib/pfs/layout.h"

bool probe_translators(GError **error);

/* `prepared`: the hidden directory must be there already. */
bool probe_pfs(const struct sw_pfs *pfs, bool prepared, GError **error);

#endif
