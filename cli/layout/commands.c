/* spillway layout show, advise, build and drop: queries to the layout builder of a file's brick. */
#include "cli/cli.h"
#include "cli/mount.h"
#include "cli/query.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/layout/protocol.h"
#include "lib/program/foreach.h"

#include <inttypes.h>

static json_t *
ask_builder(const char *path, const char *query, GError **error)
{
    json_t *answer = query_feature(path, SW_LAYOUT_PREFIX, "partial replicas", query, error);

    if (answer)
        json_object_set_new(answer, "path", sw_json_printable(path));
    return answer;
}

static void
print_prediction(const json_t *item)
{
    uint64_t parts = sw_json_count(item, "parts");
    double before = sw_json_number(item, "predicted_before_seconds");
    double after = sw_json_number(item, "predicted_after_seconds");

    g_print("%s", sw_size_text(sw_json_count(item, "replica_bytes")).text);
    if (parts > 0)
        g_print(" in %" PRIu64 " part%s", parts, parts == 1 ? "" : "s");
    g_print(", predicted gain %.1fx (%.3g s to %.3g s)", after > 0 ? before / after : 1, before,
            after);
}

static void
print_reader(const json_t *reader)
{
    const json_t *patterns = json_object_get(reader, "patterns");
    const char *manner =
        json_is_true(json_object_get(reader, "collective")) ? ", collective MPI-IO" : ", MPI-IO";

    g_print("  process %" PRIu64 "%s, set %" PRIu64 ": %s", sw_json_count(reader, "pid"),
            json_is_true(json_object_get(reader, "mpi")) ? manner : "",
            sw_json_count(reader, "set"), sw_json_text(reader, "verdict"));
    if (json_object_get(reader, "replica_bytes")) {
        g_print("; ");
        print_prediction(reader);
    }
    SW_FOREACH_JSON (pattern, patterns)
        g_print("\n    %s", json_string_value(pattern));
    if (sw_json_count(reader, "pattern_count") > json_array_size(patterns))
        g_print("\n    and %" PRIu64 " more",
                sw_json_count(reader, "pattern_count") - json_array_size(patterns));
    g_print("\n");
}

static void
print_replica(const json_t *replica)
{
    g_print("  ");
    print_prediction(replica);
    if (sw_json_number(replica, "measured_gain") > 0)
        g_print(", measured %.1fx", sw_json_number(replica, "measured_gain"));
    else
        g_print(", not measured yet");
    g_print("; %s read from it\n", sw_size_text(sw_json_count(replica, "served_bytes")).text);
}

static void
print_list(const char *title, const json_t *items, uint64_t count, void (*print)(const json_t *))
{
    g_print("%s%s\n", title, count ? "" : " none");
    SW_FOREACH_JSON (item, items)
        print(item);
    if (count > json_array_size(items))
        g_print("  and %" PRIu64 " more\n", count - json_array_size(items));
}

static void
print_plot(const json_t *answer)
{
    const json_t *rows = json_object_get(answer, "plot");
    const json_t *row;
    size_t i;

    if (json_array_size(rows) == 0)
        return;
    json_array_foreach (rows, i, row) {
        const char *bottom = i + 1 == json_array_size(rows) ? "0" : "";

        g_print("%10s |%s\n",
                i == 0 ? sw_size_text(sw_json_count(answer, "size_bytes")).text : bottom,
                json_string_value(row));
    }
    g_autofree char *axis = g_strnfill(json_string_length(json_array_get(rows, 0)), '-');
    g_print("%10s +%s %.3g s\n%10s  * from the file, o from a replica\n", "", axis,
            sw_json_number(answer, "plot_seconds"), "");
}

static void
print_advice(const json_t *answer)
{
    print_list("Readers, with patterns as OFFSET+LENGTH COUNTxSTRIDE:",
               json_object_get(answer, "readings"), sw_json_count(answer, "reading_count"),
               print_reader);
    if (!json_is_true(json_object_get(answer, "calibrated")))
        g_print("Predictions are for a disk, until an admin runs `spillway calibrate`.\n");
}

static void
print_all(const json_t *answer)
{
    print_plot(answer);
    print_advice(answer);
    print_list("Replicas:", json_object_get(answer, "replicas"),
               sw_json_count(answer, "replica_count"), print_replica);
    if (sw_json_count(answer, "unpaid_count") > 0)
        g_print("Dropped because they did not pay: %" PRIu64 "\n",
                sw_json_count(answer, "unpaid_count"));
}

static void
print_built(const json_t *answer)
{
    uint64_t built = sw_json_count(answer, "built");

    g_print("%s: %" PRIu64 " replica%s built%s\n", sw_json_text(answer, "path"), built,
            built == 1 ? "" : "s", built ? "" : "; see `spillway layout advise`");
}

static void
print_dropped(const json_t *answer)
{
    g_print("%s: no replicas, and no trace\n", sw_json_text(answer, "path"));
}

static bool
ask_each_file(const struct invocation *call, const char *query, void (*print)(const json_t *),
              GError **error)
{
    g_autoptr(GPtrArray) files = mount_list_files(call->arguments, false, error);

    for (guint i = 0; files && i < files->len; i++) {
        g_autoptr(json_t) answer = ask_builder(files->pdata[i], query, error);

        /* This does not spin: each answer waits for the builder's next poll. */
        while (json_is_true(json_object_get(answer, "busy"))) {
            json_decref(answer);
            answer = ask_builder(files->pdata[i], "state", error);
        }
        if (!answer)
            return false;
        json_object_del(answer, "busy");
        if (call->json) {
            print_json(json_incref(answer));
            continue;
        }
        if (strcmp(query, "show") == 0)
            g_print("%s%s\n", i ? "\n" : "", sw_json_text(answer, "path"));
        print(answer);
    }
    return files;
}

bool
command_layout_show(struct invocation *call, GError **error)
{
    return ask_each_file(call, "show", print_all, error);
}

bool
command_layout_advise(struct invocation *call, GError **error)
{
    return ask_each_file(call, "show", print_advice, error);
}

bool
command_layout_build(struct invocation *call, GError **error)
{
    return ask_each_file(call, "build", print_built, error);
}

bool
command_layout_drop(struct invocation *call, GError **error)
{
    return ask_each_file(call, "drop", print_dropped, error);
}
