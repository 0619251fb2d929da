#include "cli/recovery/feature.h"

#include "cli/checks.h"
#include "cli/mount.h"
#include "cli/recovery/input.h"
#include "lib/common/brick.h"

#include <sys/statvfs.h>

#define CLIENT_VOLFILE SW_GLUSTERD_DIRECTORY "/vols/%s/%s.tcp-fuse.vol"

static const struct setting searching = {
    "cluster.lookup-optimize", "off", "on",
    "a directory would vanish with the data of the brick that its name belongs to"};

/*
 * Gluster 10.3's iov_iter_init stays on the first vector when it skips one. So if write-behind has
 * joined two writes and shard splits them, the second shard gets the first one's bytes.
 */
static const struct setting for_shards[] = {
    {"performance.aggregate-size", "0", "128KB", "writes across shards could get wrong bytes"},
    {NULL},
};

static const struct setting unsharded = {"features.shard", "off", "off"};

static const struct setting conflicts[] = {
    {"server.root-squash", "off", "off", "clients could not read what has been fetched"},
    {"server.all-squash", "off", "off", "clients could not read what has been fetched"},
    {"cluster.nufa", "off", "off", "clients would not load the translator"},
    {"cluster.switch", "off", "off", "clients would not load the translator"},
    {NULL},
};

static bool
clients_load_translator(const struct volume *volume)
{
    g_autofree char *path = g_strdup_printf(CLIENT_VOLFILE, volume->name, volume->name);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) && strstr(text, "type user/recovery");
}

void
recovery_check(const struct volume *volume, json_t *problems)
{
    static const char *const parts[] = {SW_XLATOR_DIRECTORY "/recovery.so",
                                        SW_FILTER_DIRECTORY "/spillway-recovery"};

    if (volume->dispersed || volume->replicated)
        json_array_append_new(
            problems,
            json_sprintf("volume %s has redundancy of its own: recovery is for distributed volumes",
                         volume->name));
    check_each_setting(volume, conflicts, problems);
    if (!volume_is_served_here(volume, NULL))
        return;
    for (size_t i = 0; i < SW_COUNT(parts); i++) {
        if (access(parts[i], R_OK) < 0)
            json_array_append_new(problems,
                                  json_sprintf("%s is missing: install Spillway here", parts[i]));
    }
    if (volume_recovers(volume) &&
        !(setting_holds(volume, &searching) && clients_load_translator(volume) &&
          (setting_holds(volume, &unsharded) || setting_holds(volume, for_shards))))
        json_array_append_new(
            problems,
            json_string("recovery is not fully set up: run `spillway enable --recovery`"));
}

/*
 * Setting a user option writes no volfile, so another is set after it. That one must not stay off
 * without the translator: stock clients then loop for ever on a shard that is being created.
 */
static bool
set_options(const struct volume *volume, bool on, GError **error)
{
    return (!on || setting_holds(volume, &unsharded) ||
            apply_settings(volume, for_shards, error)) &&
           volume_run(volume, "set", RECOVERY_OPTION, on ? "on" : "off", error) &&
           volume_run(volume, "set", searching.key, on ? searching.value : "on", error) &&
           (clients_load_translator(volume) == on ||
            sw_fail(error,
                    "glusterd did not run " SW_FILTER_DIRECTORY "/spillway-recovery: see its log"));
}

bool
recovery_switch(const struct volume *volume, bool on, GError **error)
{
    bool done = set_options(volume, on, error);

    if (!done && on)
        (void)set_options(volume, false, NULL);
    return done;
}

void
recovery_add_status(const struct volume *volume, json_t *status)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(mounted_path_t) mount = mount_find(volume->name, &error);
    json_t *recovery = mount ? recovery_status(mount->absolute, &error) : NULL;
    json_t *problems = json_object_get(status, "problems");
    struct statvfs fs;

    if (mount && !volume_is_enabled(volume) && statvfs(mount->absolute, &fs) == 0) {
        sw_json_set_count(status, "capacity_bytes", fs.f_blocks * fs.f_frsize);
        sw_json_set_count(status, "used_bytes", (fs.f_blocks - fs.f_bfree) * fs.f_frsize);
    }
    if (!recovery)
        json_array_append_new(problems, json_sprintf("recovery: %s", error->message));
    if (sw_json_count(recovery, "bricks_down") > 0)
        json_array_append_new(problems,
                              json_string("a brick is down, and its share of job input is fetched "
                                          "again as it is read: see `gluster volume status`"));
    if (sw_json_count(recovery, "failed_recoveries") > 0)
        json_array_append_new(
            problems,
            json_string("some input cannot be recovered: see `spillway recover --status`"));
    json_object_set_new(status, "recovery", recovery);
}
