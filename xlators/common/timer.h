/*
 * A callback that runs at a deadline, on a thread of its own. gf_timer would not do: all of a
 * process's timers share one thread, so a callback that waits for a device would hold up Gluster's
 * pings, and it takes no new timers once shutdown has begun, when held calls must still time out.
 */
#ifndef SW_XLATORS_COMMON_TIMER_H
#define SW_XLATORS_COMMON_TIMER_H

#include "xlators/common/gluster.h"

struct sw_timer;

/* Not yet armed. The callback runs with THIS set to the translator. Returns NULL on failure. */
struct sw_timer *sw_timer_create(xlator_t *this, const char *thread_name,
                                 void (*callback)(void *context), void *context);

/*
 * Runs the callback once, at that time of sw_now_ns, or earlier if it is armed for earlier. It may
 * be called with any lock held, and from the callback.
 */
void sw_timer_arm(struct sw_timer *timer, uint64_t deadline_ns);

/* Waits for a running callback. Arming has no effect from then on. Takes NULL too. */
void sw_timer_stop(struct sw_timer *timer);

/* Stops it, if need be, and frees it. Takes NULL too. */
void sw_timer_destroy(struct sw_timer *timer);

#endif
