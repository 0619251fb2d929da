/* spillway pin, unpin and prefetch. They work through a mount, as whoever runs them. */
#include "cli/cli.h"
#include "cli/mount.h"
#include "cli/query.h"
#include "lib/buffer/job.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#define RETRY_US (G_USEC_PER_SEC / 10)

const struct option_row prefetch_options[] = {
    {"", "Leave out versions that a newer one has superseded", {"newest"}},
    {NULL},
};

/* The regular files at and below the arguments, provided that all are the caller's. */
static GPtrArray *
list_files(const struct invocation *call, GError **error)
{
    g_autoptr(GPtrArray) files = mount_list_files(call->arguments, false, error);
    struct stat status;

    for (guint i = 0; files && i < files->len;) {
        if (lstat(files->pdata[i], &status) < 0)
            g_ptr_array_remove_index(files, i); /* removed since it was listed */
        else if (!mount_check_owner(files->pdata[i++], &status, error))
            return NULL;
    }
    return g_steal_pointer(&files);
}

static bool
report(const struct invocation *call, const char *verb, const GPtrArray *files)
{
    print_result(call, json_pack("{si}", "files", (int)files->len), "%s %u file%s.", verb,
                 files->len, files->len == 1 ? "" : "s");
    return true;
}

/* The first pass requests every file, so that the bricks recall in parallel. The second waits. */
static bool
recall_files(const GPtrArray *files, GError **error)
{
    for (int waiting = 0; waiting <= 1; waiting++) {
        SW_FOREACH_POINTER (const char, path, files) {
            struct file_state state = {""};

            do {
                g_autoptr(json_t) answer = query_tier(path, "prefetch", error);
                if (!answer)
                    return false;
                if (!waiting || mount_state(path, &state) < 0 || strcmp(state.name, "stub") != 0)
                    break;
                g_usleep(RETRY_US);
            } while (true);
        }
    }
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

/* The daemon enforces the limits anyway. Checking first lets a refused command change nothing. */
static bool
check_limits(const GPtrArray *files, GError **error)
{
    g_autoptr(GHashTable) totals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    SW_FOREACH_POINTER (const char, path, files) {
        struct stat status = {0};
        g_autofree char *shown = sw_printable(path);
        g_autoptr(json_t) answer = query_tier(path, "where", error);
        if (!answer)
            return false;

        (void)lstat(path, &status);
        uint64_t bytes =
            json_is_true(json_object_get(answer, "pinned")) ? 0 : (uint64_t)status.st_size;
        uint64_t brick = sw_json_count(answer, "brick");
        uint64_t user_limit = sw_json_count(answer, "user_may_pin");
        uint64_t brick_limit = sw_json_count(answer, "brick_may_pin");
        if (!add_within(totals, g_strdup_printf("%" G_GUINT64_FORMAT " %u", brick, status.st_uid),
                        bytes, user_limit))
            return sw_fail(
                error,
                "nothing was pinned: user-pinned-limit allows only %s more on the brick of %s",
                sw_size_text(user_limit).text, shown);
        if (!add_within(totals, g_strdup_printf("%" G_GUINT64_FORMAT, brick), bytes, brick_limit))
            return sw_fail(
                error,
                "nothing was pinned: the brick of %s has room for only %s more of pinned files",
                shown, sw_size_text(brick_limit).text);
    }
    return true;
}

bool
command_pin(struct invocation *call, GError **error)
{
    g_autoptr(GPtrArray) files = list_files(call, error);
    if (!files || !check_limits(files, error))
        return false;

    SW_FOREACH_POINTER (const char, path, files) {
        struct sw_gfid gfid;

        if (!mount_gfid(path, &gfid, error) ||
            !mount_set_xattr(path, SW_PIN_XATTR, sw_pin_text(gfid).text, error))
            return false;
    }
    return recall_files(files, error) && report(call, "Pinned", files);
}

bool
command_unpin(struct invocation *call, GError **error)
{
    g_autoptr(GPtrArray) files = list_files(call, error);

    for (guint i = 0; files && i < files->len; i++) {
        if (!mount_set_xattr(files->pdata[i], SW_PIN_XATTR, NULL, error))
            return false;
    }
    return files && report(call, "Unpinned", files);
}

bool
command_prefetch(struct invocation *call, GError **error)
{
    g_autoptr(GPtrArray) files = list_files(call, error);

    for (guint i = files && option_flag(call, "newest") ? files->len : 0; i-- > 0;) {
        g_autoptr(json_t) answer = query_tier(files->pdata[i], "where", error);

        if (!answer)
            return false;
        if (json_is_true(json_object_get(answer, "superseded")))
            g_ptr_array_remove_index_fast(files, i);
    }
    return files && recall_files(files, error) && report(call, "Prefetched", files);
}
