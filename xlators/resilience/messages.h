/* Requests from coders and other bricks, by any of their three ways in. */
#ifndef SW_XLATORS_RESILIENCE_MESSAGES_H
#define SW_XLATORS_RESILIENCE_MESSAGES_H

#include "xlators/common/endpoint.h"
#include "xlators/resilience/resilience.h"

extern const struct sw_protocol res_protocol;

/* Turns the message into its reply. May block. */
sw_local_handler res_handle;

#endif
