#include "daemons/spillwayd/service.h"

#include "daemons/spillwayd/buffer/activity.h"
#include "daemons/spillwayd/buffer/pfs_check.h"
#include "daemons/spillwayd/buffer/replay/garbage.h"
#include "daemons/spillwayd/buffer/status.h"
#include "daemons/spillwayd/buffer/task.h"
#include "daemons/spillwayd/buffer/undrained.h"
#include "daemons/spillwayd/supervisor.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/common/hex.h"
#include "lib/program/foreach.h"

static GPtrArray *
bricks_of(const json_t *request)
{
    /* The reply must not miss a brick that has just started, or list one that has just stopped. */
    daemon_find_bricks();
    return daemon_bricks(sw_json_text(request, "volume"));
}

/* The user on whose behalf `spillway relay` asks, or 0. */
static uint32_t
user_of(const json_t *request)
{
    return (uint32_t)sw_json_count(request, "user");
}

static bool
answer_status(const json_t *request, json_t *reply, GError **error)
{
    g_autoptr(GPtrArray) bricks = bricks_of(request);

    status_describe(bricks, user_of(request), reply);
    return true;
}

static bool
answer_activity(const json_t *request, json_t *reply, GError **error)
{
    g_autoptr(GPtrArray) bricks = bricks_of(request);
    json_t *described = json_array();

    for (guint i = 0; i < bricks->len; i++)
        json_array_append_new(described, activity_describe(bricks->pdata[i], user_of(request),
                                                           sw_json_count(request, "span_ns")));
    return json_object_set_new(reply, "bricks", described) == 0;
}

static bool
answer_undrained(const json_t *request, json_t *reply, GError **error)
{
    g_autoptr(GPtrArray) bricks = bricks_of(request);
    json_t *described = json_array();

    SW_FOREACH_POINTER (struct brick, brick, bricks)
        json_array_append_new(described, undrained_describe(brick, user_of(request)));
    return json_object_set_new(reply, "bricks", described) == 0;
}

static bool
answer_draining(const json_t *request, json_t *reply, GError **error)
{
    int rc = daemon_set_draining(json_is_true(json_object_get(request, "on")));

    return rc == 0 || sw_fail(error, "cannot write to " SW_RUN_DIRECTORY ": %s", g_strerror(-rc));
}

/* Returns the root, which the caller frees. */
static char *
pfs_of(const json_t *request, struct sw_pfs *pfs, GError **error)
{
    g_autofree char *root = g_uri_unescape_string(sw_json_text(request, "pfs"), NULL);

    *pfs = (struct sw_pfs){.root = root};
    if (root && root[0] == '/' &&
        sw_gfid_parse(sw_json_text(request, "volume_id"), &pfs->volume_id))
        return g_steal_pointer(&root);
    sw_fail(error, "the request names no PFS or no volume");
    return NULL;
}

static bool
answer_probe(const json_t *request, json_t *reply, GError **error)
{
    struct sw_pfs pfs;
    g_autofree char *root = pfs_of(request, &pfs, error);

    return root && pfs_check_translators(error) &&
           (!json_is_true(json_object_get(request, "shared")) || pfs_check_sharing(&pfs, error)) &&
           pfs_check_operations(&pfs, json_is_true(json_object_get(request, "prepared")), error);
}

static bool
answer_observe(const json_t *request, json_t *reply, GError **error)
{
    struct sw_pfs pfs;
    uint64_t id;

    if (!sw_id_parse(sw_json_text(request, "id"), &id))
        return sw_fail(error, "the request names no trial");
    g_autofree char *root = pfs_of(request, &pfs, error);
    return root && pfs_check_observe(&pfs, id, sw_json_text(request, "target"), reply, error);
}

static bool
answer_start(const json_t *request, json_t *reply, GError **error)
{
    static const char *const goals[] = {
        [GOAL_DRAIN] = "drain",     [GOAL_EVICT] = "evict",   [GOAL_RECALL] = "recall",
        [GOAL_RELEASE] = "release", [GOAL_FORGET] = "forget", [GOAL_CALIBRATE] = "calibrate",
        [GOAL_REPAIR] = "repair",   [GOAL_CHECK] = "check",   [GOAL_PUBLISH] = "publish"};
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    size_t goal = GOAL_DRAIN;

    while (goal < SW_COUNT(goals) && strcmp(goals[goal], sw_json_text(request, "goal")) != 0)
        goal++;
    if (goal == SW_COUNT(goals))
        return sw_fail(error, "the request names no goal");
    SW_FOREACH_JSON (item, json_object_get(request, "paths")) {
        char *path = g_uri_unescape_string(json_string_value(item), NULL);
        if (!path)
            return sw_fail(error, "the request has a malformed path");
        g_ptr_array_add(paths, path);
    }

    g_autoptr(GHashTable) stripes_of =
        json_object_get(request, "stripes_of") ? gfid_set_new() : NULL;
    SW_FOREACH_JSON (item, json_object_get(request, "stripes_of")) {
        struct sw_gfid gfid;

        if (!json_is_string(item) || !sw_gfid_parse(json_string_value(item), &gfid))
            return sw_fail(error, "the request has a malformed gfid");
        gfid_set_add(stripes_of, gfid);
    }

    g_autoptr(GPtrArray) bricks = bricks_of(request);
    struct task_scope scope = {(enum goal)goal,
                               paths,
                               user_of(request),
                               json_is_true(json_object_get(request, "deep")),
                               json_is_true(json_object_get(request, "resume")),
                               .stripes_of = stripes_of};
    sw_json_set_count(reply, "task", task_start(bricks, &scope));
    return true;
}

static bool
answer_progress(const json_t *request, json_t *reply, GError **error)
{
    json_t *bricks = task_report(sw_json_count(request, "task"), error);

    return bricks && json_object_set_new(reply, "bricks", bricks) == 0;
}

static bool
answer_freeze(const json_t *request, json_t *reply, GError **error)
{
    g_autoptr(GPtrArray) bricks = bricks_of(request);
    g_autofree struct sw_reply *answer = g_new(struct sw_reply, 1);
    struct sw_request freeze = {.op = SW_OP_FREEZE,
                                .flag = json_is_true(json_object_get(request, "frozen"))};

    for (guint i = 0; i < bricks->len; i++) {
        SW_AUTO_FD fd = sw_tier_connect(((struct brick *)bricks->pdata[i])->self.brick);
        int rc = fd < 0 ? fd : sw_tier_call(fd, freeze, answer);
        if (rc < 0)
            return sw_fail(error, "a brick is moving files (%s): try again", g_strerror(-rc));
    }
    return true;
}

/* The request names the brick, since spillwayd attaches only those of a burst buffer. */
static bool
answer_unload(const json_t *request, json_t *reply, GError **error)
{
    g_autofree char *brick = g_uri_unescape_string(sw_json_text(request, "brick"), NULL);
    const char *translator = sw_json_text(request, "translator");
    bool is_guarded = strcmp(translator, "tier") == 0 || strcmp(translator, "resilience") == 0;
    int rc = brick && brick[0] == '/' && is_guarded ? sw_brick_require(brick, translator, false)
                                                    : -EINVAL;

    return rc == 0 || sw_fail(error, "cannot write to a brick: %s", g_strerror(-rc));
}

/* After the tier has been unloaded. The brick's files are all on its SSD. */
static bool
answer_unlink_copies(const json_t *request, json_t *reply, GError **error)
{
    g_autofree char *brick = g_uri_unescape_string(sw_json_text(request, "brick"), NULL);
    g_autofree char *guard =
        g_build_filename(brick ? brick : "", SW_BRICK_STATE, "needs-tier", NULL);
    struct sw_pfs pfs = {sw_json_text(request, "pfs")};

    if (!brick || brick[0] != '/' || pfs.root[0] != '/' ||
        !sw_gfid_parse(sw_json_text(request, "volume_id"), &pfs.volume_id) ||
        g_file_test(guard, G_FILE_TEST_IS_SYMLINK))
        return sw_fail(error, "the request names no brick that has given up the burst buffer");
    int rc = sw_brick_id(brick, &pfs.brick_id);
    rc = rc < 0 ? rc : garbage_remove_all(&pfs);
    return rc == 0 || sw_fail(error, "cannot remove the hidden links: %s", sw_pfs_strerror(rc));
}

static bool
answer_throttle(const json_t *request, json_t *reply, GError **error)
{
    struct sw_config config = daemon_config();

    const json_t *pauses = json_object_get(request, "paused");
    int rc = pauses ? daemon_set_paused(json_is_true(pauses)) : 0;

    if (rc < 0)
        return sw_fail(error, "cannot write to " SW_RUN_DIRECTORY ": %s", g_strerror(-rc));
    if (json_object_get(request, "rate")) {
        if (!sw_config_set(&config, "demotion-rate", sw_json_text(request, "rate"), error))
            return false;
        daemon_configure(&config);
    }
    g_autofree char *problem = throttle_problem();
    sw_json_set_count(reply, "bytes_per_second", config.demotion_bytes_per_second);
    json_object_set_new(reply, "paused", json_boolean(daemon_is_paused()));
    return !problem || sw_fail(error, "%s", problem);
}

static bool
answer_encoders(const json_t *request, json_t *reply, GError **error)
{
    return pfs_check_translators(error) &&
           json_object_set_new(reply, "bricks",
                               supervisor_ask_helpers(SW_HELPER_ENCODER, request)) == 0;
}

static bool
answer_layout_builders(const json_t *request, json_t *reply, GError **error)
{
    return pfs_check_translators(error) &&
           json_object_set_new(reply, "bricks",
                               supervisor_ask_helpers(SW_HELPER_LAYOUT_BUILDER, request)) == 0;
}

static bool
answer(const json_t *request, json_t *reply, GError **error)
{
    static const struct {
        const char *name;
        bool (*answer)(const json_t *request, json_t *reply, GError **error);
    } operations[] = {
        {"status", answer_status},
        {"probe", answer_probe},
        {"start", answer_start},
        {"progress", answer_progress},
        {"freeze", answer_freeze},
        {"throttle", answer_throttle},
        {"unload", answer_unload},
        {"coders", answer_encoders},
        {"arrangers", answer_layout_builders},
        {"activity", answer_activity},
        {"undrained", answer_undrained},
        {"draining", answer_draining},
        {"unlink_copies", answer_unlink_copies},
        {"observe", answer_observe},
    };

    if (sw_json_count(request, "version") != SW_RPC_VERSION)
        return sw_fail(error,
                       "spillway and spillwayd are of different versions: restart spillwayd");
    for (size_t i = 0; i < SW_COUNT(operations); i++) {
        if (strcmp(operations[i].name, sw_json_text(request, "op")) == 0)
            return operations[i].answer(request, reply, error);
    }
    return sw_fail(error, "spillwayd does not know this request: upgrade and restart it");
}

json_t *
service_answer(const json_t *request)
{
    g_autoptr(GError) error = NULL;
    json_t *reply = json_object();

    if (!answer(request, reply, &error)) {
        g_autofree char *message = g_utf8_make_valid(error ? error->message : "out of memory", -1);
        json_object_set_new(reply, "error", json_string(message));
    }
    return reply;
}
