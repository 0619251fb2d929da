/* The checks of a volume that several features share. They ask no server. */
#ifndef SW_CLI_CHECKS_H
#define SW_CLI_CHECKS_H

#include "cli/problems.h"
#include "cli/volume.h"

enum volume_need {
    NEEDS_WHOLE_FILES = 1, /* on every brick: not dispersed, and no arbiter */
    NEEDS_NO_SNAPSHOTS = 2,
    NEEDS_REPLICAS = 4,
    NEEDS_NO_REDUNDANCY = 8,
};

/* Adds a problem for each need that is not met. False if the volume is of the wrong type. */
bool check_needs(const struct volume *volume, unsigned needs, json_t *problems);

/* Adds a problem for each option that has another value. The list may be NULL. */
void check_options(const struct volume *volume, const struct gluster_option *options,
                   json_t *problems);

#endif
