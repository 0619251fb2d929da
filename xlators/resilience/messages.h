/* Requests from encoders and bricks: by the ipc fop, on the socket, or from this brick itself. */
#ifndef SW_XLATORS_RESILIENCE_MESSAGES_H
#define SW_XLATORS_RESILIENCE_MESSAGES_H

#include "xlators/common/endpoint.h"
#include "xlators/resilience/resilience.h"

extern const struct sw_protocol res_protocol;

/* Turns the message into its reply. May block. */
sw_local_handler res_messages_handle;

#endif
