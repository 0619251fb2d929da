#include "cli/slurm/merge.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* `old` is NULL if nothing has the target's name. */
typedef int visitor(const FTSENT *item, const char *target, const struct stat *old);

/*
 * A rename would replace a write-protected file, so permission is checked here. A file with the
 * same size and time is taken for an earlier attempt's copy, and may be replaced.
 */
static int
check(const FTSENT *item, const char *target, const struct stat *old)
{
    const struct stat *new = item->fts_statp;

    if (!old)
        return 0;
    if (S_ISDIR(old->st_mode) != S_ISDIR(new->st_mode))
        return S_ISDIR(old->st_mode) ? -EISDIR : -ENOTDIR;
    if (S_ISDIR(old->st_mode))
        return old->st_uid == geteuid() ? 0 : -EPERM;
    if (S_ISREG(old->st_mode))
        return old->st_size == new->st_size && old->st_mtime == new->st_mtime
                   ? 0
                   : sw_check(access(target, W_OK));
    return S_ISLNK(old->st_mode) || (old->st_mode & S_IFMT) == (new->st_mode &S_IFMT) ? 0 : -EEXIST;
}

static int
finish_directory(const char *path, const struct stat *wanted)
{
    SW_AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    return fd < 0 || fchmod(fd, wanted->st_mode & ALLPERMS) < 0 ||
                   futimens(fd, (struct timespec[]){wanted->st_atim, wanted->st_mtim}) < 0
               ? sw_check(-1)
               : sw_check(fsync(fd));
}

static int
move(const FTSENT *item, const char *target, const struct stat *old)
{
    const struct stat *new = item->fts_statp;
    mode_t writable = (new->st_mode &ALLPERMS) | S_IRWXU;

    if (item->fts_info == FTS_DP)
        return finish_directory(target, new);
    if (item->fts_info != FTS_D) {
        /* The group's rights stay with the group that had them, if the user is in it. */
        if (old && old->st_gid != new->st_gid)
            (void)sw_check(lchown(item->fts_path, (uid_t)-1, old->st_gid));
        return sw_check(rename(item->fts_path, target));
    }
    /* Moving a directory, or anything out of it, takes the right to write to it. */
    int rc = sw_check(chmod(item->fts_path, writable));
    return rc < 0 ? rc : sw_check(old ? chmod(target, writable) : rename(item->fts_path, target));
}

/* Goes down only into the directories that both have. */
static bool
walk(const char *from, const char *to, visitor *visit, GError **error)
{
    FTS *tree = fts_open((char *[]){(char *)from, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool walked = tree || sw_fail(error, "%s", g_strerror(errno));
    FTSENT *item;

    while (walked && (item = fts_read(tree))) {
        g_autofree char *target = g_strconcat(to, item->fts_path + strlen(from), NULL);
        struct stat old;
        int found = sw_check(lstat(target, &old));
        int rc = -item->fts_errno;

        if (rc == 0 && item->fts_level > 0)
            rc = found < 0 && found != -ENOENT ? found
                                               : visit(item, target, found == 0 ? &old : NULL);
        if (rc < 0) {
            g_autofree char *shown = sw_printable(target);

            walked = sw_fail(error, "cannot replace %s: %s", shown, g_strerror(-rc));
        } else if (item->fts_info == FTS_D && found < 0) {
            (void)fts_set(tree, item, FTS_SKIP);
        }
    }
    if (tree)
        (void)fts_close(tree);
    return walked;
}

bool
merge_directory(const char *from, const char *to, GError **error)
{
    g_autofree char *shown = sw_printable(to);

    if (!walk(from, to, check, error) || !walk(from, to, move, error))
        return false;
    int rc = sw_sync_directory(AT_FDCWD, to);
    return rc == 0 || sw_fail(error, "cannot sync %s: %s", shown, g_strerror(-rc));
}
