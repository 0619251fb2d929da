/* What the translator does for each of the daemon's requests. */
#ifndef SW_XLATORS_BUFFER_TIER_COMMANDS_H
#define SW_XLATORS_BUFFER_TIER_COMMANDS_H

#include "xlators/common/endpoint.h"

extern const struct sw_protocol tier_protocol;

#endif
