/* One call on its way to another brick. The caller can give up on it before the reply comes. */
#ifndef SW_FLIGHT_H
#define SW_FLIGHT_H

#include "lib/peers/peers.h"

#include <glusterfs/xlator.h>

struct sw_flight;

/* Sends the call through the client. NULL if there is no memory. */
struct sw_flight *sw_flight_start(xlator_t *this, xlator_t *client, struct sw_call *call);

/* Returns whether the call has ended by the deadline, which may be in the past. */
bool sw_flight_await(struct sw_flight *flight, uint64_t deadline_ns);

/* From now on, the call and its payload are left alone. Returns whether it had ended. */
bool sw_flight_detach(struct sw_flight *flight);

/* Takes a flight that is detached, or NULL. */
void sw_flight_release(struct sw_flight *flight);

#endif
