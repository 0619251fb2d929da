/* What the translator does for each of the daemon's requests. */
#ifndef TIER_COMMANDS_H
#define TIER_COMMANDS_H

#include "xlators/common/server.h"

extern const struct sw_protocol tier_protocol;

#endif
