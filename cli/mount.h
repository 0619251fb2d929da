/* Files under a FUSE mount of a volume. */
#ifndef SW_CLI_MOUNT_H
#define SW_CLI_MOUNT_H

#include "lib/common/gfid.h"
#include "lib/program/mount_table.h"

#include <sys/stat.h>

/* The absolute path, provided that it is in a volume or on Lustre. The caller frees it. */
char *mount_resolve_input(const char *path, GError **error);

/* A mount point of the named volume; or without a name, of the only one that has Spillway. */
struct mounted_path *mount_find(const char *volume, GError **error);

/* The absolute paths of the regular files at and below some paths; at most a million. */
GPtrArray *mount_list_files(char **roots, bool on_lustre_too, GError **error);

/* Makes the bricks compare every path with the PFS again, the next time that it is used. */
bool mount_refresh(const struct mounted_path *directory, GError **error);

/* Returns once no client has cached what the bricks answered before the call. */
void mount_await_caches(void);

/* Lists every directory at and below a path, which imports their names. Counts the imported files.
 */
bool mount_import_tree(const struct mounted_path *path, uint64_t *files, GError **error);

/*
 * Turns a path from the volume's root into a path on this host, which the caller frees; or NULL if
 * it is not at or below `base`.
 */
char *mount_locate(const struct mounted_path *base, const char *path);

struct file_state {
    char name[16];
};

/* Asks the file's brick, through the mount. Does not follow a symbolic link. */
int mount_state(const char *path, struct file_state *state);

/* Whether a plain or striped file is clean or a stub. */
bool mount_is_drained(const char *path);

/* The PFS directory of the path's volume, or NULL. The caller frees it. */
char *mount_pfs(const char *path);

bool mount_gfid(const char *path, struct sw_gfid *gfid, GError **error);

/* Fails unless the caller is the owner, or root. The brick checks that too. */
bool mount_check_owner(const char *path, const struct stat *status, GError **error);

/* Sets one of Spillway's user.* attributes, or with a NULL value removes it if it is set. */
bool mount_set_xattr(const char *path, const char *name, const char *value, GError **error);

#endif
