/* Reading a stub or a direct file, without bringing it back. Runs on the remote pool. */
#ifndef TIER_REMOTE_H
#define TIER_REMOTE_H

#include "xlators/tier/request.h"

/* Serves readv, seek, rchecksum or fsync, and replies. */
void tier_remote_serve(struct tier_request *request);

#endif
