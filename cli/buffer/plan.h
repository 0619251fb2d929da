/* How much load a volume takes. */
#ifndef SW_CLI_BUFFER_PLAN_H
#define SW_CLI_BUFFER_PLAN_H

#include "cli/cluster.h"

/* What the bricks that answer can take in every period; unless all are calibrated, their capacity.
 */
bool plan_sustained_bytes(const struct invocation *call, const struct volume *volume,
                          uint64_t *bytes, bool *calibrated, GError **error);

#endif
