/* The bricks' histories, joined into one for the volume. Times are Unix seconds. */
#ifndef SW_CLI_MONITOR_TIMELINE_H
#define SW_CLI_MONITOR_TIMELINE_H

#include "lib/program/rpc.h"

#define TIMELINE_POINTS 240

enum series {
    SERIES_USED,
    SERIES_DIRTY,
    SERIES_WRITTEN,
    SERIES_DEMOTED,
    SERIES_LIMIT,
    SERIES_COUNT
};

struct checkpoint {
    uint64_t job;
    const char *name; /* borrowed from the bricks' replies */
    double began;
    double ended;
    uint64_t bytes;
};

typedef struct timeline {
    double began;
    double ended;
    double capacity;
    /* Bytes or bytes per second, at equal intervals. The limit is NAN where a brick had none. */
    double series[SERIES_COUNT][TIMELINE_POINTS];
    GArray *checkpoints; /* by job, and then by time */
} timeline_t;

void timeline_init(struct timeline *timeline, const json_t *bricks);
void timeline_clear(struct timeline *timeline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(timeline_t, timeline_clear)

#endif
