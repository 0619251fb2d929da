/* spillway usage: who is filling the buffer. */
#include "cli/cluster.h"
#include "cli/monitor/jobs.h"
#include "lib/common/io.h"
#include "lib/program/foreach.h"

static int
largest_first(gconstpointer a, gconstpointer b)
{
    return sw_order(sw_json_count(b, "ssd_bytes"), sw_json_count(a, "ssd_bytes"));
}

static json_t *
sort_by_size(json_t *taken)
{
    g_autoptr(json_t) unsorted = taken;
    g_autoptr(GList) list = NULL;
    json_t *sorted = json_array();

    SW_FOREACH_JSON (item, unsorted)
        list = sw_json_count(item, "ssd_bytes") > 0 ? g_list_prepend(list, item) : list;
    list = g_list_sort(g_list_reverse(list), largest_first);
    for (const GList *link = list; link; link = link->next)
        json_array_append(sorted, link->data);
    return sorted;
}

static void
print_row(const json_t *totals, uint64_t capacity, const char *indent, const char *name)
{
    g_print(
        "%10s %5.0f%% %10s %10s  %s%s\n", member_size_text(totals, "ssd_bytes").text,
        100.0 * (double)sw_json_count(totals, "ssd_bytes") / (double)sw_max(capacity, 1),
        json_object_get(totals, "dirty_bytes") ? member_size_text(totals, "dirty_bytes").text : "",
        sw_json_count(totals, "pinned_bytes") ? member_size_text(totals, "pinned_bytes").text : "",
        indent, name);
}

static void
print_usage(const json_t *usage)
{
    uint64_t capacity = sw_json_count(usage, "capacity_bytes");
    uint64_t others = sw_json_count(usage, "ssd_bytes");

    g_print("%10s %6s %10s %10s  %s\n", "on SSD", "share", "undrained", "pinned", "user and jobs");
    SW_FOREACH_JSON (user, json_object_get(usage, "users")) {
        print_row(user, capacity, "", sw_json_text(user, "user"));
        others = sw_sub_sat(others, sw_json_count(user, "ssd_bytes"));
        SW_FOREACH_JSON (job, json_object_get(usage, "jobs")) {
            if (sw_json_count(job, "owner") != sw_json_count(user, "owner"))
                continue;
            g_autofree char *label =
                jobs_label(sw_json_text(job, "name"), (uint32_t)sw_json_count(job, "owner"));
            print_row(job, capacity, "  ", label);
        }
    }
    g_autoptr(json_t) rest = json_pack("{sI}", "ssd_bytes", (json_int_t)others);
    if (others > 0)
        print_row(rest, capacity, "", "other users");
    print_row(usage, capacity, "", "all");
    if (json_object_get(usage, "problem"))
        g_print("This is not complete: %s\n", sw_json_text(usage, "problem"));
}

bool
command_usage(struct invocation *call, GError **error)
{
    g_auto(buffer_t) buffer = {0};
    g_autoptr(json_t) reply =
        buffer_open(&buffer, call, call->volume, error) ? jobs_ask(&buffer, 0, error) : NULL;
    if (!reply)
        return false;

    const json_t *bricks = json_object_get(reply, "bricks");
    g_autoptr(json_t) usage = json_pack(
        "{sI sI so so sO*}", "capacity_bytes", (json_int_t)cluster_sum(bricks, "capacity_bytes"),
        "ssd_bytes", (json_int_t)cluster_sum(bricks, "ssd_bytes"), "users",
        sort_by_size(jobs_sum_users(bricks)), "jobs", sort_by_size(jobs_sum(bricks)), "problem",
        json_object_get(reply, "problem"));
    if (call->json)
        print_json(json_incref(usage));
    else
        print_usage(usage);
    return true;
}
