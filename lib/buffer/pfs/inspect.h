/* Checks that a file's copy is still intact, since users and purges can change the PFS. */
#ifndef SW_BUFFER_PFS_INSPECT_H
#define SW_BUFFER_PFS_INSPECT_H

#include "lib/buffer/tier_protocol.h"

/*
 * Returns -ESTALE if someone has edited the copy, and -EBADMSG if it is missing or damaged. The
 * copy is read only if its size or mtime has changed, or if `deep`. A direct file's copy only has
 * to exist.
 */
int sw_copy_inspect(const struct sw_hello *brick, const struct sw_file_info *file, bool deep);

#endif
