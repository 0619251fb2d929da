/* Which Gluster volume is mounted where. */
#ifndef SW_PROGRAM_MOUNT_TABLE_H
#define SW_PROGRAM_MOUNT_TABLE_H

#include "lib/program/error.h"

typedef struct mounted_path {
    char *absolute;
    char *volume;
    char *inside; /* relative to the volume's root; "" is the root */
    bool is_mount_point;
} mounted_path_t;

/* With `follow` false, a symbolic link at the end of the path stands for itself. */
struct mounted_path *mount_resolve(const char *path, bool follow, GError **error);
void mounted_path_free(gpointer path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mounted_path_t, mounted_path_free)

/* The volume that a resolved path lies in, which the caller frees; or NULL. */
char *mount_volume_of(const char *absolute);

/* The type of the file system that a resolved path lies in, which the caller frees; or NULL. */
char *mount_type_of(const char *absolute);

/* Likewise, the value of one of its options: "" if that has none, and NULL if it is not set. */
char *mount_option_of(const char *absolute, const char *option);

GPtrArray *mount_list_points(void);

#endif
