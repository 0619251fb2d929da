/* Where a client finds the parts of replicas. */
#ifndef SW_LAYOUT_PARTS_DIRECTORY_H
#define SW_LAYOUT_PARTS_DIRECTORY_H

#include <sys/types.h>

/* Its path, at the top of the mount that has the file. The caller frees it. */
char *sw_parts_directory_find(const char *file, dev_t device);

/* -EXDEV if it is missing, as in a mount of a subdirectory, or is not root's. */
int sw_parts_directory_open(const char *path);

#endif
