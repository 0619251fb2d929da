#include "daemons/spillwayd/service.h"

#include "daemons/spillwayd/brick.h"
#include "daemons/spillwayd/probe.h"
#include "daemons/spillwayd/survey.h"
#include "daemons/spillwayd/task.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/admin/redis.h"

#define STATUS_PATIENCE_NS (2 * SW_SECOND_NS)

static GPtrArray *
bricks_of(const json_t *request)
{
    /* A brick that has only just started or stopped must not be reported otherwise. */
    daemon_find_bricks();
    return daemon_bricks(sw_json_text(request, "volume"));
}

static void G_GNUC_PRINTF(2, 3) add_problem(json_t *problems, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_array_append_new(problems, json_vsprintf(format, arguments));
    va_end(arguments);
}

static void
add_brick_problems(struct brick *brick, int pfs_error, json_t *problems)
{
    g_autofree char *name = sw_printable(brick->self.brick);
    uint64_t undrained = brick->index.files[SW_DIRTY] + brick->index.files[SW_DIRECT];
    GHashTableIter iterator;
    gpointer gfid;

    if (pfs_error < 0)
        add_problem(problems, "%s: stubs are unreadable and nothing is demoted: %s", name,
                    sw_pfs_strerror(pfs_error));
    else if (brick->work_error < 0 && (undrained > 0 || index_first(&brick->index, LINE_RESTING)))
        add_problem(problems, "%s: files cannot be moved to the PFS: %s", name,
                    sw_pfs_strerror(brick->work_error));
    else if (brick->replay_error < 0 && brick->replay_error != -ENOMEDIUM)
        add_problem(problems, "%s: the PFS tree cannot follow the volume: %s", name,
                    sw_pfs_strerror(brick->replay_error));

    g_hash_table_iter_init(&iterator, brick->index.unreadable);
    if (g_hash_table_iter_next(&iterator, &gfid, NULL)) {
        g_autofree char *file = survey_name(brick->self.brick, *(struct sw_gfid *)gfid);
        add_problem(problems, "%s: %u files have a damaged or newer tier record, among them %s",
                    name, g_hash_table_size(brick->index.unreadable), file);
    }
}

static json_t *
describe_brick(struct brick *brick, json_t *problems)
{
    json_t *result = json_object();
    SW_AUTO_FD home_fd = sw_pfs_open(&brick->pfs);
    const struct sw_brick_stats *stats = &brick->stats;
    const struct index *index = &brick->index;

    LOCK_SCOPE(&brick->lock);
    json_object_set_new(result, "current", json_boolean(brick_settle(brick, STATUS_PATIENCE_NS)));
    json_object_set_new(result, "path", sw_json_printable(brick->self.brick));
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        {"capacity_bytes", stats->capacity_bytes},
        {"used_bytes", sw_less(stats->capacity_bytes, stats->room_bytes)},
        {"dirty_bytes", index->dirty_bytes},
        {"clean_bytes", index->bytes[SW_CLEAN]},
        {"stub_bytes", index->bytes[SW_STUB]},
        {"dirty_files", index->files[SW_DIRTY]},
        {"clean_files", index->files[SW_CLEAN]},
        {"stub_files", index->files[SW_STUB]},
        {"direct_files", index->files[SW_DIRECT]},
        {"unreadable_files", g_hash_table_size(index->unreadable)},
        {"held_writes", stats->held_writes},
        {"journal_entries", sw_less(stats->journal_end, brick->replayed)},
        {"total_held_writes", stats->total_holds},
        {"total_read_errors", stats->read_errors},
        {"total_written_bytes", brick->totals.written},
        {"total_direct_bytes", brick->totals.direct},
        {"total_demoted_bytes", brick->totals.demoted},
        {"total_freed_bytes", brick->totals.freed},
        {"total_trimmed_bytes", brick->totals.trimmed},
    };
    for (size_t i = 0; i < SW_COUNT(figures); i++)
        sw_json_set_count(result, figures[i].name, figures[i].value);
    add_brick_problems(brick, MIN(home_fd, 0), problems);
    return result;
}

static bool
answer_status(const json_t *request, json_t *reply, GError **error)
{
    struct sw_config config = daemon_config();
    g_autoptr(GPtrArray) bricks = bricks_of(request);
    g_autoptr(GError) redis_error = NULL;
    g_autoptr(redisContext) redis = sw_redis_connect(&config, &redis_error);
    g_autofree char *throttle = throttle_problem();
    json_t *described = json_array();
    json_t *problems = json_array();

    if (!redis)
        add_problem(problems, "%s. I/O and demotion go on without it", redis_error->message);
    if (throttle)
        add_problem(problems, "%s", throttle);
    for (guint i = 0; i < bricks->len; i++)
        json_array_append_new(described, describe_brick(bricks->pdata[i], problems));
    json_object_set_new(reply, "bricks", described);
    json_object_set_new(reply, "problems", problems);
    return true;
}

static bool
answer_probe(const json_t *request, json_t *reply, GError **error)
{
    g_autofree char *root = g_uri_unescape_string(sw_json_text(request, "pfs"), NULL);
    struct sw_pfs pfs = {.root = root};

    if (!root || root[0] != '/' ||
        !sw_gfid_parse(sw_json_text(request, "volume_id"), &pfs.volume_id))
        return sw_fail(error, "the request names no PFS or no volume");
    return probe_translators(error) &&
           probe_pfs(&pfs, json_is_true(json_object_get(request, "prepared")), error);
}

static bool
answer_start(const json_t *request, json_t *reply, GError **error)
{
    static const char *const goals[] = {[GOAL_DRAIN] = "drain",
                                        [GOAL_EVICT] = "evict",
                                        [GOAL_RECALL] = "recall",
                                        [GOAL_RELEASE] = "release",
                                        [GOAL_RETAIN] = "retain"};
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    const json_t *item;
    size_t goal = GOAL_DRAIN;
    size_t i;

    while (goal < SW_COUNT(goals) && strcmp(goals[goal], sw_json_text(request, "goal")) != 0)
        goal++;
    if (goal == SW_COUNT(goals))
        return sw_fail(error, "the request names no goal");
    json_array_foreach (json_object_get(request, "paths"), i, item) {
        char *path = g_uri_unescape_string(json_string_value(item), NULL);
        if (!path)
            return sw_fail(error, "the request has a malformed path");
        g_ptr_array_add(paths, path);
    }

    g_autoptr(GPtrArray) bricks = bricks_of(request);
    sw_json_set_count(reply, "task", task_start(bricks, (enum goal)goal, paths));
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
        SW_AUTO_FD fd = sw_control_connect(((struct brick *)bricks->pdata[i])->self.brick);
        int rc = fd < 0 ? fd : sw_control_call(fd, freeze, answer);
        if (rc < 0)
            return sw_fail(error, "a brick is moving files (%s): try again", g_strerror(-rc));
    }
    return true;
}

static bool
answer_throttle(const json_t *request, json_t *reply, GError **error)
{
    struct sw_config config = daemon_config();

    if (json_object_get(request, "rate")) {
        if (!sw_config_set(&config, "demotion-rate", sw_json_text(request, "rate"), error))
            return false;
        daemon_configure(&config);
    }
    g_autofree char *problem = throttle_problem();
    sw_json_set_count(reply, "bytes_per_second", config.demotion_bytes_per_second);
    return !problem || sw_fail(error, "%s", problem);
}

static bool
answer(const json_t *request, json_t *reply, GError **error)
{
    static const struct {
        const char *name;
        bool (*answer)(const json_t *request, json_t *reply, GError **error);
    } operations[] = {
        {"status", answer_status},     {"probe", answer_probe},   {"start", answer_start},
        {"progress", answer_progress}, {"freeze", answer_freeze}, {"throttle", answer_throttle},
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
