/* Chooses the writes that bypass the buffer and go to the PFS. All need the brick's lock. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_BYPASS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_BYPASS_H

#include "daemons/spillwayd/buffer/brick.h"

/* Notes in `input` whether a job is writing to the PFS, and may divert one more job there. */
void bypass_choose_job(struct brick *brick, struct sw_controller_input *input);

/* The gfids of the open files whose further writes should go to the PFS. */
GArray *bypass_choose_files(struct brick *brick);

/* The uids, as uint32_t, of the users who may have no more undrained; and whether a setting says
 * so. */
GArray *bypass_capped_users(struct brick *brick, bool *by_setting);

#endif
