/* The hidden directory, which holds the stand-ins and, on each brick, bears the stamp. */
#ifndef SW_STAMPS_H
#define SW_STAMPS_H

#include "lib/gluster/calls.h"
#include "lib/recovery/stamp.h"

#define SW_HIDDEN_NAME ".spillway-recovery"

/* Changes that the coordinator could not be told of are flagged there, in so many groups of files.
 */
#define SW_UNTOLD_PREFIX "trusted.spillway.untold."
#define SW_UNTOLD_GROUPS 64

extern const struct sw_gfid sw_hidden_directory;

/* Asks every brick. If all are up and some stamp is missing or out of date, writes them. */
int sw_stamps_read(const struct sw_volume *volume, struct sw_census *census);

/* On all bricks that are up. */
int sw_stamps_write(const struct sw_volume *volume, const struct sw_stamp *stamp);

int sw_untold_flag(const struct sw_volume *volume, struct sw_gfid file);

/* The flagged groups as bits, which stay flagged; and taking some flags off. */
uint64_t sw_untold_read(const struct sw_volume *volume);
void sw_untold_clear(const struct sw_volume *volume, uint64_t groups);

static inline unsigned
sw_untold_group(struct sw_gfid file)
{
    return file.bytes[15] % SW_UNTOLD_GROUPS;
}

#endif
