/* The hidden directory, which holds stand-ins and reports and, on each brick, bears the stamp. */
#ifndef SW_STAMPS_H
#define SW_STAMPS_H

#include "lib/gluster/calls.h"
#include "lib/recovery/stamp.h"

#define SW_HIDDEN_NAME ".spillway-recovery"

extern const struct sw_gfid sw_hidden_directory;

/* Asks every brick. If all are up and some stamp is missing or out of date, writes them. */
int sw_stamps_read(const struct sw_volume *volume, struct sw_census *census);

/* On all bricks that are up. */
int sw_stamps_write(const struct sw_volume *volume, const struct sw_stamp *stamp);

#endif
