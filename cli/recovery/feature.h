/* Recovery as a feature of a volume: turning it on and off, and its share of the status. */
#ifndef SW_CLI_RECOVERY_FEATURE_H
#define SW_CLI_RECOVERY_FEATURE_H

#include "cli/volume.h"
#include "lib/program/rpc.h"

/* Appends what stands in the way of turning it on, or is amiss once it is. */
void recovery_check(const struct volume *volume, json_t *problems);

/* Mounted clients follow by themselves. */
bool recovery_switch(const struct volume *volume, bool on, GError **error);

/* Adds "recovery", and its problems. A volume that is no burst buffer gets its sizes here. */
void recovery_add_status(const struct volume *volume, json_t *status);

#endif
