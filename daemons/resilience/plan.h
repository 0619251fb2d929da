/* The encoder's plan: which chunks to repair, decode and encode, and in what order. */
#ifndef SW_DAEMONS_RESILIENCE_PLAN_H
#define SW_DAEMONS_RESILIENCE_PLAN_H

#include "daemons/resilience/chunk_table.h"

/* In order of urgency. */
enum task_kind {
    TASK_REPAIR_SLOT, /* its slot is damaged */
    TASK_REPAIR_NOW,  /* a read has found a shard missing or damaged */
    TASK_REPAIR,
    TASK_DECODE,
    TASK_ENCODE,
};

struct task {
    enum task_kind kind;
    struct sw_gfid gfid;
    uint32_t chunk;
    float rank; /* within its kind: the highest first */
};

/* Lasts while any chunk is degraded. Lazy repair is paced from its start. */
struct repair_window {
    bool is_known;
    uint64_t began_ns; /* Unix time, kept on the brick: a restart must not move the deadline */
    uint64_t most_chunks;
};

struct plan {
    GArray *tasks;
    json_t *stats; /* for `spillway status` */
};

/* The caller frees both parts. */
struct plan plan_make(const struct chunk_table *table, const struct topology *topology,
                      struct repair_window *window, uint64_t now_ns);

#endif
