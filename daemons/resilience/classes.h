/* A file's redundancy class: its own, or that of the nearest directory above it, or the volume's.
 */
#ifndef SW_DAEMONS_RESILIENCE_CLASSES_H
#define SW_DAEMONS_RESILIENCE_CLASSES_H

#include "daemons/resilience/encoder.h"

struct redundancy_class {
    struct sw_code code; /* none if there is an objection */
    struct sw_code asked;
    const char *origin; /* "own", "directory" or "volume" */
    char objection[SW_REASON_SIZE];
};

struct redundancy_class class_of(const struct scene *scene, struct sw_gfid gfid);

/* Whether the volume could use the code with all its bricks up. */
bool class_is_possible(const struct scene *scene, struct sw_code code, char reason[SW_REASON_SIZE]);

#endif
