/* spillway scrub. */
#include "cli/mount.h"
#include "cli/problems.h"
#include "cli/resilience/encoders.h"
#include "cli/resilience/queries.h"
#include "lib/common/io.h"
#include "lib/program/foreach.h"

static void
add_counts(json_t *total, const json_t *counts, const char *where)
{
    static const char *const keys[] = {"checked_chunks", "damaged_shards", "repaired_chunks",
                                       "unrepaired_chunks", "unused_shards"};

    for (size_t i = 0; i < SW_COUNT(keys); i++)
        sw_json_set_count(total, keys[i],
                          sw_json_count(total, keys[i]) + sw_json_count(counts, keys[i]));
    if (json_object_get(counts, "cause"))
        json_array_append_new(json_object_get(total, "problems"),
                              json_sprintf("%s: %s", where, sw_json_text(counts, "cause")));
}

static bool
scrub_files(const struct invocation *call, json_t *total, GError **error)
{
    g_autoptr(GPtrArray) paths = mount_list_files(call->arguments, false, error);

    for (guint i = 0; paths && i < paths->len; i++) {
        g_autoptr(json_t) counts = resilience_query_chunks(paths->pdata[i], "scrub", error);
        g_autofree char *shown = sw_printable(paths->pdata[i]);

        if (!counts)
            return false;
        add_counts(total, counts, shown);
    }
    return paths != NULL;
}

static bool
scrub_volume(struct invocation *call, json_t *total, GError **error)
{
    g_autoptr(volume_t) volume = resilience_load_volume(call, error);
    g_autoptr(GError) unreachable = NULL;

    if (!volume)
        return false;

    g_autoptr(json_t) bricks = encoders_scrub(call, volume, &unreachable);
    SW_FOREACH_JSON (brick, bricks) {
        g_autofree char *name = cluster_brick_name(brick);
        add_counts(total, json_object_get(brick, "scrub"), name);
    }
    if (unreachable)
        json_array_append_new(json_object_get(total, "problems"),
                              json_string(unreachable->message));
    return true;
}

bool
command_scrub(struct invocation *call, GError **error)
{
    g_autoptr(json_t) total = json_pack("{s[]}", "problems");

    add_counts(total, NULL, "");
    if (!(call->arguments[0] ? scrub_files(call, total, error) : scrub_volume(call, total, error)))
        return false;
    print_result(call, json_incref(total),
                 "Checked %" G_GUINT64_FORMAT " coded chunks of replicas: %" G_GUINT64_FORMAT
                 " shards were damaged or missing, %" G_GUINT64_FORMAT
                 " chunks were repaired and %" G_GUINT64_FORMAT " were not.",
                 sw_json_count(total, "checked_chunks"), sw_json_count(total, "damaged_shards"),
                 sw_json_count(total, "repaired_chunks"),
                 sw_json_count(total, "unrepaired_chunks"));

    g_autofree char *listed = problems_format(json_object_get(total, "problems"));
    return !*listed || sw_fail(error, "not everything is whole:%s", listed);
}
