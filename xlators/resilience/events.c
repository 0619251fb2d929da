#include "xlators/resilience/events.h"

#include "lib/common/lock.h"

#include <string.h>

#define LOOK_BACK 16 /* entries searched for a duplicate: about one for each busy stream */

void
res_events_add(struct res_events *events, enum sw_event_kind kind, struct sw_gfid gfid,
               uint64_t chunk)
{
    struct sw_event event = {gfid, (uint32_t)sw_min(chunk, SW_MAX_CODED_CHUNKS), kind};
    bool known = false;

    SW_LOCK_SCOPE(&events->lock);
    for (uint64_t i = events->end; !known && i > events->first && i + LOOK_BACK > events->end; i--)
        known = memcmp(&events->ring[(i - 1) % RES_MAX_EVENTS], &event, sizeof(event)) == 0;
    if (!known && events->end - events->first < RES_MAX_EVENTS)
        events->ring[events->end++ % RES_MAX_EVENTS] = event;
    else if (!known)
        events->overflowed = true;
}

void
res_events_collect(struct res_events *events, struct sw_encoder_poll *polled)
{
    SW_LOCK_SCOPE(&events->lock);
    for (polled->count = 0; polled->count < SW_POLL_EVENTS && events->first < events->end;)
        polled->events[polled->count++] = events->ring[events->first++ % RES_MAX_EVENTS];
    polled->more = events->first < events->end;
    polled->overflowed = events->overflowed;
    events->overflowed = false;
}
