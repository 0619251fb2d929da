/* spillway prefetch. It works through a mount, as whoever runs it. */
#include "cli/buffer/parts.h"
#include "cli/query.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#define MAX_NAMED 10

const struct option_row prefetch_options[] = {
    {"", "Leave out versions that a newer one has superseded", {"newest"}},
    {"SIZE",
     "Bring no more than this, and succeed without the rest",
     {"at-most", NULL, 0, "a size such as 100G", .parse = sw_parse_size, 1, INT64_MAX}},
    {NULL},
};

/* In order of use to a restart. */
enum rank {
    RANK_CHECKPOINT,
    RANK_OTHER,
    RANK_SUPERSEDED
};

struct candidate {
    const char *path;
    enum rank rank;
    uint64_t modified_ns;
    uint64_t bytes;
};

static int
most_useful_first(gconstpointer first, gconstpointer second)
{
    const struct candidate *a = first;
    const struct candidate *b = second;

    return sw_order(a->rank, b->rank) ?: sw_order(b->modified_ns, a->modified_ns);
}

static GArray *
rank_files(const GPtrArray *files, bool only_newest, GError **error)
{
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));

    SW_FOREACH_POINTER (const char, path, files) {
        g_autoptr(json_t) answer = query_tier(path, "where", error);
        struct stat status = {0};

        if (!answer)
            return NULL;
        (void)lstat(path, &status);
        struct candidate candidate = {
            path,
            json_is_true(json_object_get(answer, "superseded"))      ? RANK_SUPERSEDED
            : json_is_true(json_object_get(answer, "is_checkpoint")) ? RANK_CHECKPOINT
                                                                     : RANK_OTHER,
            sw_timespec_ns(status.st_mtim),
            sw_min((uint64_t)status.st_size, (uint64_t)status.st_blocks * 512)};
        if (!only_newest || candidate.rank != RANK_SUPERSEDED)
            g_array_append_val(candidates, candidate);
    }
    g_array_sort(candidates, most_useful_first);
    return g_steal_pointer(&candidates);
}

/* `taken` has the bytes for each brick, which grow only if the file fits on all of its own. */
static bool
take_room(GHashTable *taken, const char *path, bool *fits, GError **error)
{
    g_autoptr(GArray) shares = parts_list_shares(path);
    g_autofree gpointer *bricks = g_new0(gpointer, shares->len);

    *fits = true;
    SW_FOREACH_ELEMENT (struct stripe, share, shares) {
        g_autoptr(json_t) answer = parts_query(path, share, "where", error);
        if (!answer)
            return false;

        gpointer brick = bricks[share_index] = GSIZE_TO_POINTER(sw_json_count(answer, "brick"));
        share->bytes = json_is_true(json_object_get(answer, "pinned")) ? 0 : share->bytes;
        share->bytes += GPOINTER_TO_SIZE(g_hash_table_lookup(taken, brick));
        *fits = *fits && share->bytes <= sw_json_count(answer, "brick_may_pin");
    }
    SW_FOREACH_ELEMENT (const struct stripe, share, shares) {
        if (*fits)
            g_hash_table_insert(taken, bricks[share_index], GSIZE_TO_POINTER(share->bytes));
    }
    return true;
}

struct outcome {
    json_t *left_out; /* their paths */
    uint64_t left_out_bytes;
    uint64_t files;
    uint64_t bytes;
};

static bool
bring_what_fits(GArray *candidates, uint64_t most_bytes, struct outcome *outcome, GError **error)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();

    SW_FOREACH_ELEMENT (struct candidate, candidate, candidates) {
        bool fits = candidate->bytes <= most_bytes;

        if (fits && !take_room(taken, candidate->path, &fits, error))
            return false;
        if (fits) {
            most_bytes -= candidate->bytes;
            g_hash_table_add(chosen, candidate);
            g_ptr_array_add(paths, (char *)candidate->path);
        }
    }
    if (!parts_recall(paths, error))
        return false;

    /* Other jobs may have needed the room meanwhile. */
    SW_FOREACH_ELEMENT (const struct candidate, candidate, candidates) {
        bool is_there =
            g_hash_table_contains(chosen, candidate) && !parts_have_stub(candidate->path);

        outcome->files += is_there;
        *(is_there ? &outcome->bytes : &outcome->left_out_bytes) += candidate->bytes;
        if (!is_there)
            json_array_append_new(outcome->left_out, sw_json_printable(candidate->path));
    }
    return true;
}

static char *
describe_left_out(const struct outcome *outcome)
{
    size_t count = json_array_size(outcome->left_out);
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%zu file%s, %s, did not fit:", count, count == 1 ? "" : "s",
                    sw_size_text(outcome->left_out_bytes).text);
    for (size_t i = 0; i < MIN(count, MAX_NAMED); i++)
        g_string_append_printf(text, "\n  %s",
                               json_string_value(json_array_get(outcome->left_out, i)));
    if (count > MAX_NAMED)
        g_string_append_printf(text, "\n  and %zu more, which --json lists", count - MAX_NAMED);
    return g_string_free(text, FALSE);
}

bool
command_prefetch(struct invocation *call, GError **error)
{
    uint64_t most_bytes = UINT64_MAX;

    call->misused = !read_options(call, &most_bytes, error);
    g_autoptr(GPtrArray) files = call->misused ? NULL : parts_list_own_files(call, error);
    g_autoptr(GArray) candidates =
        files ? rank_files(files, option_flag(call, "newest"), error) : NULL;
    g_autoptr(json_t) left_out = json_array();
    struct outcome outcome = {left_out};

    if (!candidates || !bring_what_fits(candidates, most_bytes, &outcome, error))
        return false;
    bool is_whole = json_array_size(left_out) == 0;
    bool fails = !is_whole && most_bytes == UINT64_MAX;
    g_autofree char *rest = describe_left_out(&outcome);
    print_result(call,
                 json_pack("{sI sI sO}", "files", (json_int_t)outcome.files, "bytes",
                           (json_int_t)outcome.bytes, "left_out", left_out),
                 "Prefetched %" G_GUINT64_FORMAT " file%s, %s.%s%s", outcome.files,
                 outcome.files == 1 ? "" : "s", sw_size_text(outcome.bytes).text,
                 is_whole || fails ? "" : " ", is_whole || fails ? "" : rest);
    return !fails || sw_fail(error,
                             "%s\nThe SSDs have no more room beside the pinned files. The rest can "
                             "still be read, from the PFS",
                             rest);
}
