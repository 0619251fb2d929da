#include "daemons/spillwayd/buffer/brick_poller.h"

#include "daemons/spillwayd/buffer/controller.h"
#include "daemons/spillwayd/buffer/dispatch.h"
#include "daemons/spillwayd/buffer/jobs/accounting.h"
#include "daemons/spillwayd/buffer/jobs/evaluation.h"
#include "daemons/spillwayd/buffer/jobs/queries.h"
#include "lib/program/brick_paths.h"

#define POLL_MS 50
#define QUICK_POLL_MS 2 /* for a moment after a question: a command asks many in a row */
#define QUICK_NS (50 * SW_MILLISECOND_NS)
#define SCAN_PARTS 256
#define REVISITS 256 /* in one pass */
#define MAX_QUESTIONS 1024
#define MAX_OUTRUN_JOBS 4096 /* while the replayer is stuck */

struct watcher {
    struct brick *brick;
    struct crew *crew;
    struct control *control;
    unsigned scanned_parts;
    GQueue revisits; /* gfids in directories that were moved or registered */
    GQueue queries;  /* until the index has caught up */
    uint64_t answered_ns;
    struct sw_reply reply;
};

static int
look_at(struct sw_gfid gfid, void *context)
{
    struct watcher *watcher = context;
    struct brick *brick = watcher->brick;
    const struct sw_file_info *info = &watcher->reply.file;
    int rc = sw_tier_call(brick->control_fd,
                          (struct sw_request){.op = SW_OP_DESCRIBE, .gfid = gfid}, &watcher->reply);

    if (rc == 0 && info->kind == SW_KIND_DIRECTORY) {
        LOCK_SCOPE(&brick->lock);
        roster_reread(&brick->roster, brick->self.brick, gfid);
    } else if (rc == 0) {
        catalog_update(brick, info, false);
    }
    return rc;
}

/* A part at a time, so that a large brick's writers do not wait for the whole. */
static int
scan_some(struct watcher *watcher)
{
    int rc = 0;

    if (watcher->scanned_parts < SCAN_PARTS)
        rc = sw_brick_each_handle(watcher->brick->self.brick, watcher->scanned_parts++, look_at,
                                  watcher);
    for (int i = 0; rc == 0 && i < REVISITS && watcher->revisits.length > 0; i++) {
        g_autofree struct sw_gfid *gfid = g_queue_pop_head(&watcher->revisits);
        rc = look_at(*gfid, watcher);
    }
    return rc;
}

static void
take_change(struct watcher *watcher, const struct sw_file_info *info)
{
    struct brick *brick = watcher->brick;

    if (info->kind != SW_KIND_DIRECTORY)
        catalog_update(brick, info, true);
    if (info->kind != SW_KIND_DIRECTORY && info->kind != SW_KIND_GONE)
        return;
    g_mutex_lock(&brick->lock);
    bool same_files = roster_reread(&brick->roster, brick->self.brick, info->gfid);
    g_mutex_unlock(&brick->lock);
    if (!same_files && info->kind == SW_KIND_DIRECTORY)
        (void)sw_brick_list_files_below(brick->self.brick, info->gfid, &watcher->revisits);
}

static void
take_poll(struct watcher *watcher, const struct sw_poll *poll)
{
    struct brick *brick = watcher->brick;
    struct sw_config config = daemon_config();

    g_mutex_lock(&brick->lock);
    if (brick->stats.capacity_bytes > 0) {
        brick->totals.written += poll->stats.written_bytes - brick->stats.written_bytes;
        brick->totals.direct += poll->stats.direct_bytes - brick->stats.direct_bytes;
    }
    brick->stats = poll->stats;
    if (brick->outrun_jobs->len < MAX_OUTRUN_JOBS)
        g_array_append_vals(brick->outrun_jobs, poll->jobs, poll->job_count);
    roster_configure(&brick->roster, &config);
    catalog_cool(brick);
    g_mutex_unlock(&brick->lock);

    for (uint32_t i = 0; i < poll->count; i++)
        take_change(watcher, &poll->files[i]);
    for (uint32_t i = 0; i < poll->query_count && watcher->queries.length < MAX_QUESTIONS; i++)
        g_queue_push_tail(&watcher->queries, g_memdup2(&poll->queries[i], sizeof(struct sw_query)));
}

static int
answer_questions(struct watcher *watcher)
{
    struct brick *brick = watcher->brick;
    int rc = 0;

    while (rc == 0 && watcher->queries.length > 0) {
        g_autofree struct sw_query *question = g_queue_pop_head(&watcher->queries);

        g_mutex_lock(&brick->lock);
        g_autofree char *text = answer_question(brick, question);
        g_mutex_unlock(&brick->lock);
        rc = sw_tier_send(brick->control_fd,
                          (struct sw_request){.op = SW_OP_ANSWER, .bytes = question->id},
                          text ? text : "", text ? strlen(text) : 0);
        watcher->answered_ns = sw_now_ns();
    }
    return rc;
}

static int
watch_once(struct watcher *watcher)
{
    struct brick *brick = watcher->brick;
    const struct sw_poll *poll = &watcher->reply.poll;
    uint64_t asked_ns = sw_unix_ns();

    g_mutex_lock(&brick->lock);
    uint64_t pass = ++brick->polls.begun;
    struct sw_request request = {.op = SW_OP_POLL,
                                 .flag = crew_can_make_room(watcher->crew) ||
                                         watcher->scanned_parts < SCAN_PARTS,
                                 .bytes = brick->index.dirty_bytes};
    g_mutex_unlock(&brick->lock);
    int rc = sw_tier_call(brick->control_fd, request, &watcher->reply);
    /* What was dropped before the first poll is covered by the scan that follows it. */
    if (rc < 0 || (poll->overflowed && pass > 1))
        return rc < 0 ? rc : -EOVERFLOW;

    bool more = poll->more;
    take_poll(watcher, poll);
    rc = more ? 0 : scan_some(watcher); /* changes first, or a long scan would let them overflow */
    bool complete = !more && watcher->scanned_parts == SCAN_PARTS && watcher->revisits.length == 0;

    g_mutex_lock(&brick->lock);
    review_jobs(brick, complete ? asked_ns : brick->roster.known_ns);
    g_mutex_unlock(&brick->lock);
    rc = rc < 0 ? rc : control_run(watcher->control);

    g_mutex_lock(&brick->lock);
    if (complete)
        brick->polls.finished = pass;
    g_cond_broadcast(&brick->changed);
    g_mutex_unlock(&brick->lock);
    rc = rc < 0 || !complete ? rc : answer_questions(watcher);

    int timeout_ms = sw_now_ns() - watcher->answered_ns < QUICK_NS ? QUICK_POLL_MS : POLL_MS;
    return rc < 0 ? rc : crew_run(watcher->crew, complete ? timeout_ms : 0);
}

gpointer
watcher_main(gpointer argument)
{
    struct brick *brick = argument;
    g_autofree struct watcher *watcher = g_new0(struct watcher, 1);
    int rc = 0;

    watcher->brick = brick;
    watcher->crew = crew_create(brick);
    watcher->control = control_create(brick);
    while (rc == 0)
        rc = watch_once(watcher);
    g_message("%s: detached: %s", brick->self.brick,
              rc == -EOVERFLOW ? "fell behind its changes, and will scan it again"
                               : g_strerror(-rc));
    crew_destroy(watcher->crew);
    control_destroy(watcher->control);
    g_queue_clear_full(&watcher->revisits, g_free);
    g_queue_clear_full(&watcher->queries, g_free);

    LOCK_SCOPE(&brick->lock);
    brick->alive = false;
    g_cond_broadcast(&brick->changed);
    return NULL;
}
