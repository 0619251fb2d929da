/* Reading a stub or a direct file, without bringing it back. Runs on the remote pool. */
#ifndef SW_XLATORS_BUFFER_TIER_PFS_READ_H
#define SW_XLATORS_BUFFER_TIER_PFS_READ_H

#include "xlators/buffer/tier/request.h"

/* Serves readv, seek, rchecksum or fsync, and replies. */
void tier_remote_serve(struct tier_request *request);

#endif
