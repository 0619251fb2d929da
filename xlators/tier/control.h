/* The brick's end of the control protocol: one thread for each of the daemon's connections. */
#ifndef TIER_CONTROL_H
#define TIER_CONTROL_H

#include "xlators/tier/tier.h"

int tier_control_start(struct tier *tier);
void tier_control_stop(struct tier *tier);

#endif
