/* Recovery of job input in enable, disable, doctor and status. */
#include "cli/feature.h"

#include "cli/found_options.h"
#include "cli/mount.h"
#include "cli/recovery/input.h"
#include "lib/common/brick.h"

#include <sys/statvfs.h>

#define WATCHDOG_OPTION "user.spillway.watchdog"

/* Left on, a directory would vanish with the data of the brick that its name hashes to. */
static const struct gluster_option lookup_optimize = {"cluster.lookup-optimize", "off", "on"};

/*
 * Gluster 10.3's iov_iter_init stays on the first vector when it skips one. So if write-behind has
 * joined two writes and sharding splits them, the second stripe gets the first one's bytes.
 */
static const struct gluster_option no_aggregation = {"performance.aggregate-size", "0", "128KB"};

static bool
aggregates_across_stripes(const struct volume *volume)
{
    return volume_is_sharded(volume) && !volume_option_holds(volume, &no_aggregation);
}

static bool
plan(const struct invocation *call, struct volume *volume, GError **error)
{
    /* switch_off sets it to "on". */
    if (g_strcmp0(volume_option(volume, RECOVERY_OPTION), "on") != 0)
        found_options_note(volume, "recovery", lookup_optimize.key, "on");
    if (aggregates_across_stripes(volume))
        volume_plan_option(volume, no_aggregation.key, "%s", no_aggregation.value);
    return true;
}

static void
check(const struct invocation *call, const struct volume *volume, bool enabling, json_t *problems)
{
    static const char *const files[] = {SW_XLATOR_DIRECTORY "/recovery.so",
                                        SW_XLATOR_DIRECTORY "/watchdog.so",
                                        SW_FILTER_DIRECTORY "/spillway-recovery"};

    if (!volume_is_served_here(volume, NULL))
        return;
    for (size_t i = 0; i < SW_COUNT(files); i++) {
        if (access(files[i], R_OK) < 0)
            problems_add(problems, "%s is missing: install Spillway here", files[i]);
    }
    if (!enabling &&
        (!volume_option_holds(volume, &lookup_optimize) ||
         !volume_clients_load(volume, "recovery") || !volume_clients_load(volume, "watchdog") ||
         aggregates_across_stripes(volume)))
        problems_add(problems, "recovery is not fully set up: run `spillway enable --recovery`");
}

/*
 * Setting a user option writes no volfile, so lookup-optimize is set after it, even to the value
 * that it has. Mounted clients then load the new volfile. lookup-optimize must not stay off without
 * the translator: stock clients then loop for ever on a stripe file that is being created.
 */
static bool
set_switch(const struct volume *volume, bool on, GError **error)
{
    return volume_run(volume, "set", RECOVERY_OPTION, on ? "on" : "off", error) &&
           volume_run(volume, "set", WATCHDOG_OPTION, on ? "on" : "off", error) &&
           volume_run(volume, "set", lookup_optimize.key, on ? "off" : "on", error) &&
           (volume_clients_load(volume, "recovery") == on ||
            sw_fail(error,
                    "glusterd did not run " SW_FILTER_DIRECTORY "/spillway-recovery: see its log"));
}

static bool
switch_on(const struct invocation *call, const struct volume *volume, GError **error)
{
    if (set_switch(volume, true, error))
        return true;
    (void)set_switch(volume, false, NULL);
    return false;
}

static bool
switch_off(const struct invocation *call, const struct volume *volume, GError **error)
{
    return set_switch(volume, false, error);
}

static void
add_status(const struct invocation *call, const struct volume *volume, json_t *status)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(mounted_path_t) mount = mount_find(volume->name, &error);
    json_t *recovery = mount ? recovery_status(mount->absolute, &error) : NULL;
    json_t *problems = json_object_get(status, "problems");
    struct statvfs fs;

    /* A burst buffer has reported the sizes of its SSDs, where statvfs would give the PFS's. */
    if (mount && !volume_is_buffer(volume) && statvfs(mount->absolute, &fs) == 0) {
        sw_json_set_count(status, "capacity_bytes", fs.f_blocks * fs.f_frsize);
        sw_json_set_count(status, "used_bytes", (fs.f_blocks - fs.f_bfree) * fs.f_frsize);
    }
    if (!recovery)
        problems_add(problems, "recovery: %s", error->message);
    if (sw_json_count(recovery, "bricks_down") > 0)
        problems_add(problems, "a brick is down, and its share of job input is fetched again as it "
                               "is read: see `gluster volume status`");
    if (sw_json_count(recovery, "failed_recoveries") > 0)
        problems_add(problems, "some input cannot be recovered: see `spillway recover --status`");
    json_object_set_new(status, "recovery", recovery);
}

const struct feature_ops recovery_feature_ops = {
    .plan = plan,
    .check = check,
    .steps[ENABLE_FINISH] = switch_on,
    .steps[DISABLE_FINISH] = switch_off,
    .add_status = add_status,
    .print_status = recovery_print_status,
};
