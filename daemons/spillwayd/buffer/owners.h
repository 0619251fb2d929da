/* A request on a user's behalf acts only on their files, and names no others. User 0 has all. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_OWNERS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_OWNERS_H

#include "daemons/spillwayd/buffer/brick.h"

static inline bool
owners_may_see(uint32_t user, uint32_t owner)
{
    return user == 0 || user == owner;
}

/* Removes and frees the gfids of what others own. */
void owners_keep_own(const struct brick *brick, uint32_t user, GQueue *gfids);

/* The object's printable path, or words in its place. The caller frees it. */
char *owners_path_for(const struct brick *brick, uint32_t user, struct sw_gfid gfid);

/* Whether the object exists and is the user's. */
bool owners_has(const struct brick *brick, uint32_t user, struct sw_gfid gfid);

#endif
