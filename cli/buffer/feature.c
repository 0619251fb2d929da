/* The burst buffer's steps in enable and disable, and its checks. */
#include "cli/feature.h"

#include "cli/buffer/pfs.h"
#include "cli/buffer/plan.h"
#include "cli/buffer/status.h"
#include "cli/buffer/stripes.h"
#include "cli/restart/restart.h"
#include "cli/task.h"
#include "lib/buffer/pfs/membership.h"
#include "lib/common/io.h"
#include "lib/program/mount_table.h"
#include "lib/program/redis.h"

#define ATTACH_TIMEOUT_NS (30 * SW_SECOND_NS)

static const struct feature_option options[] = {
    {{"DIRECTORY", "The PFS directory that will mirror the volume; remembered", {"pfs"}}},
    {{"", "Use a PFS directory whose own volume is lost", {"take-over"}}},
    {{NULL}},
};

static const struct option_row recall_option = {
    "", "First bring every evicted file back to the SSDs", {"recall"}};

/* The volume whose PFS directory --take-over has taken, for giving it back if enable fails. */
static struct sw_gfid former_owner;
static bool taken_over;

static char *
choose_pfs(const struct invocation *call, const struct volume *volume, GError **error)
{
    const char *known = volume_option(volume, TIER_OPTION ".pfs");
    const char *given = option_text(call, "pfs") ? option_text(call, "pfs") : known;
    if (!given) {
        sw_fail(error, "name the directory that will mirror the volume, with --pfs");
        return NULL;
    }

    g_autofree char *pfs = realpath(given, NULL);
    int cause = errno;
    g_autofree char *shown = sw_printable(given);
    g_autofree char *pfs_volume = pfs ? mount_volume_of(pfs) : NULL;
    if (!pfs)
        sw_fail(error, "cannot use %s as the PFS: %s", shown, g_strerror(cause));
    else if (!g_regex_match_simple("^[\\w/.+@:,=-]{1,1000}\\z", pfs, G_REGEX_RAW, 0))
        sw_fail(error,
                "%s cannot go into a Gluster volume file: use a path of up to 1000 "
                "letters, digits and / . _ + @ : , = -",
                shown);
    else if (g_strcmp0(pfs_volume, volume->name) == 0)
        sw_fail(error, "%s is inside the volume itself", shown);
    else if (volume_is_buffer(volume) && g_strcmp0(known, pfs) != 0)
        sw_fail(error, "the volume already uses the PFS at %s: disable it first", known);
    else
        return g_steal_pointer(&pfs);
    return NULL;
}

/* This comes before the checks, since they refuse a directory that belongs to another volume. */
static bool
take_over(const struct volume *volume, const char *pfs, GError **error)
{
    int rc = sw_pfs_owner(pfs, &former_owner);

    if (rc == 0 && !sw_gfid_equal(former_owner, volume->id)) {
        g_autoptr(volume_t) other = volume_load(sw_gfid_text(former_owner).text, NULL);

        if (other)
            return sw_fail(error, "%s belongs to volume %s, which still exists", pfs, other->name);
        taken_over = true;
        rc = sw_pfs_take_over(&(struct sw_pfs){pfs, volume->id});
    }
    return rc == 0 || rc == -ENOMEDIUM ||
           sw_fail(error, "cannot take over %s: %s", pfs, sw_pfs_strerror(rc));
}

static bool
undo_take_over(const struct invocation *call, const struct volume *volume, GError **error)
{
    if (taken_over)
        (void)sw_pfs_take_over(&(struct sw_pfs){pfs_of_volume(volume).root, former_owner});
    return true;
}

static bool
plan(const struct invocation *call, struct volume *volume, GError **error)
{
    g_autofree char *pfs = choose_pfs(call, volume, error);
    if (!pfs)
        return false;

    volume_plan_option(volume, TIER_OPTION ".bricks", "%u", volume->bricks->len);
    volume_plan_option(volume, TIER_OPTION ".pfs", "%s", pfs);
    if (!volume_is_buffer(volume)) /* a new activation */
        volume_plan_option(volume, TIER_OPTION ".epoch", "%u", (unsigned)sw_random_id());
    return !option_flag(call, "take-over") || take_over(volume, pfs, error);
}

/* The marker is gone but other files are there. A mount point without its PFS would be empty. */
static bool
was_purged(const char *pfs)
{
    g_autoptr(GDir) directory = g_dir_open(pfs, 0, NULL);
    struct sw_gfid owner;
    int rc = sw_pfs_owner(pfs, &owner);

    return (rc == -ENOMEDIUM || rc == -ENOENT) && directory && g_dir_read_name(directory);
}

static void
check(const struct invocation *call, const struct volume *volume, bool enabling, json_t *problems)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(redisContext) redis = enabling ? sw_redis_connect(&call->config, &error) : NULL;
    bool has_marker =
        !enabling || (volume_is_buffer(volume) && !was_purged(pfs_of_volume(volume).root));

    if (error)
        problems_add(problems, "%s", error->message);
    if (!enabling && !volume_option(volume, SCHEDULER_OPTION))
        problems_add(problems, "jobs are not scheduled: run `spillway enable`");
    stripes_check_volume(volume, enabling, problems);
    pfs_check(call, volume, has_marker, problems);
}

static bool
note_membership(const struct volume *volume, bool is_complete, GError **error)
{
    const struct sw_pfs pfs = pfs_of_volume(volume);
    SW_AUTO_FD fd = sw_pfs_open(&pfs);
    int rc = fd < 0 ? fd : sw_membership_set_complete(fd, is_complete);

    return rc == 0 || sw_fail(error, "cannot prepare %s: %s", pfs.root, sw_pfs_strerror(rc));
}

/* Every server sees the new marker only if they all see the same PFS. */
static bool
create_hidden_directory(const struct invocation *call, const struct volume *volume, GError **error)
{
    const struct sw_pfs pfs = pfs_of_volume(volume);
    g_autoptr(json_t) problems = json_array();
    SW_AUTO_FD existing = sw_pfs_open(&pfs);
    int rc = sw_pfs_create(&pfs);

    if (rc < 0)
        return sw_fail(error, "cannot prepare %s: %s", pfs.root, sw_pfs_strerror(rc));
    pfs_check(call, volume, true, problems);
    g_autofree char *listed = problems_format(problems);
    if (*listed && existing < 0)
        sw_pfs_undo_create(&pfs);
    if (*listed)
        return sw_fail(error, "the servers do not share %s:%s", pfs.root, listed);
    return volume_is_buffer(volume) ||
           note_membership(volume, !restart_mixes_bricks(volume), error);
}

static bool
await_bricks(const struct invocation *call, const struct volume *volume, GError **error)
{
    for (uint64_t start_ns = sw_now_ns(); volume->started; g_usleep(G_USEC_PER_SEC / 10)) {
        g_autoptr(json_t) status = buffer_status(call, volume);
        g_autofree char *listed = problems_format(json_object_get(status, "problems"));

        if (json_array_size(json_object_get(status, "bricks")) == volume->bricks->len)
            return note_membership(volume, true, error);
        if (sw_now_ns() - start_ns > ATTACH_TIMEOUT_NS)
            return sw_fail(
                error,
                "not every brick runs this version; see their logs, or run `spillway restart`:%s",
                listed);
    }
    return true;
}

/* Whatever this leaves is counted as a stub afterwards. */
static void
forget_imported_files(const struct invocation *call, const struct volume *volume)
{
    json_decref(
        task_run_once(call, volume, json_pack("{ss s[s]}", "goal", "forget", "paths", ""), NULL));
}

static bool
is_all_on_ssd(const struct invocation *call, const struct volume *volume, GError **error)
{
    forget_imported_files(call, volume);

    g_autoptr(json_t) status = buffer_status(call, volume);
    g_autofree char *listed = problems_format(json_object_get(status, "problems"));
    uint64_t on_pfs = sw_json_count(status, "stub_files") + sw_json_count(status, "direct_files") +
                      sw_json_count(status, "offloaded_stripes");

    if (on_pfs > 0)
        return sw_fail(error,
                       "%" G_GUINT64_FORMAT " files are stubs or have spilled (%s evicted), and "
                       "would read as zeros. Bring them back with --recall, or leave "
                       "them on the PFS with `spillway release PATH`; then run this again",
                       on_pfs, member_size_text(status, "stub_bytes").text);
    if (!json_is_true(json_object_get(status, "complete")) ||
        sw_json_count(status, "unreadable_files") > 0)
        return sw_fail(error, "cannot rule out stubs: %s%s",
                       *listed ? "first mend this:" : "a brick is still being scanned; try again",
                       listed);
    return true;
}

static bool
may_disable(const struct invocation *call, const struct volume *volume, GError **error)
{
    return option_flag(call, "recall") || is_all_on_ssd(call, volume, error);
}

/* The SSDs will have every file, so a PFS tree that cannot catch up does not stop disable. */
static bool
update_pfs_tree(const struct invocation *call, const struct volume *volume, GError **unused)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) bricks =
        task_run_once(call, volume, json_pack("{ss}", "goal", "publish"), &error);

    if (!bricks)
        g_printerr("The PFS tree stays as it is: %s\n", error->message);
    return true;
}

/* A frozen brick makes no new stub. */
static bool
set_frozen(const struct invocation *call, const struct volume *volume, bool frozen, GError **error)
{
    return cluster_tell(call, volume, json_pack("{ss sb}", "op", "freeze", "frozen", frozen),
                        error);
}

/* The bricks are frozen first, or what has come back could be evicted again. */
static bool
recall_all(const struct invocation *call, const struct volume *volume, GError **error)
{
    if (!option_flag(call, "recall"))
        return true;
    if (!set_frozen(call, volume, true, error))
        return false;

    forget_imported_files(call, volume);
    g_autoptr(json_t) bricks =
        task_run(call, volume, json_pack("{ss s[s]}", "goal", "recall", "paths", ""), error);
    return bricks;
}

/* Stubs are counted again once no new one can appear. */
static bool
freeze(const struct invocation *call, const struct volume *volume, GError **error)
{
    return set_frozen(call, volume, true, error) && is_all_on_ssd(call, volume, error);
}

static bool
thaw(const struct invocation *call, const struct volume *volume, GError **error)
{
    (void)set_frozen(call, volume, false, NULL);
    return true;
}

/* A hidden link would keep the space of a file that is later removed from the PFS. */
static bool
unlink_copies(const struct invocation *call, const struct volume *volume, GError **error)
{
    json_t *request =
        json_pack("{ss ss ss}", "op", "unlink_copies", "pfs", pfs_of_volume(volume).root,
                  "volume_id", sw_gfid_text(volume->id).text);

    if (cluster_tell_bricks(call, volume, request, error))
        return true;
    g_prefix_error(error, "the volume has been disabled, but ");
    return false;
}

static void
add_status(const struct invocation *call, const struct volume *volume, json_t *status)
{
    json_object_update_new(status, buffer_status(call, volume));
}

const struct feature_ops buffer_feature_ops = {
    .options = options,
    .disable_option = &recall_option,
    .plan = plan,
    .check = check,
    .steps[ENABLE_SET_UP] = create_hidden_directory,
    .steps[ENABLE_FINISH] = await_bricks,
    .steps[ENABLE_FAILED] = undo_take_over,
    .steps[DISABLE_CHECK] = may_disable,
    .steps[DISABLE_BEGIN] = update_pfs_tree,
    .steps[DISABLE_RESTORE_DATA] = recall_all,
    .steps[DISABLE_FREEZE] = freeze,
    .steps[DISABLE_FAILED] = thaw,
    .steps[DISABLE_CLEAN_UP] = unlink_copies,
    .add_status = add_status,
    .print_status = buffer_status_print,
    .calibrate = plan_calibrate,
};
