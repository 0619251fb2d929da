#include "xlators/resilience/events.h"

#define CAPACITY 32768
#define LOOK_BACK 16 /* for the same event: about as many streams as a brick serves at once */

struct res_events {
    pthread_mutex_t lock;
    uint64_t first;
    uint64_t end;
    bool overflowed;
    struct sw_event ring[CAPACITY];
};

struct res_events *
res_events_create(void)
{
    struct res_events *events = calloc(1, sizeof(*events));

    if (events)
        pthread_mutex_init(&events->lock, NULL);
    return events;
}

void
res_event(struct resilience *res, enum sw_event_kind kind, struct sw_gfid gfid, uint64_t chunk)
{
    struct res_events *events = res->events;
    struct sw_event event = {gfid, (uint32_t)sw_min(chunk, SW_MAX_CODED_CHUNKS), kind};
    bool known = false;

    pthread_mutex_lock(&events->lock);
    for (uint64_t i = events->end; !known && i > events->first && i + LOOK_BACK > events->end; i--)
        known = memcmp(&events->ring[(i - 1) % CAPACITY], &event, sizeof(event)) == 0;
    if (!known && events->end - events->first < CAPACITY)
        events->ring[events->end++ % CAPACITY] = event;
    else if (!known)
        events->overflowed = true;
    pthread_mutex_unlock(&events->lock);
}

void
res_events_collect(struct resilience *res, struct sw_news *news)
{
    struct res_events *events = res->events;

    pthread_mutex_lock(&events->lock);
    for (news->count = 0; news->count < SW_NEWS_EVENTS && events->first < events->end;)
        news->events[news->count++] = events->ring[events->first++ % CAPACITY];
    news->more = events->first < events->end;
    news->overflowed = events->overflowed;
    events->overflowed = false;
    pthread_mutex_unlock(&events->lock);
}
