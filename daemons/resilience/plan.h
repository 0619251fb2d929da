/* What a coder does next, and how its brick stands. */
#ifndef SW_DAEMONS_RESILIENCE_PLAN_H
#define SW_DAEMONS_RESILIENCE_PLAN_H

#include "daemons/resilience/chunk_table.h"

/* The most pressing first. */
enum duty_kind {
    DUTY_RESTORE,  /* its slot is damaged */
    DUTY_MEND_NOW, /* a reader met the damage */
    DUTY_MEND,
    DUTY_THAW,
    DUTY_ENCODE,
};

struct duty {
    enum duty_kind kind;
    struct sw_gfid gfid;
    uint32_t chunk;
    float rank; /* within its kind: the highest first */
};

/* From the first damaged chunk until there is none. */
struct episode {
    bool is_known;
    uint64_t began_ns; /* Unix time, kept on the brick: a restart must not move the deadline */
    uint64_t most_chunks;
};

struct plan {
    GArray *duties;
    json_t *figures; /* for `spillway status` */
};

/* The caller frees both parts. */
struct plan plan_make(const struct ledger *ledger, const struct scene *scene,
                      struct episode *episode);

#endif
