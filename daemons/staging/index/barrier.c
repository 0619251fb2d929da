#include "daemons/staging/index/index.h"

#include "daemons/staging/requests/session.h"
#include "lib/program/foreach.h"

#define SYNC_TIMEOUT_NS (2 * SW_SECOND_NS)
#define REPEAT_NS SW_SECOND_NS /* a node that has just joined may have missed the event */

/* An event is "sync ID" or "backup ID", and its answers go to a list of that name. */
static char *
list_of(const char *event)
{
    return g_strdelimit(g_strconcat(index_prefix(), event, NULL), " ", ':');
}

static json_t *
execute(const char *event)
{
    g_autoptr(GError) error = NULL;
    uint64_t pieces = 0;

    if (g_str_has_prefix(event, "backup ")) {
        LOCK_SCOPE(&broker.lock);
        (void)(spill_all(&pieces, &error) && spill_mark_durable(&error));
    }
    publisher_flush();
    return json_pack("{ss sI ss*}", "id", broker.node_text, "pieces", (json_int_t)pieces, "error",
                     error ? error->message : NULL);
}

static void
answer(gpointer item, gpointer unused)
{
    g_autofree char *event = item;
    g_autofree char *list = list_of(event);
    g_autoptr(json_t) report = execute(event);
    g_autofree char *text = json_dumps(report, JSON_COMPACT);
    g_auto(index_batch) batch = index_begin();

    if (batch.redis && text)
        (void)sw_redis_push(batch.redis, list, text);
}

/* Backups have their own thread, so that a slow one does not delay syncs. */
void
barrier_answer(const char *event)
{
    static GThreadPool *pools[2];
    GThreadPool **pool = &pools[g_str_has_prefix(event, "backup ")];

    if (!*pool)
        *pool = g_thread_pool_new(answer, NULL, 1, FALSE, NULL);
    g_thread_pool_push(*pool, g_strdup(event), NULL);
}

static bool
have_all_reported(const json_t *nodes, const json_t *reports)
{
    SW_FOREACH_JSON (node, nodes) {
        if (!json_object_get(reports, sw_json_text(node, "id")))
            return false;
    }
    return true;
}

static bool
collect(redisContext *redis, const char *list, const json_t *nodes, json_t *reports)
{
    while (!have_all_reported(nodes, reports)) {
        g_autoptr(redisReply) reply = sw_redis_command(redis, "BRPOP %s 0.2", list);
        json_t *report =
            reply && reply->elements == 2 ? json_loads(reply->element[1]->str, 0, NULL) : NULL;

        if (!report)
            return reply != NULL;
        if (json_object_get(reports, sw_json_text(report, "id")))
            json_decref(report);
        else
            json_object_set_new(reports, sw_json_text(report, "id"), report);
    }
    return true;
}

/*
 * Returns each live node's report by its id; or NULL. The blocking wait for replies has its own
 * connection.
 */
static json_t *
run_on_all_nodes(const struct session *session, const char *verb, uint64_t deadline_ns)
{
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *event = g_strconcat(verb, " ", id, NULL);
    g_autofree char *list = list_of(event);
    g_autoptr(json_t) reports = json_pack("{so}", broker.node_text, execute(event));
    struct sw_redis_link redis_link = {0};
    bool is_done = false;

    for (uint64_t repeat_ns = 0; sw_now_ns() < deadline_ns && !session_has_hung_up(session);) {
        g_autoptr(json_t) nodes = membership_list();

        is_done = nodes && have_all_reported(nodes, reports);
        if (!nodes || is_done)
            break;
        if (sw_now_ns() >= repeat_ns && index_send_event(event))
            repeat_ns = sw_now_ns() + REPEAT_NS;
        redisContext *redis = sw_redis_link_get(&redis_link, &broker.config, NULL);
        if (!redis || !collect(redis, list, nodes, reports))
            break;
    }
    sw_redis_link_reset(&redis_link);
    return is_done ? g_steal_pointer(&reports) : NULL;
}

/* Callers that queue behind a running barrier share the next one. */
bool
barrier_sync(const struct session *session)
{
    static GMutex lock;
    static uint64_t begun_ns;
    static bool all_answered;
    uint64_t asked_ns = sw_now_ns();

    LOCK_SCOPE(&lock);
    if (begun_ns <= asked_ns) {
        begun_ns = sw_now_ns();
        g_autoptr(json_t) reports = run_on_all_nodes(session, "sync", begun_ns + SYNC_TIMEOUT_NS);
        all_answered = reports != NULL;
        events_flush(begun_ns + SYNC_TIMEOUT_NS);
    }
    return all_answered;
}

bool
barrier_backup(const struct session *session, uint64_t *nodes, uint64_t *pieces, GError **error)
{
    g_autoptr(json_t) reports = run_on_all_nodes(session, "backup", UINT64_MAX);
    const char *id;
    json_t *report;

    *nodes = json_object_size(reports);
    *pieces = 0;
    json_object_foreach (reports, id, report) {
        if (json_object_get(report, "error"))
            return broker_fail(error, EIO, "node %s: %s", id, sw_json_text(report, "error"));
        *pieces += sw_json_count(report, "pieces");
    }
    return reports || broker_fail(error, EHOSTUNREACH,
                                  "Redis is unreachable, so only this node has been backed up");
}
