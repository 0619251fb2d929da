/* spillway exempt: what a purge of the PFS must leave alone. It reads only the PFS. */
#include "cli/buffer/pfs.h"
#include "lib/common/io.h"

#include <fts.h>
#include <stdio.h>

const struct option_row exempt_options[] = {
    {"", "End each path with a zero byte, and print it as it is", {"null"}},
    {NULL},
};

struct listing {
    const struct invocation *call;
    GHashTable *inodes; /* of the hidden copies */
};

static void
print_path(const struct listing *listing, const char *path)
{
    g_autofree char *shown = sw_printable(path);

    if (option_flag(listing->call, "null"))
        (void)fwrite(path, strlen(path) + 1, 1, stdout);
    else
        print_result(listing->call, json_pack("{ss}", "path", shown), "%s", shown);
}

/* Some purges remove all of a file's links at once, so the copies' visible names are listed too. */
static bool
list(const struct listing *listing, char *root, bool is_hidden, GError **error)
{
    FTS *tree = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);
    bool listed = tree || sw_fail(error, "%s", g_strerror(errno));

    for (FTSENT *item; listed && (item = fts_read(tree));) {
        gpointer inode = GSIZE_TO_POINTER(item->fts_errno ? 0 : item->fts_statp->st_ino);

        if (item->fts_errno && item->fts_errno != ENOENT) {
            g_autofree char *shown = sw_printable(item->fts_path);
            listed = sw_fail(error, "the list is not complete: %s: %s", shown,
                             g_strerror(item->fts_errno));
        } else if (!is_hidden && item->fts_level == 1 &&
                   strcmp(item->fts_name, SW_PFS_HIDDEN_DIRECTORY) == 0) {
            (void)fts_set(tree, item, FTS_SKIP);
        } else if (inode && item->fts_info != FTS_DP &&
                   (is_hidden || g_hash_table_contains(listing->inodes, inode))) {
            g_hash_table_add(listing->inodes, inode);
            print_path(listing, item->fts_path);
        }
    }
    if (tree)
        fts_close(tree);
    return listed;
}

bool
command_exempt(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_buffer(call->volume, error);
    SW_AUTO_FD hidden_fd = volume ? pfs_open_hidden(volume, error) : -1;
    if (hidden_fd < 0)
        return false;

    g_autoptr(GHashTable) inodes = g_hash_table_new(NULL, NULL);
    g_autofree char *root = g_strdup(pfs_of_volume(volume).root);
    g_autofree char *home = g_build_filename(root, SW_PFS_HIDDEN_DIRECTORY, NULL);
    struct listing listing = {call, inodes};
    return list(&listing, home, true, error) && list(&listing, root, false, error);
}
