/* The --profile of `spillway enable`: Gluster options that help, but that nothing depends on. */
#ifndef SW_CLI_BUFFER_PROFILE_H
#define SW_CLI_BUFFER_PROFILE_H

#include "cli/cluster.h"

/* Both succeed, and do nothing, if no profile is asked for. */
bool may_use_profile(const struct invocation *call, GError **error);
bool apply_profile(const struct invocation *call, const struct volume *volume, GError **error);

#endif
