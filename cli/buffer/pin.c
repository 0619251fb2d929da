/* spillway pin and unpin. They work through a mount, as whoever runs them. */
#include "cli/buffer/parts.h"
#include "cli/mount.h"
#include "lib/buffer/job.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

static bool
report(const struct invocation *call, const char *verb, const GPtrArray *files)
{
    print_result(call, json_pack("{si}", "files", (int)files->len), "%s %u file%s.", verb,
                 files->len, files->len == 1 ? "" : "s");
    return true;
}

/* Adds the bytes to a total in the table, and says whether that is still within the limit. */
static bool
add_within(GHashTable *totals, char *taken_key, uint64_t bytes, uint64_t limit)
{
    uint64_t *known = g_hash_table_lookup(totals, taken_key);
    uint64_t total = bytes + (known ? *known : 0);

    g_hash_table_replace(totals, taken_key, g_memdup2(&total, sizeof(total)));
    return total <= limit;
}

static bool
check_share(GHashTable *totals, const char *path, const struct stripe *share, GError **error)
{
    struct stat status = {0};
    g_autofree char *shown = sw_printable(path);
    g_autoptr(json_t) answer = parts_query(path, share, "where", error);

    if (!answer)
        return false;
    (void)lstat(path, &status);

    uint64_t bytes = json_is_true(json_object_get(answer, "pinned")) ? 0 : share->bytes;
    uint64_t brick = sw_json_count(answer, "brick");
    uint64_t user_limit = sw_json_count(answer, "user_may_pin");
    uint64_t brick_limit = sw_json_count(answer, "brick_may_pin");
    if (!add_within(totals, g_strdup_printf("%" G_GUINT64_FORMAT " %u", brick, status.st_uid),
                    bytes, user_limit))
        return sw_fail(
            error, "nothing was pinned: user-pinned-limit allows only %s more on the brick of %s",
            sw_size_text(user_limit).text, shown);
    return add_within(totals, g_strdup_printf("%" G_GUINT64_FORMAT, brick), bytes, brick_limit) ||
           sw_fail(error,
                   "nothing was pinned: the brick of %s has room for only %s more of pinned files",
                   shown, sw_size_text(brick_limit).text);
}

/* The daemon enforces the limits anyway. Checking first lets a refused command change nothing. */
static bool
check_limits(const GPtrArray *files, GError **error)
{
    g_autoptr(GHashTable) totals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    SW_FOREACH_POINTER (const char, path, files) {
        g_autoptr(GArray) shares = parts_list_shares(path);

        SW_FOREACH_ELEMENT (const struct stripe, share, shares) {
            if (!check_share(totals, path, share, error))
                return false;
        }
    }
    return true;
}

bool
command_pin(struct invocation *call, GError **error)
{
    g_autoptr(GPtrArray) files = parts_list_own_files(call, error);
    if (!files || !check_limits(files, error))
        return false;

    SW_FOREACH_POINTER (const char, path, files) {
        struct sw_gfid gfid;

        if (!mount_gfid(path, &gfid, error) ||
            !mount_set_xattr(path, SW_PIN_XATTR, sw_pin_text(gfid).text, error))
            return false;
    }
    return parts_recall(files, error) && report(call, "Pinned", files);
}

bool
command_unpin(struct invocation *call, GError **error)
{
    g_autoptr(GPtrArray) files = parts_list_own_files(call, error);

    for (guint i = 0; files && i < files->len; i++) {
        if (!mount_set_xattr(files->pdata[i], SW_PIN_XATTR, NULL, error))
            return false;
    }
    return files && report(call, "Unpinned", files);
}
