/* Opens a directory of which only the parent and the name are known, and so on upwards. */
#ifndef SW_COMMON_DIRECTORY_WALK_H
#define SW_COMMON_DIRECTORY_WALK_H

#include "lib/common/gfid.h"

#include <errno.h>

#define SW_WALK_UP (-EREMOTE)

/* Returns the directory's descriptor, or an error; or sets its dentry, and returns SW_WALK_UP. */
typedef int sw_directory_opener(struct sw_gfid directory, struct sw_dentry *dentry, void *context);

/* Follows no link on the way down. It does not recurse, since Gluster's threads have small stacks.
 */
int sw_walk_to_directory(struct sw_gfid directory, sw_directory_opener *open_one,
                         int (*open_below)(int parent_fd, const char *name), void *context);

#endif
