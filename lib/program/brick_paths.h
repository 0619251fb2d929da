/* Converts between paths in a volume and the gfids on one of its bricks. */
#ifndef SW_PROGRAM_BRICK_PATHS_H
#define SW_PROGRAM_BRICK_PATHS_H

#include "lib/common/gfid.h"

#include <glib.h>

/*
 * Adds the gfids of the regular files, or of everything, at and below a path. No symbolic link is
 * followed. A path that this brick does not have adds nothing; one with ".." is -EINVAL.
 */
int sw_brick_list_files(const char *brick, const char *path, bool everything, GQueue *gfids);

/* The regular files at any depth in a directory. */
int sw_brick_list_files_below(const char *brick, struct sw_gfid directory, GQueue *gfids);

/* A path of the file or directory from the volume's root, or NULL. The caller frees it. */
char *sw_brick_path_of(const char *brick, struct sw_gfid gfid);

/* The same, but printable and never NULL, for a message. The caller frees it. */
char *sw_brick_printable_path(const char *brick, struct sw_gfid gfid);

/* Adds the gfids of the directories that lead to a path which sw_brick_list_files accepts. */
void sw_brick_list_ancestors(const char *brick, const char *path, GHashTable *directories);

#endif
