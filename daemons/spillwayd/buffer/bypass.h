/* What goes past the buffer, straight to the PFS. All with the brick's lock. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_BYPASS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_BYPASS_H

#include "daemons/spillwayd/buffer/brick.h"

/* Notes whether a job is writing straight to the PFS, and perhaps sends one there. */
void divert_job(struct brick *brick, struct sw_outlook *outlook);

/* The gfids of open files that should go there from now on. */
GArray *divert_files(struct brick *brick);

/* The uids, as uint32_t, of users who have as much undrained as they may. */
GArray *divert_users(const struct roster *roster);

#endif
