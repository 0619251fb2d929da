/* What has happened on the brick, kept until the coder's next poll. */
#ifndef SW_XLATORS_RESILIENCE_EVENTS_H
#define SW_XLATORS_RESILIENCE_EVENTS_H

#include "xlators/resilience/resilience.h"

struct res_events *res_events_create(void);
void res_event(struct resilience *res, enum sw_event_kind kind, struct sw_gfid gfid,
               uint64_t chunk);
void res_events_collect(struct resilience *res, struct sw_news *news);

#endif
