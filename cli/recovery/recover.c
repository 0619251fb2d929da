/* spillway recover. */
#include "cli/mount.h"
#include "cli/recovery/input.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"
#include "lib/program/process.h"
#include "lib/recovery/lustre/client_auth.h"

#define PARALLEL_FILES 16
#define NOT_ENABLED "recovery is not enabled on the volume: see `spillway enable --help`"

const struct option_row recover_options[] = {
    {"", "Show the recoveries that are under way", {"status"}},
    {NULL},
};

static char *
progress_text(const json_t *recovery)
{
    const json_t *left = json_object_get(recovery, "seconds_left");

    if (json_object_get(recovery, "cause"))
        return g_strconcat("failed: ", sw_json_text(recovery, "cause"), NULL);
    if (strcmp(sw_json_text(recovery, "state"), "recovering") != 0)
        return g_strdup_printf("%s patched; all of it can be read",
                               sw_size_text(sw_json_count(recovery, "patched_bytes")).text);
    return g_strdup_printf("%s patched, about %s to go%s%s",
                           sw_size_text(sw_json_count(recovery, "patched_bytes")).text,
                           sw_size_text(sw_json_count(recovery, "left_bytes")).text,
                           json_is_number(left) ? " in " : "",
                           json_is_number(left) ? sw_duration_text(json_number_value(left)).text
                                                : "");
}

json_t *
recovery_status(const char *mount, GError **error)
{
    g_autoptr(GError) cause = NULL;
    json_t *status = input_ask(mount, "status", &cause);

    if (!status)
        sw_fail(error, "%s", cause ? cause->message : NOT_ENABLED);
    return status;
}

void
recovery_print_status(const json_t *status)
{
    g_print("Inputs: %" G_GUINT64_FORMAT ". %s down: %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
            ". Recoveries: %" G_GUINT64_FORMAT " active, %" G_GUINT64_FORMAT
            " failed. Fetched: %s.\n",
            sw_json_count(status, "inputs"),
            strcmp(sw_json_text(status, "targets"), "OSTs") == 0 ? "OSTs" : "Bricks",
            sw_json_count(status, "bricks_down"), sw_json_count(status, "bricks"),
            sw_json_count(status, "active_recoveries"), sw_json_count(status, "failed_recoveries"),
            sw_size_text(sw_json_count(status, "total_fetched_bytes")).text);
    SW_FOREACH_JSON (recovery, json_object_get(status, "recoveries")) {
        g_autofree char *text = progress_text(recovery);
        g_print("  %s: %s\n", sw_json_text(recovery, "name"), text);
    }
}

static char *
find_mount(const char *volume, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(mounted_path_t) mount = mount_find(volume, &cause);
    SW_AUTO_FD control_fd = mount ? -1 : sw_client_auth_open(NULL, volume);

    if (mount || control_fd >= 0)
        return mount ? g_strdup(mount->absolute)
                     : g_file_read_link(sw_fd_path(control_fd, NULL).text, error);
    sw_fail(error, "%s",
            control_fd == -ENOTUNIQ ? "several Lustre file systems have Spillway: give a path"
                                    : cause->message);
    return NULL;
}

static bool
show_status(struct invocation *call, GError **error)
{
    g_autofree char *mount = call->arguments[0] ? mount_resolve_input(call->arguments[0], error)
                                                : find_mount(call->volume, error);
    g_autoptr(json_t) status = mount ? recovery_status(mount, error) : NULL;

    if (status && call->json)
        print_json(json_incref(status));
    else if (status)
        recovery_print_status(status);
    return status != NULL;
}

struct repair_totals {
    GMutex lock;
    unsigned repaired;
    unsigned sourceless;
    GPtrArray *failures;
};

static char *
repair(const char *path, struct repair_totals *totals)
{
    for (bool damaged = false;;) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) answer = input_ask(path, "recover", &error);
        const char *state = sw_json_text(answer, "state");

        if (!answer)
            return g_strdup(error ? error->message : NOT_ENABLED);
        if (json_object_get(answer, "cause"))
            return g_strdup(sw_json_text(answer, "cause"));
        if (json_is_true(json_object_get(answer, "damaged")))
            return g_strdup("part of it is lost, and it has no source");
        damaged = damaged || sw_json_count(answer, "patched_bytes") > 0;
        if (strcmp(state, "checking") == 0)
            g_usleep(G_USEC_PER_SEC / 10);
        if (strcmp(state, "checking") == 0 || strcmp(state, "recovering") == 0)
            continue;

        LOCK_SCOPE(&totals->lock);
        totals->repaired += damaged;
        totals->sourceless += strcmp(state, "none") == 0;
        return NULL;
    }
}

static void
recover(gpointer path, gpointer context)
{
    struct repair_totals *totals = context;
    g_autofree char *cause = repair(path, totals);
    g_autofree char *shown = sw_printable(path);
    LOCK_SCOPE(&totals->lock);

    if (cause)
        g_ptr_array_add(totals->failures, g_strconcat(shown, ": ", cause, NULL));
}

bool
command_recover(struct invocation *call, GError **error)
{
    if (option_flag(call, "status"))
        return show_status(call, error);
    call->misused = !call->arguments[0];
    if (call->misused)
        return sw_fail(error, "name the files or directories to check, or give --status");
    g_autoptr(GPtrArray) paths = mount_list_files(call->arguments, true, error);
    if (!paths)
        return false;

    g_autoptr(GPtrArray) failures = g_ptr_array_new_with_free_func(g_free);
    struct repair_totals totals = {.failures = failures};
    GThreadPool *pool = g_thread_pool_new(recover, &totals, PARALLEL_FILES, TRUE, NULL);
    for (guint i = 0; i < paths->len; i++)
        g_thread_pool_push(pool, paths->pdata[i], NULL);
    g_thread_pool_free(pool, FALSE, TRUE);

    for (guint i = 1; i < MIN(failures->len, 10); i++)
        g_printerr("%s: %s\n", g_get_prgname(), (const char *)failures->pdata[i]);
    if (failures->len > 0)
        return sw_fail(error, "%s\n%u of %u files cannot be made whole: stage them in again",
                       (const char *)failures->pdata[0], failures->len, paths->len);
    print_result(call,
                 json_pack("{si si si}", "files", (int)paths->len, "repaired_files",
                           (int)totals.repaired, "files_without_source", (int)totals.sourceless),
                 "%u file%s can be read: %u repaired, %u without a source.", paths->len,
                 paths->len == 1 ? "" : "s", totals.repaired, totals.sourceless);
    return true;
}
