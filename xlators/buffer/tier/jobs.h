/* The id of the job that a change belongs to. It is 0 while a rename has removed a handle. */
#ifndef SW_XLATORS_BUFFER_TIER_JOBS_H
#define SW_XLATORS_BUFFER_TIER_JOBS_H

#include "xlators/buffer/tier/tier.h"

/* Of a file or a symbolic link, by one of its names. */
uint64_t tier_jobs_of_file(const struct tier *tier, struct sw_gfid file);

/* Of an object that has, or is to have, a name in that directory. */
uint64_t tier_jobs_of_dentry(const struct tier *tier, struct sw_gfid parent, struct sw_gfid object,
                             bool is_directory, uid_t owner);

#endif
