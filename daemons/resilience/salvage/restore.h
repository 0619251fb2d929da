/* Writing a lost file to the volume again, as any client would. It replaces nothing. */
#ifndef SW_DAEMONS_RESILIENCE_SALVAGE_RESTORE_H
#define SW_DAEMONS_RESILIENCE_SALVAGE_RESTORE_H

#include "daemons/resilience/salvage/lost_file.h"

struct glfs;

enum outcome {
    OUTCOME_RESTORED,
    OUTCOME_PRESENT,   /* one of its names has those bytes already */
    OUTCOME_SET_ASIDE, /* it has no name that is free and certain */
};

struct restoration {
    enum outcome outcome;
    char *former_path; /* NULL if its directory is gone. The caller frees both */
    char *path;
};

/* -ENOTRECOVERABLE if too few of its shards can be read: Gluster has uses of its own for ENODATA.
 */
int restore(struct glfs *volume, const struct lost_file *file,
            const struct description *description, struct restoration *result);

#endif
