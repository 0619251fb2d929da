/* Paths under a FUSE mount of a volume. */
#ifndef SW_MOUNT_H
#define SW_MOUNT_H

#include "lib/admin/error.h"
#include "lib/base/gfid.h"

#include <sys/stat.h>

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

/* The absolute form of a path where job input can be: in a volume, or on Lustre. */
char *mount_resolve_input(const char *path, GError **error);

/* A mount point of the named volume; or without a name, of the only one that has Spillway. */
struct mounted_path *mount_find(const char *volume, GError **error);

/* The absolute paths of the regular files at and below some paths, of at most a million. */
GPtrArray *mount_list_files(char **roots, bool on_lustre_too, GError **error);

/* Where a path of the volume is, if it is at or below `base`; or NULL. The caller frees it. */
char *mount_locate(const struct mounted_path *base, const char *path);

/* The volume that a resolved path lies in, which the caller frees; or NULL. */
char *mount_volume_of(const char *absolute);

struct file_state {
    char name[16];
    bool released;
};

/* Asks the file's brick, through the mount. Does not follow a symbolic link. */
int mount_state(const char *path, struct file_state *state);

bool mount_gfid(const char *path, struct sw_gfid *gfid, GError **error);

/* Fails unless the caller is the owner, or root. The brick checks that too. */
bool mount_is_own(const char *path, const struct stat *status, GError **error);

/* Sets one of Spillway's user.* attributes, or with NULL makes sure that it is not set. */
bool mount_mark(const char *path, const char *name, const char *value, GError **error);

#endif
