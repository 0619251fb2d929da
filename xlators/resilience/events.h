/* A queue of changes to the brick's files, kept until the encoder's next poll. */
#ifndef SW_XLATORS_RESILIENCE_EVENTS_H
#define SW_XLATORS_RESILIENCE_EVENTS_H

#include "lib/resilience/protocol.h"

#include <pthread.h>

#define RES_MAX_EVENTS 32768

struct res_events {
    pthread_mutex_t lock;
    uint64_t first;
    uint64_t end;
    bool overflowed;
    struct sw_event ring[RES_MAX_EVENTS];
};

/* Skips an event that was queued just before. A full queue drops it, and the poll reports that. */
void res_events_add(struct res_events *events, enum sw_event_kind kind, struct sw_gfid gfid,
                    uint64_t chunk);

/* Moves the oldest events to the poll's reply. */
void res_events_collect(struct res_events *events, struct sw_encoder_poll *polled);

#endif
