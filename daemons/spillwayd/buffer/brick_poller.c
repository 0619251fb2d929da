#include "daemons/spillwayd/buffer/brick_poller.h"

#include "daemons/spillwayd/buffer/controller.h"
#include "daemons/spillwayd/buffer/dispatch.h"
#include "daemons/spillwayd/buffer/jobs/accounting.h"
#include "daemons/spillwayd/buffer/jobs/evaluation.h"
#include "daemons/spillwayd/buffer/jobs/queries.h"
#include "daemons/spillwayd/buffer/jobs/times.h"
#include "daemons/spillwayd/buffer/relay.h"
#include "daemons/spillwayd/buffer/scanner.h"
#include "lib/program/rpc.h"

#define POLL_MS 50
#define QUICK_POLL_MS 2 /* for QUICK_NS after a query, since a command sends many in a row */
#define QUICK_NS (50 * SW_MILLISECOND_NS)
#define MAX_QUERIES 1024
#define MAX_OVERWRITING_JOBS 4096 /* while the replayer is stuck */

struct poller {
    struct brick *brick;
    struct dispatcher *dispatcher;
    struct controller *controller;
    struct scanner *scanner;
    GQueue queries; /* users' queries, held until the index has caught up */
    uint64_t answered_ns;
    struct sw_reply reply;
};

static void
apply_change(struct poller *poller, const struct sw_file_info *info)
{
    struct brick *brick = poller->brick;

    if (info->kind != SW_KIND_DIRECTORY)
        accounting_update(brick, info, true);
    if (info->kind != SW_KIND_DIRECTORY && info->kind != SW_KIND_GONE)
        return;
    g_mutex_lock(&brick->lock);
    bool same_files = job_table_reread(&brick->job_table, brick->self.brick, info->gfid);
    g_mutex_unlock(&brick->lock);
    if (!same_files && info->kind == SW_KIND_DIRECTORY)
        scanner_add_files_below(poller->scanner, info->gfid);
}

static void
apply_poll(struct poller *poller, const struct sw_poll *poll)
{
    struct brick *brick = poller->brick;
    struct sw_config config = daemon_config();

    g_mutex_lock(&brick->lock);
    if (brick->stats.capacity_bytes > 0) {
        brick->totals.written += poll->stats.written_bytes - brick->stats.written_bytes;
        brick->totals.direct += poll->stats.direct_bytes - brick->stats.direct_bytes;
    }
    brick->stats = poll->stats;
    if (brick->overwriting_jobs->len < MAX_OVERWRITING_JOBS)
        g_array_append_vals(brick->overwriting_jobs, poll->jobs, poll->job_count);
    job_table_configure(&brick->job_table, &config);
    accounting_expire_prefetches(brick);
    times_sample(brick, poll);
    g_mutex_unlock(&brick->lock);

    for (uint32_t i = 0; i < poll->count; i++)
        apply_change(poller, &poll->files[i]);
    for (uint32_t i = 0; i < poll->query_count && poller->queries.length < MAX_QUERIES; i++)
        g_queue_push_tail(&poller->queries, g_memdup2(&poll->queries[i], sizeof(struct sw_query)));
}

static int
answer_queries(struct poller *poller)
{
    struct brick *brick = poller->brick;
    int rc = 0;

    for (guint left = poller->queries.length; rc == 0 && left > 0; left--) {
        g_autofree struct sw_query *query = g_queue_pop_head(&poller->queries);

        if (!queries_can_answer(brick, query)) {
            g_queue_push_tail(&poller->queries, g_steal_pointer(&query));
            continue;
        }
        if ((rc = scanner_load(poller->scanner, query->gfid)) < 0)
            break;
        g_autoptr(json_t) answer = relay_answer(brick, query) ?: queries_answer(brick, query);
        g_autofree char *text = json_dumps(answer, JSON_COMPACT);

        rc = sw_tier_send(brick->control_fd,
                          (struct sw_request){.op = SW_OP_ANSWER, .bytes = query->id},
                          text ? text : "", text ? strlen(text) : 0);
        poller->answered_ns = sw_now_ns();
    }
    return rc;
}

static int
poll_once(struct poller *poller)
{
    struct brick *brick = poller->brick;
    const struct sw_poll *poll = &poller->reply.poll;
    uint64_t asked_ns = sw_unix_ns();

    g_mutex_lock(&brick->lock);
    uint64_t pass = ++brick->polls.begun;
    bool is_scanning = scanner_is_starting(poller->scanner);
    struct sw_request request = {.op = SW_OP_POLL,
                                 .flag = dispatch_can_free_space(poller->dispatcher) || is_scanning,
                                 .bytes = brick->index.dirty_bytes,
                                 .brick_count = brick->topology.brick_count,
                                 .striping = brick->job_table.config.striping,
                                 .cache_floor_bytes =
                                     pass > 1 ? brick->cache_floor_bytes : UINT64_MAX};
    g_mutex_unlock(&brick->lock);
    int rc = sw_tier_call(brick->control_fd, request, &poller->reply);
    /* What was dropped before the first poll is covered by the scan that follows it. */
    if (rc < 0 || (poll->overflowed && pass > 1))
        return rc < 0 ? rc : -EOVERFLOW;

    bool more = poll->more;
    apply_poll(poller, poll);
    /* Changes first, or a long scan would let them overflow. */
    rc = more ? 0 : scanner_run(poller->scanner);
    bool complete = rc == 0 && !more && scanner_is_done(poller->scanner);

    g_mutex_lock(&brick->lock);
    /* In the middle of a scan, a version may seem to have fewer files than it has. */
    uint64_t known_ns = scanner_is_done(poller->scanner) ? brick->job_table.known_ns : 0;
    evaluation_run(brick, complete ? asked_ns : known_ns);
    g_mutex_unlock(&brick->lock);
    rc = rc < 0 ? rc : controller_run(poller->controller);

    g_mutex_lock(&brick->lock);
    if (complete) {
        brick->polls.finished = pass;
        brick->indexed_ns = asked_ns;
    }
    g_cond_broadcast(&brick->changed);
    g_mutex_unlock(&brick->lock);
    rc = rc < 0 || !complete ? rc : answer_queries(poller);

    int timeout_ms = sw_now_ns() - poller->answered_ns < QUICK_NS ? QUICK_POLL_MS : POLL_MS;
    return rc < 0 ? rc : dispatch_run(poller->dispatcher, complete ? timeout_ms : 0);
}

gpointer
brick_poller_main(gpointer argument)
{
    struct brick *brick = argument;
    g_autofree struct poller *poller = g_new0(struct poller, 1);
    int rc = 0;

    poller->brick = brick;
    poller->scanner = scanner_create(brick);
    poller->dispatcher = dispatch_create(brick);
    poller->controller = controller_create(brick);
    while (rc == 0)
        rc = poll_once(poller);
    g_message("%s: detached: %s", brick->self.brick,
              rc == -EOVERFLOW ? "fell behind its changes, and will scan it again"
                               : g_strerror(-rc));
    dispatch_destroy(poller->dispatcher);
    controller_destroy(poller->controller);
    scanner_destroy(poller->scanner);
    g_queue_clear_full(&poller->queries, g_free);

    LOCK_SCOPE(&brick->lock);
    brick->alive = false;
    g_cond_broadcast(&brick->changed);
    return NULL;
}
