/* Changing a file whose bytes are, or are about to be, on the PFS. Runs on the remote pool. */
#ifndef SW_XLATORS_BUFFER_TIER_PFS_WRITE_H
#define SW_XLATORS_BUFFER_TIER_PFS_WRITE_H

#include "xlators/buffer/tier/request.h"

/* Needs the gate exclusively. Replies, or sends the request round again in the file's new state. */
void tier_direct_change(struct tier_request *request);

/*
 * Likewise, for a change that may destroy a direct file's undrained revision. Such a file cannot be
 * cloned. So if the revision is needed, the change waits a few seconds while it goes to the PFS.
 */
void tier_direct_protect(struct tier_request *request);

#endif
