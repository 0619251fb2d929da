/* Between paths in a volume and the gfids on one of its bricks. */
#ifndef SW_SURVEY_H
#define SW_SURVEY_H

#include "lib/base/gfid.h"

#include <glib.h>

/*
 * Adds the gfids of the regular files, or of everything, at and below a path. No symbolic link is
 * followed. A path that this brick does not have adds nothing; one with ".." is -EINVAL.
 */
int survey(const char *brick, const char *path, bool everything, GQueue *gfids);

/* The regular files at any depth in a directory. */
int survey_below(const char *brick, struct sw_gfid directory, GQueue *gfids);

/* A path of the file or directory from the volume's root, or NULL. The caller frees it. */
char *survey_path(const char *brick, struct sw_gfid gfid);

/* The same, but printable and never NULL, for a message. The caller frees it. */
char *survey_name(const char *brick, struct sw_gfid gfid);

/* Adds the gfids of the directories that lead to a path which `survey` accepts. */
void survey_above(const char *brick, const char *path, GHashTable *directories);

#endif
