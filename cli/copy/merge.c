#include "cli/copy/merge.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DESCEND 1

/* `old` is NULL if nothing has the target's name. */
typedef int visitor(const FTSENT *item, const char *target, const struct stat *old);

static int
refuse_entry(int directory_fd, const char *name, void *unused)
{
    return -EISDIR;
}

/* A rename would replace any file. One that is read-only gives way only to another that is. */
static int
check(const FTSENT *item, const char *target, const struct stat *old)
{
    mode_t mode = item->fts_statp->st_mode;
    g_autofree char *parent = g_path_get_dirname(target);

    if (old && S_ISDIR(old->st_mode) && S_ISDIR(mode))
        return DESCEND;
    int rc = sw_check(access(parent, W_OK));
    if (rc < 0 || !old)
        return rc;
    if (S_ISDIR(old->st_mode))
        return sw_each_name(AT_FDCWD, target, refuse_entry, NULL);
    bool is_read_only_too = S_ISREG(mode) && !(mode & S_IWUSR) && old->st_uid == geteuid();
    return S_ISREG(old->st_mode) && !is_read_only_too ? sw_check(access(target, W_OK)) : 0;
}

static int
move(const FTSENT *item, const char *target, const struct stat *old)
{
    bool is_directory = S_ISDIR(item->fts_statp->st_mode);

    if (old && S_ISDIR(old->st_mode) && is_directory)
        return DESCEND;
    if (old && S_ISDIR(old->st_mode) != is_directory && remove(target) < 0)
        return sw_check(-1);
    int rc = sw_check(rename(item->fts_path, target));
    /* Another job has just made that directory. */
    return is_directory && (rc == -ENOTEMPTY || rc == -EEXIST) ? DESCEND : rc;
}

static bool
walk(const char *from, const char *to, visitor *visit, GError **error)
{
    FTS *tree = fts_open((char *[]){(char *)from, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool walked = tree || sw_fail(error, "%s", g_strerror(errno));
    FTSENT *item;

    while (walked && (item = fts_read(tree))) {
        if (item->fts_info == FTS_DP || (item->fts_level == 0 && !item->fts_errno))
            continue;

        g_autofree char *target = g_strconcat(to, item->fts_path + strlen(from), NULL);
        struct stat old = {0};
        int rc = item->fts_errno ? -item->fts_errno : sw_check(lstat(target, &old));

        if (rc == 0 || (rc == -ENOENT && !item->fts_errno))
            rc = visit(item, target, rc == 0 ? &old : NULL);
        if (rc < 0) {
            g_autofree char *shown = sw_printable(target);

            walked = sw_fail(error, "cannot replace %s: %s%s", shown, g_strerror(-rc),
                             rc == -EACCES ? " (it or its directory is write-protected)" : "");
        } else if (rc != DESCEND) {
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
    return walk(from, to, check, error) && walk(from, to, move, error);
}
