/* How much load a volume takes. */
#ifndef SW_CLI_BUFFER_PLAN_H
#define SW_CLI_BUFFER_PLAN_H

#include "cli/cluster.h"

/* Measures each brick's rates of writing and demotion. See `calibrate` in cli/feature.h. */
bool plan_calibrate(const struct invocation *call, const struct volume *volume, json_t *result,
                    GString *text, GError **error);

/*
 * The load that the bricks which answer can take in every period. Unless all of them are
 * calibrated, it is their capacity.
 */
bool plan_sustained_bytes(const struct invocation *call, const struct volume *volume,
                          uint64_t *bytes, bool *calibrated, GError **error);

#endif
