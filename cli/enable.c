/* spillway enable and disable. */
#include "cli/buffer/profile.h"
#include "cli/checks.h"
#include "cli/layout/feature.h"
#include "cli/mount.h"
#include "cli/recovery/feature.h"
#include "cli/resilience/encoders.h"
#include "cli/resilience/feature.h"
#include "cli/task.h"
#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/redis.h"

#include <stdio.h>
#include <unistd.h>

#define ATTACH_PATIENCE_NS (30 * SW_SECOND_NS)

const struct option_row enable_options[] = {
    {"DIRECTORY", "The PFS directory that will mirror the volume; remembered", {"pfs"}},
    {"", "Use a PFS directory whose own volume is lost", {"take-over"}},
    {"checkpoint", "Also set the Gluster options that speed up large writes", {"profile"}},
    {"", "Recover lost job input. Without --pfs, only that; no restart is needed", {"recovery"}},
    {"", "Erasure-code a replicated volume's cold data. Without --pfs, only that", {"resilience"}},
    {"CODE",
     "For files without a class, such as RS(4,3); by default the widest up to 8 shards",
     {"code"}},
    {"PERCENT", "The least storage efficiency; by default nine tenths of the code's", {"bound"}},
    {"DOMAINS", "What fails together: host (the default), brick, or HOST=RACK,...", {"domains"}},
    {"TIME", "Code what is not expected to be written for this long; 30s", {"cold-after"}},
    {"lazy|eager",
     "Repair on access and within a quarter of --mtbf (the default), or at once",
     {"repair"}},
    {"TIME", "The mean time between failures of any of the volume's servers; 24h", {"mtbf"}},
    {"", "Build partial replicas for strided reads. Without --pfs, only that", {"layout"}},
    {"SIZE|PERCENT", "The most of each brick that they may take; 10%", {"layout-budget"}},
    {"MODE",
     "automatic (the default); or manual, for `spillway layout build` alone",
     {"layout-mode"}},
    {"TIME", "Remove a replica that has not been read for this long; 7d", {"layout-unused-after"}},
    {NULL},
};

const struct option_row disable_options[] = {
    {"", "First bring every evicted file back to the SSDs", {"recall"}},
    {"", "Only stop recovering job input", {"recovery"}},
    {"", "Only stop erasure coding", {"resilience"}},
    {"", "Only give up partial replicas", {"layout"}},
    {NULL},
};

/* Those that are translators on the bricks. */
struct features {
    bool buffer;
    bool resilience;
    bool layout;
};

static struct features
features_of(const struct volume *volume)
{
    return (struct features){volume_is_enabled(volume), volume_is_resilient(volume),
                             volume_has_layouts(volume)};
}

static bool
is_any(struct features features)
{
    return features.buffer || features.resilience || features.layout;
}

static bool
confirm_restart(const struct invocation *call, const struct volume *volume, GError **error)
{
    char answer[16];

    if (!volume->started || call->yes || !isatty(STDIN_FILENO))
        return true;
    g_printerr("Volume %s will restart, and I/O under way on it will fail. Go on? [y/N] ",
               volume->name);
    return (fgets(answer, sizeof(answer), stdin) && g_ascii_tolower(answer[0]) == 'y') ||
           sw_fail(error, "nothing was changed");
}

/* A translator cannot come or go in a running brick. */
static bool
load_translators(const struct volume *volume, struct features features, GError **error)
{
    if (volume->started && !volume_run(volume, "stop", NULL, NULL, error))
        return false;
    bool loaded =
        (!features.buffer || (volume_run(volume, "set", TIER_OPTION, "posix", error) &&
                              volume_run(volume, "set", SCHEDULER_OPTION, "io-threads", error))) &&
        (!features.resilience ||
         volume_run(volume, "set", RESILIENCE_OPTION, "changelog", error)) &&
        (!features.layout || volume_run(volume, "set", LAYOUT_OPTION, "bitrot-stub", error));
    return (!volume->started || volume_run(volume, "start", NULL, NULL, loaded ? error : NULL)) &&
           loaded;
}

static bool
lift_guards(const struct invocation *call, const struct volume *volume, const char *translator,
            GError **error)
{
    for (guint i = 0; i < volume->bricks->len; i++) {
        const struct volume_brick *brick = &g_array_index(volume->bricks, struct volume_brick, i);
        g_autofree char *path = g_uri_escape_string(brick->path, "/", FALSE);
        g_autoptr(json_t) request =
            json_pack("{ss ss ss}", "op", "unload", "brick", path, "translator", translator);
        g_autoptr(json_t) reply = cluster_ask(call, volume, brick, request, error);

        if (!reply)
            return false;
    }
    return true;
}

/* Otherwise a file that is removed from the PFS would keep its space. */
static bool
unlink_copies(const struct invocation *call, const struct volume *volume, GError **error)
{
    for (guint i = 0; i < volume->bricks->len; i++) {
        const struct volume_brick *brick = &g_array_index(volume->bricks, struct volume_brick, i);
        g_autofree char *path = g_uri_escape_string(brick->path, "/", FALSE);
        g_autoptr(json_t) request = json_pack("{ss ss ss ss}", "op", "unlink_copies", "brick", path,
                                              "pfs", volume_option(volume, TIER_OPTION ".pfs"),
                                              "volume_id", sw_gfid_text(volume->id).text);
        g_autoptr(json_t) reply = cluster_ask(call, volume, brick, request, error);

        if (!reply) {
            g_prefix_error(error, "the volume has been disabled, but ");
            return false;
        }
    }
    return true;
}

/* If it fails the volume stays stopped: it may have lost options that guard it. */
static bool
unload_translators(const struct invocation *call, const struct volume *volume,
                   struct features features, GError **error)
{
    const char *keys[6] = {0};
    size_t count = 0;

    if (features.buffer) {
        keys[count++] = TIER_OPTION;
        keys[count++] = SCHEDULER_OPTION;
        keys[count++] = "storage.reserve"; /* the tier's own took its place */
    }
    if (features.resilience)
        keys[count++] = RESILIENCE_OPTION;
    if (features.layout)
        keys[count] = LAYOUT_OPTION;
    return volume_run(volume, "stop", NULL, NULL, error) &&
           (!features.buffer || lift_guards(call, volume, "tier", error)) &&
           (!features.resilience || lift_guards(call, volume, "resilience", error)) &&
           volume_remove_options(volume, keys, error);
}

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
    g_autofree char *holder = pfs ? mount_volume_of(pfs) : NULL;
    if (!pfs)
        sw_fail(error, "cannot use %s as the PFS: %s", shown, g_strerror(cause));
    else if (!g_regex_match_simple("^[\\w/.+@:,=-]{1,1000}\\z", pfs, G_REGEX_RAW, 0))
        sw_fail(error,
                "%s cannot go into a Gluster volume file: use a path of up to 1000 "
                "letters, digits and / . _ + @ : , = -",
                shown);
    else if (g_strcmp0(holder, volume->name) == 0)
        sw_fail(error, "%s is inside the volume itself", shown);
    else if (volume_is_enabled(volume) && g_strcmp0(known, pfs) != 0)
        sw_fail(error, "the volume already uses the PFS at %s: disable it first", known);
    else
        return g_steal_pointer(&pfs);
    return NULL;
}

static bool
has_no_problem(const json_t *problems, GError **error)
{
    g_autofree char *listed = list_problems(problems);

    return !*listed || sw_fail(error, "nothing was changed, because:%s", listed);
}

/* It is done before the other checks, since they need it, and undone if they fail. */
static bool
take_over(const struct volume *volume, const char *pfs, struct sw_gfid *former, GError **error)
{
    struct sw_gfid owner;
    int rc = sw_pfs_owner(pfs, &owner);

    if (rc == 0 && !sw_gfid_equal(owner, volume->id)) {
        g_autoptr(volume_t) other = volume_load(sw_gfid_text(owner).text, NULL);

        if (other)
            return sw_fail(error, "%s belongs to volume %s, which still exists", pfs, other->name);
        *former = owner;
        rc = sw_pfs_take_over(&(struct sw_pfs){pfs, volume->id});
    }
    return rc == 0 || rc == -ENOMEDIUM ||
           sw_fail(error, "cannot take over %s: %s", pfs, sw_pfs_strerror(rc));
}

/* A purge has taken the marker. A mount point without its PFS would be empty. */
static bool
was_purged(const char *pfs)
{
    g_autoptr(GDir) directory = g_dir_open(pfs, 0, NULL);
    struct sw_gfid owner;
    int rc = sw_pfs_owner(pfs, &owner);

    return (rc == -ENOMEDIUM || rc == -ENOENT) && directory && g_dir_read_name(directory);
}

static bool
pass_checks(const struct invocation *call, const struct volume *volume, const char *pfs,
            GError **error)
{
    g_autoptr(json_t) problems = json_array();
    g_autoptr(GError) redis_error = NULL;
    g_autoptr(redisContext) redis = sw_redis_connect(&call->config, &redis_error);

    if (!redis)
        json_array_append_new(problems, sw_json_printable(redis_error->message));
    check_volume(volume, problems);
    check_servers(call, volume, pfs, volume_is_enabled(volume) && !was_purged(pfs), problems);

    return has_no_problem(problems, error);
}

/* Every server sees the marker only if they all see the same PFS. */
static bool
prepare_pfs(const struct invocation *call, const struct volume *volume, const char *pfs,
            GError **error)
{
    const struct sw_pfs target = {.root = pfs, .volume_id = volume->id};
    g_autoptr(json_t) problems = json_array();
    SW_AUTO_FD existing = sw_pfs_open(&target);
    int rc = sw_pfs_create(&target);

    if (rc < 0)
        return sw_fail(error, "cannot prepare %s: %s", pfs, sw_pfs_strerror(rc));
    check_servers(call, volume, pfs, true, problems);
    g_autofree char *listed = list_problems(problems);
    if (*listed && existing < 0)
        sw_pfs_uncreate(&target);
    return !*listed || sw_fail(error, "the servers do not share %s:%s", pfs, listed);
}

static bool
set_options(const struct volume *volume, const char *pfs, GError **error)
{
    g_autofree char *bricks = g_strdup_printf("%u", volume->bricks->len);
    g_autofree char *epoch = g_strdup_printf("%u", (unsigned)sw_random_id());

    return apply_settings(volume, required_settings, error) &&
           volume_run(volume, "set", TIER_OPTION ".bricks", bricks, error) &&
           (volume_is_enabled(volume) ||
            (volume_run(volume, "set", TIER_OPTION ".pfs", pfs, error) &&
             volume_run(volume, "set", TIER_OPTION ".epoch", epoch, error)));
}

static bool
await_bricks(const struct invocation *call, const struct volume *volume, GError **error)
{
    for (uint64_t start = sw_now_ns();; g_usleep(G_USEC_PER_SEC / 10)) {
        g_autoptr(json_t) status = cluster_status(call, volume);
        g_autofree char *listed = list_problems(json_object_get(status, "problems"));

        if (json_array_size(json_object_get(status, "bricks")) == volume->bricks->len)
            return true;
        if (sw_now_ns() - start > ATTACH_PATIENCE_NS)
            return sw_fail(error, "not every brick came back; see their logs:%s", listed);
    }
}

static bool
may_code(struct invocation *call, const struct volume *volume, struct resilience_setup *setup,
         GError **error)
{
    g_autoptr(json_t) problems = json_array();

    if (!resilience_prepare(call, volume, setup, error))
        return false;
    resilience_check(call, volume, setup, problems);
    return has_no_problem(problems, error);
}

static bool
may_arrange(struct invocation *call, const struct volume *volume, struct layout_setup *setup,
            GError **error)
{
    g_autoptr(json_t) problems = json_array();

    return layout_prepare(call, volume, setup, problems, error) && has_no_problem(problems, error);
}

static void
print_enabled(const struct invocation *call, const struct volume *volume, struct features asked,
              const char *pfs)
{
    g_autofree char *buffers = g_strconcat("is a burst buffer over ", pfs, NULL);
    const char *phrases[] = {asked.buffer ? buffers : NULL,
                             asked.resilience ? "erasure-codes its cold data" : NULL,
                             asked.layout ? "keeps partial replicas for strided reads" : NULL};
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < SW_COUNT(phrases); i++) {
        if (phrases[i])
            g_string_append_printf(text, "%s%s", text->len ? ", and " : "", phrases[i]);
    }
    print_result(call,
                 json_pack("{ss ss* sb sb sb}", "volume", volume->name, "pfs", pfs, "enabled", true,
                           "resilience", asked.resilience || volume_is_resilient(volume), "layout",
                           asked.layout || volume_has_layouts(volume)),
                 "Volume %s %s.", volume->name, text->str);
}

/* All are checked before any is begun, and share one restart. */
static bool
enable_on_bricks(struct invocation *call, const struct volume *volume, struct features asked,
                 GError **error)
{
    g_auto(resilience_setup_t) coding = {0};
    g_auto(layout_setup_t) arranging = {0};
    g_autofree char *pfs = asked.buffer ? choose_pfs(call, volume, error) : NULL;
    struct sw_gfid former = volume->id;
    struct features had = features_of(volume);
    bool loads = (asked.buffer && (!had.buffer || !volume_option(volume, SCHEDULER_OPTION))) ||
                 (asked.resilience && !had.resilience) || (asked.layout && !had.layout);

    if ((asked.buffer &&
         (!pfs || (option_flag(call, "take-over") && !take_over(volume, pfs, &former, error)) ||
          !pass_checks(call, volume, pfs, error))) ||
        (asked.resilience && !may_code(call, volume, &coding, error)) ||
        (asked.layout && !may_arrange(call, volume, &arranging, error)) ||
        (loads && !confirm_restart(call, volume, error)) ||
        (asked.buffer && !prepare_pfs(call, volume, pfs, error))) {
        if (!sw_gfid_equal(former, volume->id))
            (void)sw_pfs_take_over(&(struct sw_pfs){pfs, former});
        return false;
    }
    if ((asked.buffer && !set_options(volume, pfs, error)) || !apply_profile(call, volume, error) ||
        (asked.resilience && !resilience_configure(volume, &coding, error)) ||
        (asked.layout && !layout_configure(volume, &arranging, error)) ||
        (loads && !load_translators(volume, asked, error)) ||
        (volume->started && asked.buffer && !await_bricks(call, volume, error)) ||
        (volume->started && asked.resilience && loads && !coders_await(call, volume, error)) ||
        (volume->started && asked.layout && loads && !layout_await(call, volume, error)))
        return false;
    print_enabled(call, volume, asked, pfs);
    return true;
}

static bool
may_recover(struct volume *volume, GError **error)
{
    g_autoptr(json_t) problems = json_array();

    g_hash_table_remove(volume->options, RECOVERY_OPTION); /* it is about to be set up again */
    recovery_check(volume, problems);
    return has_no_problem(problems, error);
}

bool
command_enable(struct invocation *call, GError **error)
{
    bool recovers = option_flag(call, "recovery");
    g_autoptr(volume_t) volume = volume_load(call->volume, error);

    if (!volume || !volume_is_served_here(volume, error) || !may_use_profile(call, error) ||
        (recovers && !may_recover(volume, error)))
        return false;
    struct features asked = {option_text(call, "pfs"), resilience_is_asked(call),
                             layout_is_asked(call)};
    if (!recovers && !is_any(asked)) {
        asked = features_of(volume);
        asked.buffer = asked.buffer || !is_any(asked);
    }
    if (is_any(asked))
        return enable_on_bricks(call, volume, asked, error) &&
               (!recovers || recovery_switch(volume, true, error));
    if (!apply_profile(call, volume, error) || !recovery_switch(volume, true, error))
        return false;
    print_result(call, json_pack("{ss sb}", "volume", volume->name, "recovery", true),
                 "Volume %s recovers job input, while spillway-recoverd runs for it.",
                 volume->name);
    return true;
}

static json_t *
freeze(bool frozen)
{
    return json_pack("{ss sb}", "op", "freeze", "frozen", frozen);
}

static bool
is_all_resident(const struct invocation *call, const struct volume *volume, GError **error)
{
    g_autoptr(json_t) status = cluster_status(call, volume);
    g_autofree char *listed = list_problems(json_object_get(status, "problems"));
    uint64_t away = sw_json_count(status, "stub_files") + sw_json_count(status, "direct_files");

    if (away > 0)
        return sw_fail(error,
                       "%" G_GUINT64_FORMAT " files are stubs or have spilled (%s evicted), and "
                       "would read as zeros. Bring them back with --recall, or leave "
                       "them on the PFS with `spillway release PATH`; then run this again",
                       away, sw_size_text(sw_json_count(status, "stub_bytes")).text);
    if (!json_is_true(json_object_get(status, "complete")) ||
        sw_json_count(status, "unreadable_files") > 0)
        return sw_fail(error, "cannot rule out stubs: %s%s",
                       *listed ? "first mend this:" : "a brick is still being scanned; try again",
                       listed);
    return true;
}

/* Frozen first, or what has come back could be evicted again. */
static bool
recall_all(const struct invocation *call, const struct volume *volume, GError **error)
{
    g_autoptr(json_t) request = json_pack("{ss s[s]}", "goal", "recall", "paths", "");
    g_autoptr(json_t) bricks = cluster_tell(call, volume, freeze(true), error)
                                   ? task_run(call, volume, request, error)
                                   : NULL;

    return bricks;
}

/* The SSDs have every file, so a PFS that cannot follow is no reason to keep the translator. */
static void
publish_all(const struct invocation *call, const struct volume *volume)
{
    g_autoptr(json_t) request = json_pack("{ss}", "goal", "publish");
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) bricks = task_run_once(call, volume, request, &error);

    if (!bricks)
        g_printerr("The PFS tree stays as it is: %s\n", error->message);
}

/* Stubs are counted again once no new one can appear. */
static bool
disable_on_bricks(const struct invocation *call, const struct volume *volume, struct features going,
                  GError **error)
{
    bool recalls = going.buffer && option_flag(call, "recall");

    if ((going.buffer && !recalls && !is_all_resident(call, volume, error)) ||
        !confirm_restart(call, volume, error))
        return false;
    if (going.buffer)
        publish_all(call, volume);
    if ((!going.layout || layout_clear(call, volume, error)) &&
        (!recalls || recall_all(call, volume, error)) &&
        (!going.resilience || coders_decode_all(call, volume, error)) &&
        (!going.buffer || (cluster_tell(call, volume, freeze(true), error) &&
                           is_all_resident(call, volume, error))) &&
        unload_translators(call, volume, going, error))
        return true;
    if (going.buffer)
        cluster_tell(call, volume, freeze(false), NULL);
    if (going.layout)
        layout_resume(call, volume);
    return false;
}

bool
command_disable(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_in_use(call->volume, error);
    if (!volume || !volume_is_served_here(volume, error))
        return false;

    struct features had = features_of(volume);
    struct features going = {false, option_flag(call, "resilience"), option_flag(call, "layout")};
    bool recovery = option_flag(call, "recovery");
    bool all = !recovery && !is_any(going);
    if (all) {
        going = had;
        recovery = volume_recovers(volume);
    }
    if (going.resilience > had.resilience || going.layout > had.layout)
        return sw_fail(error, "volume %s has no %s", volume->name,
                       going.layout > had.layout ? "partial replicas" : "resilience");
    if (recovery && !volume_recovers(volume))
        return sw_fail(error, "volume %s has no recovery", volume->name);
    if ((is_any(going) && !disable_on_bricks(call, volume, going, error)) ||
        (recovery && !recovery_switch(volume, false, error)) ||
        (going.buffer && !unlink_copies(call, volume, error)))
        return false;

    print_result(
        call,
        json_pack("{ss sb sb sb sb}", "volume", volume->name, "enabled", had.buffer > going.buffer,
                  "resilience", had.resilience > going.resilience, "layout",
                  had.layout > going.layout, "recovery", volume_recovers(volume) > recovery),
        "Volume %s %s.%s", volume->name, all ? "is stock Gluster again" : "has given that up",
        going.buffer ? " The PFS keeps what was demoted." : "");
    return true;
}
