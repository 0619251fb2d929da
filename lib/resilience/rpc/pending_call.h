/* One call on its way to another brick. The caller can give up on it before the reply comes. */
#ifndef SW_RESILIENCE_RPC_PENDING_CALL_H
#define SW_RESILIENCE_RPC_PENDING_CALL_H

#include "lib/resilience/rpc/peers.h"

#include <glusterfs/xlator.h>

struct sw_pending_call;

/* Sends the call through the client. NULL if there is no memory. */
struct sw_pending_call *sw_pending_call_start(xlator_t *this, xlator_t *client,
                                              struct sw_call *call);

/* Returns whether the call has ended by the deadline, which may be in the past. */
bool sw_pending_call_await(struct sw_pending_call *pending, uint64_t deadline_ns);

/* Stops a late reply from writing to the call and its payload. Returns whether it had ended. */
bool sw_pending_call_detach(struct sw_pending_call *pending);

/* Drops the caller's reference to a detached call. Accepts NULL. */
void sw_pending_call_release(struct sw_pending_call *pending);

#endif
