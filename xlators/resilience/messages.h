/* Requests from coders and other bricks, by any of their three ways in. */
#ifndef RES_MESSAGES_H
#define RES_MESSAGES_H

#include "xlators/common/server.h"
#include "xlators/resilience/resilience.h"

extern const struct sw_protocol res_protocol;

/* Turns the message into its reply. May block. */
sw_local_handler res_handle;

#endif
