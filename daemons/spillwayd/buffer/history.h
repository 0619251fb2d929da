/*
 * A brick's recent samples and bursts, for `spillway report`. They are kept only in memory, under
 * the brick's lock.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_HISTORY_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_HISTORY_H

#include "lib/program/rpc.h"

struct brick;

struct history {
    GQueue samples;
    GQueue bursts;
    GHashTable *open;  /* job id -> its latest entry in `bursts` */
    uint64_t begun_ns; /* when the last sample began */
};

void history_init(struct history *history);
void history_clear(struct history *history);

/* After each decision of the controller. */
void history_record(struct brick *brick);

/* Adds "samples" and the user's "bursts", of the last so many nanoseconds. */
void history_describe(const struct history *history, uint32_t user, uint64_t span_ns,
                      json_t *result);

#endif
