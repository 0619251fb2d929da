/* A file's class: its own, else that of the nearest directory above it, else the volume's. */
#ifndef SW_DAEMONS_RESILIENCE_CLASSES_H
#define SW_DAEMONS_RESILIENCE_CLASSES_H

#include "daemons/resilience/encoder.h"

struct file_class {
    struct sw_code code; /* what applies: none if there is a `refusal` */
    struct sw_code asked;
    const char *origin; /* "own", "directory" or "volume" */
    char refusal[SW_REASON_SIZE];
};

struct file_class classes_resolve(const struct topology *topology, struct sw_gfid gfid);

/* Whether the volume could use the code with all its bricks up. */
bool classes_check_code(const struct topology *topology, struct sw_code code,
                        char reason[SW_REASON_SIZE]);

#endif
