#include "cli/buffer/orphans.h"

#include "cli/buffer/pfs.h"
#include "cli/buffer/status.h"
#include "cli/problems.h"
#include "lib/buffer/pfs/assembly.h"
#include "lib/buffer/pfs/copy.h"
#include "lib/buffer/pfs/shared_copy.h"
#include "lib/common/hex.h"
#include "lib/common/io.h"
#include "lib/program/gfid_set.h"
#include "lib/program/redis.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

struct sweep {
    struct sw_pfs pfs; /* of the brick that is being looked at */
    int hidden_fd;
    GHashTable
        *saved; /* gfids whose bytes survive: in a live brick's copy, or under a visible name */
    uint64_t kept_files;
};

static int
add_id(int directory_fd, const char *name, void *ids)
{
    uint64_t id;
    const char *rest = sw_id_parse(name, &id);

    if (rest && !*rest)
        g_array_append_val((GArray *)ids, id);
    return 0;
}

static bool
is_live(const json_t *status, uint64_t id)
{
    return cluster_find(json_object_get(status, "bricks"), "id", sw_id_text(id).text);
}

static int
note_saved(struct sw_gfid gfid, uint64_t copy_id, void *context)
{
    gfid_set_add(((struct sweep *)context)->saved, gfid);
    return 0;
}

static int
note_if_visible(struct sw_gfid gfid, uint64_t copy_id, void *context)
{
    const struct sweep *sweep = context;
    struct stat status;

    return sw_pfs_stat(sweep->hidden_fd, sw_pfs_copy_path(&sweep->pfs, gfid, copy_id, "").text,
                       &status) == 0 &&
                   status.st_nlink > 1
               ? note_saved(gfid, copy_id, context)
               : 0;
}

/* A copy that is a file's last is moved to SW_PFS_LOST instead. */
static int
remove_copy(struct sw_gfid gfid, uint64_t copy_id, void *context)
{
    struct sweep *sweep = context;
    struct sw_pfs_path path = sw_pfs_copy_path(&sweep->pfs, gfid, copy_id, "");
    g_autofree char *kept = g_strconcat(SW_PFS_LOST, strrchr(path.text, '/'), NULL);
    int rc = 0;

    struct sw_window window;

    if (copy_id != SW_SYMLINK_COPY_ID &&
        sw_window_read(&sweep->pfs, sweep->hidden_fd, gfid, copy_id, &window) < 0 &&
        !g_hash_table_contains(sweep->saved, &gfid)) {
        rc = sw_pfs_ensure_directory(sweep->hidden_fd, SW_PFS_LOST);
        rc = rc < 0 ? rc : sw_pfs_rename(sweep->hidden_fd, path.text, sweep->hidden_fd, kept, 0);
        sweep->kept_files += rc == 0;
    }
    SW_AUTO_FD lock_fd = sw_shared_copy_lock(sweep->hidden_fd, gfid);
    (void)sw_shared_copy_leave(&sweep->pfs, sweep->hidden_fd, gfid, copy_id);
    return rc < 0 && rc != -ENOENT ? rc
                                   : sw_copy_remove(&sweep->pfs, sweep->hidden_fd, gfid, copy_id);
}

/* Names of two characters are the subdirectories that hold the copies. */
static int
remove_name(int directory_fd, const char *name, void *unused)
{
    return sw_pfs_unlink(directory_fd, name, strlen(name) == 2 ? AT_REMOVEDIR : 0);
}

static int
remove_brick(struct sweep *sweep, redisContext *redis, const struct volume *volume)
{
    struct sw_pfs_path directory = sw_pfs_brick_directory(&sweep->pfs);
    g_autofree char *prefix = g_strdup_printf(SW_REDIS_BRICK, volume->name, sweep->pfs.brick_id);
    int rc = sw_pfs_each_copy(&sweep->pfs, sweep->hidden_fd, remove_copy, sweep);

    if (redis)
        freeReplyObject(
            sw_redis_command(redis, "UNLINK %s:files %s:cold %s:token", prefix, prefix, prefix));
    rc = rc < 0 ? rc : sw_pfs_each_name(sweep->hidden_fd, directory.text, remove_name, NULL);
    return rc < 0 ? rc : sw_pfs_unlink(sweep->hidden_fd, directory.text, AT_REMOVEDIR);
}

bool
orphans_find(const struct invocation *call, const struct volume *volume, bool remove,
             struct orphans *found, GError **error)
{
    g_autoptr(GHashTable) saved = gfid_set_new();
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    SW_AUTO_FD hidden_fd = pfs_open_hidden(volume, error);
    struct sweep sweep = {pfs_of_volume(volume), hidden_fd, saved};
    if (hidden_fd < 0)
        return false;

    /* The PFS is listed before the volume is loaded, so a new brick is not taken for a lost one. */
    int rc = sw_pfs_each_name(hidden_fd, "copies", add_id, ids);
    g_autoptr(volume_t) current = volume_load(volume->name, error);
    g_autoptr(json_t) status = current ? buffer_status(call, current) : NULL;
    g_autofree char *listed = problems_format(json_object_get(status, "problems"));
    if (!current || json_array_size(json_object_get(status, "bricks")) != current->bricks->len)
        return current && sw_fail(error, "not every brick answers:%s", listed);

    *found = (struct orphans){0};
    for (guint i = 0; i < ids->len; i++)
        found->bricks += !is_live(status, g_array_index(ids, uint64_t, i));

    bool removes = remove && found->bricks > 0;
    g_autoptr(redisContext) redis = removes ? sw_redis_connect(&call->config, NULL) : NULL;
    for (guint i = 0; rc == 0 && removes && i < ids->len; i++) {
        sweep.pfs.brick_id = g_array_index(ids, uint64_t, i);
        rc = sw_pfs_each_copy(&sweep.pfs, hidden_fd,
                              is_live(status, sweep.pfs.brick_id) ? note_saved : note_if_visible,
                              &sweep);
    }
    for (guint i = 0; rc == 0 && removes && i < ids->len; i++) {
        sweep.pfs.brick_id = g_array_index(ids, uint64_t, i);
        rc = is_live(status, sweep.pfs.brick_id) ? 0 : remove_brick(&sweep, redis, volume);
    }
    found->kept_files = sweep.kept_files;
    return rc == 0 || sw_fail(error, "cannot go through %s/" SW_PFS_HIDDEN_DIRECTORY ": %s",
                              sweep.pfs.root, sw_pfs_strerror(rc));
}
