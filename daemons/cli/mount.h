/* Paths under a FUSE mount of a volume. */
#ifndef SW_MOUNT_H
#define SW_MOUNT_H

#include "lib/admin/error.h"

struct mounted_path {
    char *absolute;
    char *volume;
    char *inside; /* relative to the volume's root; "" is the root */
    bool is_mount_point;
};

/* With `follow` false, a symbolic link at the end of the path stands for itself. */
struct mounted_path *mount_resolve(const char *path, bool follow, GError **error);
void mounted_path_free(gpointer path);

/* The volume that a resolved path lies in, which the caller frees; or NULL. */
char *mount_volume_of(const char *absolute);

struct file_state {
    char name[16];
    bool released;
};

/* Asks the file's brick, through the mount. Does not follow a symbolic link. */
int mount_state(const char *path, struct file_state *state);

#endif
