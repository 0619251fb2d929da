#include "cli/mount.h"

#include "lib/buffer/import_protocol.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/buffer/record.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/common/io.h"
#include "lib/recovery/lustre/client_auth.h"
#include "lib/recovery/protocol.h"

#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MAX_FILES 1000000

static char *
absolute_path(const char *path, bool on_lustre_too, GError **error)
{
    char *absolute = on_lustre_too && sw_is_on_lustre(path) ? realpath(path, NULL) : NULL;
    g_autoptr(mounted_path_t) mounted = absolute ? NULL : mount_resolve(path, true, error);

    return mounted ? g_strdup(mounted->absolute) : absolute;
}

char *
mount_resolve_input(const char *path, GError **error)
{
    return absolute_path(path, true, error);
}

struct mounted_path *
mount_find(const char *volume, GError **error)
{
    g_autoptr(GPtrArray) points = mount_list_points();
    g_autoptr(mounted_path_t) best = NULL;

    for (guint i = 0; i < points->len; i++) {
        g_autoptr(mounted_path_t) path = mount_resolve(points->pdata[i], true, NULL);
        struct file_state state;

        if (!path || (volume && strcmp(volume, path->volume) != 0) ||
            (mount_state(path->absolute, &state) < 0 &&
             getxattr(path->absolute, SW_RECOVERY_ASK_PREFIX "enabled", NULL, 0) < 0))
            continue;
        if (best && strcmp(best->volume, path->volume) != 0) {
            sw_fail(error, "several volumes with Spillway are mounted: name one with --volume");
            return NULL;
        }
        if (!best || strlen(path->inside) < strlen(best->inside)) {
            g_clear_pointer(&best, mounted_path_free);
            best = g_steal_pointer(&path);
        }
    }
    if (!best)
        sw_fail(error, "%s volume with Spillway is mounted here: mount it",
                volume ? "no such" : "no");
    return g_steal_pointer(&best);
}

char *
mount_locate(const struct mounted_path *base, const char *path)
{
    size_t length = strlen(base->inside);

    if (path[0] != '/' || strncmp(path + 1, base->inside, length) != 0 ||
        (length > 0 && path[1 + length] && path[1 + length] != '/'))
        return NULL;
    return g_build_filename(base->absolute, path + 1 + length, NULL);
}

int
mount_state(const char *path, struct file_state *state)
{
    char text[64] = "";
    int rc = sw_check((int)lgetxattr(path, SW_STATE_XATTR, text, sizeof(text) - 1));
    if (rc < 0)
        return rc;

    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    if (g_strv_length(words) < 2 || strcmp(words[0], "1") != 0)
        return -EPROTONOSUPPORT;
    g_strlcpy(state->name, words[1], sizeof(state->name));
    return 0;
}

bool
mount_is_drained(const char *path)
{
    struct file_state state;

    return mount_state(path, &state) == 0 && (strcmp(state.name, sw_state_name(SW_CLEAN)) == 0 ||
                                              strcmp(state.name, sw_state_name(SW_STUB)) == 0);
}

char *
mount_pfs(const char *path)
{
    char text[SW_BRICK_PATH_MAX + 1] = "";

    return getxattr(path, SW_PFS_XATTR, text, sizeof(text) - 1) > 0 ? g_strdup(text) : NULL;
}

bool
mount_gfid(const char *path, struct sw_gfid *gfid, GError **error)
{
    char text[SW_GFID_TEXT_LENGTH + 2] = "";
    int rc = sw_check((int)getxattr(path, "glusterfs.gfid.string", text, sizeof(text) - 1));
    g_autofree char *shown = sw_printable(path);

    return (rc >= 0 && sw_gfid_parse(text, gfid)) ||
           sw_fail(error, "%s: %s", shown, g_strerror(rc < 0 ? -rc : EBADMSG));
}

bool
mount_refresh(const struct mounted_path *directory, GError **error)
{
    char reply[8];
    int rc = sw_check((int)getxattr(directory->absolute, SW_REFRESH_XATTR, reply, sizeof(reply)));

    return rc >= 0 || sw_fail(error, "cannot refresh volume %s: %s", directory->volume,
                              rc == -ENODATA || rc == -EOPNOTSUPP ? "it is not a burst buffer"
                                                                  : g_strerror(-rc));
}

/* Clients keep attributes for a second in Gluster's md-cache, and then for one in the kernel. */
void
mount_await_caches(void)
{
    g_usleep(2 * G_USEC_PER_SEC + G_USEC_PER_SEC / 20);
}

bool
mount_import_tree(const struct mounted_path *path, uint64_t *files, GError **error)
{
    FTS *tree = fts_open((char *[]){path->absolute, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);
    bool imported = tree || sw_fail(error, "%s", g_strerror(errno));
    g_autoptr(GHashTable) linked = g_hash_table_new(NULL, NULL);
    struct sw_gfid gfid;

    for (const FTSENT *item; imported && (item = fts_read(tree));) {
        g_autofree char *shown =
            item->fts_errno && item->fts_errno != ENOENT ? sw_printable(item->fts_path) : NULL;

        imported = !shown || sw_fail(error, "%s: %s", shown, g_strerror(item->fts_errno));
        if (files && item->fts_info == FTS_F && mount_gfid(item->fts_accpath, &gfid, NULL) &&
            (item->fts_statp->st_nlink == 1 ||
             g_hash_table_add(linked, GSIZE_TO_POINTER(item->fts_statp->st_ino))))
            *files += sw_is_imported_gfid(gfid);
    }
    if (tree)
        fts_close(tree);
    return imported;
}

bool
mount_check_owner(const char *path, const struct stat *status, GError **error)
{
    g_autofree char *shown = sw_printable(path);

    return geteuid() == 0 || geteuid() == status->st_uid ||
           sw_fail(error, "%s is not yours: only its owner or root can do this", shown);
}

bool
mount_set_xattr(const char *path, const char *name, const char *value, GError **error)
{
    g_autofree char *shown = sw_printable(path);
    int rc =
        sw_check(value ? setxattr(path, name, value, strlen(value), 0) : removexattr(path, name));

    return rc == 0 || rc == -ENODATA ||
           sw_fail(error, "%s: %s%s", shown, g_strerror(-rc),
                   rc == -EACCES ? ": its owner needs write permission" : "");
}

/* A full stat of a Lustre file needs all its OSTs. */
static int
type_of(const char *path)
{
    struct statx status;
    int rc = sw_check(statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status));

    return rc < 0 ? rc : status.stx_mode & S_IFMT;
}

static bool
add_if_file(const char *path, int type, GPtrArray *paths, GError **error)
{
    g_autofree char *shown = type < 0 ? sw_printable(path) : NULL;

    if (type < 0)
        return sw_fail(error, "%s: %s", shown, g_strerror(-type));
    if (paths->len == MAX_FILES)
        return sw_fail(error, "there are more than %d files: name fewer at a time", MAX_FILES);
    if (type == S_IFREG)
        g_ptr_array_add(paths, g_strdup(path));
    return true;
}

static bool
add_tree(char *root, GPtrArray *paths, GError **error)
{
    int type = type_of(root);
    if (type != S_IFDIR)
        return add_if_file(root, type, paths, error);

    FTS *tree =
        fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    bool listed = tree || sw_fail(error, "%s", g_strerror(errno));
    const FTSENT *item;

    while (listed && (item = fts_read(tree))) {
        type = item->fts_info == FTS_DNR || item->fts_info == FTS_ERR ? -item->fts_errno
               : item->fts_info == FTS_D || item->fts_info == FTS_DP  ? S_IFDIR
                                                                      : type_of(item->fts_path);
        listed = add_if_file(item->fts_path, type, paths, error);
    }
    if (tree)
        fts_close(tree);
    return listed;
}

GPtrArray *
mount_list_files(char **roots, bool on_lustre_too, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    for (; *roots; roots++) {
        g_autofree char *root = absolute_path(*roots, on_lustre_too, error);

        if (!root || !add_tree(root, paths, error))
            return NULL;
    }
    return g_steal_pointer(&paths);
}
