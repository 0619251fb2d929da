/* Whether what a brick has put on the PFS is still there. Others can change that file system. */
#ifndef SW_INSPECT_H
#define SW_INSPECT_H

#include "lib/format/control.h"

/* Whether a file on the PFS has the size and time that the brick's has. */
bool inspect_looks_same(const struct sw_hello *brick, const struct sw_file_info *file, int fd);

/*
 * 0, -EBADMSG if the file's copy is gone or changed, or another error. It is read only if it looks
 * changed, or if `deep`. A direct file's only has to be there.
 */
int inspect_copy(const struct sw_hello *brick, const struct sw_file_info *file, bool deep);

#endif
