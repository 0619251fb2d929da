/* Whether what a brick has put on the PFS is still there. Others can change that file system. */
#ifndef SW_BUFFER_PFS_INSPECT_H
#define SW_BUFFER_PFS_INSPECT_H

#include "lib/buffer/tier_protocol.h"

/*
 * 0, -ESTALE if someone has given the file's copy other bytes, -EBADMSG if it is gone or damaged,
 * or another error. It is read only if it looks changed, or if `deep`. A direct file's only has to
 * be there.
 */
int sw_copy_inspect(const struct sw_hello *brick, const struct sw_file_info *file, bool deep);

#endif
