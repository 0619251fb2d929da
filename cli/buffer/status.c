#include "cli/buffer/status.h"

#include "cli/problems.h"
#include "lib/program/foreach.h"

static void
add_answer(const struct volume *volume, const struct cluster_answer *answer, json_t *bricks,
           json_t *problems)
{
    g_autoptr(GError) error = NULL;

    if (!cluster_has_replied(answer, &error) ||
        !cluster_collect(volume, answer->server, answer->reply, bricks, &error))
        problems_add(problems, "%s", error->message);
    SW_FOREACH_JSON (problem, json_object_get(answer->reply, "problems")) {
        if (json_is_string(problem))
            problems_add(problems, "%s: %s", answer->server->host, json_string_value(problem));
    }
}

json_t *
buffer_status(const struct invocation *call, const struct volume *volume)
{
    g_autoptr(json_t) request = json_pack("{ss}", "op", "status");
    g_autoptr(GArray) answers = cluster_ask_all(call, volume, request);
    const char *pfs = volume_option(volume, TIER_OPTION ".pfs");
    json_t *bricks = json_array();
    json_t *problems = json_array();

    SW_FOREACH_ELEMENT (const struct cluster_answer, answer, answers)
        add_answer(volume, answer, bricks, problems);

    json_t *status = json_pack(
        "{ss so sb sb si si si}", "volume", volume->name, "pfs", sw_json_printable(pfs ? pfs : ""),
        "healthy", json_array_size(problems) == 0, "complete",
        json_array_size(bricks) == volume->bricks->len && cluster_all_true(bricks, "current"),
        "capacity_bytes", 0, "used_bytes", 0, "dirty_bytes", 0);
    const char *key;
    json_t *value;

    /* Every count that the bricks report gets a total. */
    json_object_foreach (json_array_get(bricks, 0), key, value) {
        if (json_is_integer(value))
            sw_json_set_count(
                status, key,
                (g_str_has_prefix(key, "oldest_") ? cluster_max : cluster_sum)(bricks, key));
    }

    json_object_set_new(status, "problems", problems);
    json_object_set_new(status, "bricks", bricks);
    return status;
}

static void
print_row(const char *name, const json_t *figures)
{
    g_print("%10s %10s %10s %10s %6" G_GUINT64_FORMAT " %6" G_GUINT64_FORMAT "  %s\n",
            member_size_text(figures, "capacity_bytes").text,
            member_size_text(figures, "used_bytes").text,
            member_size_text(figures, "dirty_bytes").text,
            member_size_text(figures, "stub_bytes").text, sw_json_count(figures, "held_writes"),
            sw_json_count(figures, "queued_writes"), name);
}

void
buffer_status_print(const json_t *status)
{
    g_print("%10s %10s %10s %10s %6s %6s  %s\n", "capacity", "used", "undrained", "in stubs",
            "held", "queued", "brick");
    SW_FOREACH_JSON (brick, json_object_get(status, "bricks")) {
        g_autofree char *name = cluster_brick_name(brick);
        g_autofree char *label = g_strconcat(
            name, json_is_true(json_object_get(brick, "draining")) ? " (draining)" : "",
            json_is_true(json_object_get(brick, "paused")) ? " (demotion is paused)" : "", NULL);
        print_row(label, brick);
    }
    print_row(json_is_true(json_object_get(status, "complete")) ? "all" : "all (incomplete)",
              status);
    g_print("\nFiles: %" G_GUINT64_FORMAT " dirty, %" G_GUINT64_FORMAT " clean, %" G_GUINT64_FORMAT
            " stub, %" G_GUINT64_FORMAT " direct\n",
            sw_json_count(status, "dirty_files"), sw_json_count(status, "clean_files"),
            sw_json_count(status, "stub_files"), sw_json_count(status, "direct_files"));
}
