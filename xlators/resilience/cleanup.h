/* A thread for what need not hold up a client. What a crash makes it forget, a sweep finds. */
#ifndef SW_XLATORS_RESILIENCE_CLEANUP_H
#define SW_XLATORS_RESILIENCE_CLEANUP_H

#include "xlators/resilience/map.h"

int res_janitor_start(struct resilience *res);
void res_janitor_stop(struct resilience *res);

/* Keeps the file in memory until its map is saved, and saves it once it is quiet or has changed
 * much. */
void res_janitor_remind(struct res_file *file);

/* The file has gone, and left its map behind. */
void res_janitor_bury(struct resilience *res, struct sw_gfid gfid);

/* This replica will never need the stripe again. Ignores that of a plain chunk. */
void res_janitor_drop(struct res_file *file, uint64_t chunk, const struct sw_stripe *stripe);

#endif
