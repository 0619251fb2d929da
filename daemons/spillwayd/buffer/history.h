/* A brick's recent past, for `spillway report`. It is only in memory. The brick's lock guards it.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_HISTORY_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_HISTORY_H

#include "lib/program/rpc.h"

struct brick;

struct history {
    GQueue samples;
    GQueue bursts;
    GHashTable *open;  /* job id -> its latest in `bursts` */
    uint64_t begun_ns; /* the last sample */
};

void history_init(struct history *history);
void history_clear(struct history *history);

/* After each decision of the controller. */
void history_record(struct brick *brick);

/* Adds "samples" and "bursts", of the last so many nanoseconds. */
void history_describe(const struct history *history, uint64_t span_ns, json_t *result);

#endif
