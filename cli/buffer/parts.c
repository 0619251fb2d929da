#include "cli/buffer/parts.h"

#include "cli/query.h"
#include "lib/common/io.h"
#include "lib/program/foreach.h"

#define RETRY_US (G_USEC_PER_SEC / 10)

GPtrArray *
parts_list_own_files(const struct invocation *call, GError **error)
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

/* A file's stripes; or the file itself, as the one part that has no brick. */
static GArray *
list_parts(const char *path)
{
    uint64_t stripe_bytes;
    GArray *parts = stripes_list(path, &stripe_bytes);
    struct stat status = {0};

    if (parts->len == 0) {
        (void)lstat(path, &status);
        g_array_append_vals(parts,
                            &(struct stripe){.bytes = sw_min((uint64_t)status.st_size,
                                                             (uint64_t)status.st_blocks * 512)},
                            1);
    }
    return parts;
}

json_t *
parts_query(const char *path, const struct stripe *part, const char *question, GError **error)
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
            g_autoptr(json_t) answer = parts_query(path, part, "prefetch", error);

            if (!answer)
                return false;
            if ((asks = waits && is_stub(path, part)))
                g_usleep(RETRY_US);
        }
    }
    return true;
}

/* The first pass requests every file, so that the bricks recall in parallel. The second waits. */
bool
parts_recall(const GPtrArray *files, GError **error)
{
    for (int waits = 0; waits <= 1; waits++) {
        SW_FOREACH_POINTER (const char, path, files) {
            if (!recall_parts(path, waits, error))
                return false;
        }
    }
    return true;
}

GArray *
parts_list_shares(const char *path)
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

bool
parts_have_stub(const char *path)
{
    g_autoptr(GArray) parts = list_parts(path);

    SW_FOREACH_ELEMENT (struct stripe, part, parts) {
        if (is_stub(path, part))
            return true;
    }
    return false;
}
