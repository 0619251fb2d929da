/* spillway pin, unpin and prefetch. They work through a mount, as whoever runs them. */
#include "cli/buffer/stripes.h"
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

/* A file's stripes; or the file itself, as the one part that has no brick. */
static GArray *
list_parts(const char *path)
{
    uint64_t stripe_bytes;
    GArray *parts = stripes_list(path, &stripe_bytes);
    struct stat status = {0};

    if (parts->len == 0) {
        (void)lstat(path, &status);
        g_array_append_vals(parts, &(struct stripe){.bytes = (uint64_t)status.st_size}, 1);
    }
    return parts;
}

static json_t *
query_part(const char *path, const struct stripe *part, const char *question, GError **error)
{
    g_autofree char *shown = sw_printable(path);

    if (part->number > 0 && !part->brick) {
        sw_fail(error, "%s: a stripe is %s: see `spillway where`", shown, part->state.name);
        return NULL;
    }
    return part->number > 0 ? stripes_query(path, part, question, error)
                            : query_tier(path, question, error);
}

static bool
is_stub(const char *path, struct stripe *part)
{
    int rc = part->number > 0 ? stripes_describe(path, part) : mount_state(path, &part->state);

    return rc == 0 && strcmp(part->state.name, "stub") == 0;
}

static bool
recall_parts(const char *path, bool waits, GError **error)
{
    g_autoptr(GArray) parts = list_parts(path);

    SW_FOREACH_ELEMENT (struct stripe, part, parts) {
        for (bool asks = !waits || is_stub(path, part); asks;) {
            g_autoptr(json_t) answer = query_part(path, part, "prefetch", error);

            if (!answer)
                return false;
            if ((asks = waits && is_stub(path, part)))
                g_usleep(RETRY_US);
        }
    }
    return true;
}

/* The first pass requests every file, so that the bricks recall in parallel. The second waits. */
static bool
recall_files(const GPtrArray *files, GError **error)
{
    for (int waits = 0; waits <= 1; waits++) {
        SW_FOREACH_POINTER (const char, path, files) {
            if (!recall_parts(path, waits, error))
                return false;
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

/* A part for each brick, with the bytes of all the file's parts there. */
static GArray *
list_shares(const char *path)
{
    g_autoptr(GArray) parts = list_parts(path);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    GArray *shares = g_array_new(FALSE, FALSE, sizeof(struct stripe));

    SW_FOREACH_ELEMENT (const struct stripe, part, parts) {
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, part->brick));

        if (place > 0)
            g_array_index(shares, struct stripe, place - 1).bytes += part->bytes;
        else
            g_hash_table_insert(places, (char *)part->brick,
                                GUINT_TO_POINTER(g_array_append_vals(shares, part, 1)->len));
    }
    return shares;
}

static bool
check_share(GHashTable *totals, const char *path, const struct stripe *share, GError **error)
{
    struct stat status = {0};
    g_autofree char *shown = sw_printable(path);
    g_autoptr(json_t) answer = query_part(path, share, "where", error);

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
        g_autoptr(GArray) shares = list_shares(path);

        SW_FOREACH_ELEMENT (const struct stripe, share, shares) {
            if (!check_share(totals, path, share, error))
                return false;
        }
    }
    return true;
}

/* A brick refuses a plain file that cannot fit, but it sees only one stripe at a time. */
static bool
check_fit(const char *path, GError **error)
{
    g_autoptr(GArray) shares = list_shares(path);
    g_autofree char *shown = sw_printable(path);

    SW_FOREACH_ELEMENT (const struct stripe, share, shares) {
        g_autoptr(json_t) answer = share->brick ? query_part(path, share, "where", NULL) : NULL;

        if (answer && !json_is_true(json_object_get(answer, "pinned")) &&
            share->bytes > sw_json_count(answer, "brick_may_pin"))
            return sw_fail(
                error, "%s: it is too large for its bricks, beside the files that are pinned there",
                shown);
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
    for (guint i = 0; files && i < files->len; i++) {
        if (!check_fit(files->pdata[i], error))
            return false;
    }
    return files && recall_files(files, error) && report(call, "Prefetched", files);
}
