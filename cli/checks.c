#include "cli/checks.h"

#include "cli/buffer/coherence.h"
#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/common/io.h"
#include "lib/program/mount_table.h"

const struct setting required_settings[] = {
    {"features.ctime", "on", "on", "eviction would change files' times"},
    {"storage.gfid2path", "on", "on", "demoted files would have no name on the PFS"},
    {"storage.reserve", "0", "1", "a full brick would answer ENOSPC instead of waiting"},
    {"performance.flush-behind", "off", "on", "a file could be closed before its writes arrive"},
    {"performance.lazy-open", "off", "on", "a file that is being rewritten would look emptied"},
    {NULL},
};

/* Features that the admin chose, which `spillway enable` will not turn off for them. */
static const struct setting conflicts[] = {
    {"features.shard", "off", "off", "Spillway would see shards, not files"},
    {"features.bitrot", "off", "off", "it has not been made safe with stubs"},
    {"features.quota", "off", "off", "it would miscount evicted files"},
    {"features.trash", "off", "off", "it has not been made safe with stubs"},
    {"features.cloudsync", "off", "off", "it makes stubs of its own"},
    {"storage.linux-io_uring", "off", "off", "it has not been made safe with stubs"},
    {"cluster.brick-multiplex", "off", "off", "it has not been made safe with stubs"},
    {NULL},
};

/* Gluster has many words for on and off. */
static const char *
plain_value(const char *value)
{
    static const char *const yes[] = {"on", "yes", "true", "enable", "1", NULL};
    static const char *const no[] = {"off", "no", "false", "disable", "0", "0%", NULL};
    g_autofree char *lower = g_ascii_strdown(value, -1);

    if (g_strv_contains(yes, lower))
        return "on";
    return g_strv_contains(no, lower) ? "off" : value;
}

bool
setting_holds(const struct volume *volume, const struct setting *setting)
{
    const char *value = volume_option(volume, setting->key);

    return strcmp(plain_value(value ? value : setting->preset), plain_value(setting->value)) == 0;
}

bool
apply_settings(const struct volume *volume, const struct setting *settings, GError **error)
{
    for (; settings->key; settings++) {
        if (!setting_holds(volume, settings) &&
            !volume_run(volume, "set", settings->key, settings->value, error))
            return false;
    }
    return true;
}

void
check_each_setting(const struct volume *volume, const struct setting *settings, json_t *problems)
{
    for (; settings->key; settings++) {
        if (!setting_holds(volume, settings))
            json_array_append_new(problems, json_sprintf("set %s to %s on volume %s: otherwise %s",
                                                         settings->key, settings->value,
                                                         volume->name, settings->reason));
    }
}

void
check_volume(const struct volume *volume, json_t *problems)
{
    if (volume->dispersed || volume->has_arbiter)
        json_array_append_new(
            problems,
            json_sprintf("volume %s %s, so not all its bricks hold whole files: use a "
                         "distributed or replicated volume",
                         volume->name, volume->dispersed ? "is dispersed" : "has an arbiter"));
    if (volume->snapshots > 0)
        json_array_append_new(
            problems,
            json_sprintf("volume %s has snapshots, and restoring one would discard the stubs and "
                         "maps that lead to its data: run `gluster snapshot delete volume %s`",
                         volume->name, volume->name));
    check_each_setting(volume, conflicts, problems);
}

void
check_settings(const struct volume *volume, json_t *problems)
{
    g_autofree char *count = g_strdup_printf("%u", volume->bricks->len);

    check_each_setting(volume, required_settings, problems);
    if (!volume_option(volume, SCHEDULER_OPTION))
        json_array_append_new(problems,
                              json_string("jobs are not scheduled: run `spillway enable`"));
    if (g_strcmp0(volume_option(volume, TIER_OPTION ".bricks"), count) != 0)
        json_array_append_new(
            problems,
            json_string("the number of bricks has changed, so df is wrong: run `spillway enable`"));
}

static void
check_brick(const struct volume_brick *brick, const char *own_id, const char *pfs, json_t *problems)
{
    g_autofree char *reserved = g_build_filename(brick->path, SW_PFS_HOME, NULL);
    g_autofree char *shown = sw_printable(brick->path);

    if (sw_is_within(pfs, brick->path) || sw_is_within(brick->path, pfs))
        json_array_append_new(problems,
                              json_sprintf("the PFS directory and brick %s overlap", shown));
    else if (g_strcmp0(brick->server_id, own_id) == 0 && g_file_test(reserved, G_FILE_TEST_EXISTS))
        json_array_append_new(
            problems, json_sprintf("brick %s has " SW_PFS_HOME " at its top: rename it in the "
                                   "volume, since Spillway needs that name on the PFS",
                                   shown));
}

/* A PFS of the servers' own disks is a Gluster volume, and its replica sets are the replication
 * groups. */
static void
check_local_pfs(const struct volume *volume, const char *pfs, json_t *problems)
{
    g_autofree char *name = mount_volume_of(pfs);
    g_autoptr(volume_t) holder = name ? volume_load(name, NULL) : NULL;
    g_autoptr(GPtrArray) servers = cluster_servers(volume);
    bool shares = false;

    for (guint i = 0; holder && i < holder->bricks->len; i++) {
        for (guint j = 0; j < servers->len; j++)
            shares =
                shares || strcmp(g_array_index(holder->bricks, struct volume_brick, i).server_id,
                                 ((struct volume_brick *)servers->pdata[j])->server_id) == 0;
    }
    if (shares && !holder->replicated && !holder->dispersed)
        json_array_append_new(
            problems,
            json_sprintf("the PFS is volume %s, on the same servers and with one copy, so a lost "
                         "server would take drained files with it: make that volume replicated",
                         name));
}

void
check_servers(const struct invocation *call, const struct volume *volume, const char *pfs,
              bool prepared, json_t *problems)
{
    g_autofree char *own_id = sw_server_id();
    g_autofree char *escaped = g_uri_escape_string(pfs, "/", FALSE);
    g_autoptr(GPtrArray) servers = cluster_servers(volume);
    g_autoptr(json_t) request =
        json_pack("{ss ss ss sb}", "op", "probe", "pfs", escaped, "volume_id",
                  sw_gfid_text(volume->id).text, "prepared", prepared);
    size_t before = json_array_size(problems);

    for (guint i = 0; i < volume->bricks->len; i++)
        check_brick(&g_array_index(volume->bricks, struct volume_brick, i), own_id, pfs, problems);
    check_local_pfs(volume, pfs, problems);
    if (json_array_size(problems) > before)
        return; /* probing would write into a brick */
    for (guint i = 0; i < servers->len; i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) reply = cluster_ask(call, volume, servers->pdata[i], request, &error);
        if (!reply)
            json_array_append_new(problems, json_string(error->message));
    }
    if (prepared && json_array_size(problems) == before)
        coherence_check(call, volume, pfs, problems);
}

char *
list_problems(const json_t *problems)
{
    GString *text = g_string_new(NULL);
    const json_t *problem;
    size_t i;

    json_array_foreach (problems, i, problem)
        g_string_append_printf(text, "\n  - %s", json_string_value(problem));
    return g_string_free(text, FALSE);
}
