/* The thread that keeps the chunk table, makes plans and carries them out. */
#include "daemons/resilience/plan.h"
#include "daemons/resilience/recode.h"

#define STEP_NS (50 * SW_MILLISECOND_NS)
#define PLAN_NS (250 * SW_MILLISECOND_NS)
#define PLAN_SHARE 20 /* planning takes at most one part in this many of the time */
#define PAUSE_NS (200 * SW_MILLISECOND_NS)
#define MAX_BURST_NS (10 * SW_SECOND_NS)
#define LOW_SPACE_SHARE 4 /* with less than 1/4 free, coding does not wait for a pause */
#define YIELD_NS (2 * SW_SECOND_NS)
#define RETRY_NS (2 * SW_SECOND_NS)
#define LONG_RETRY_NS (30 * SW_SECOND_NS)

struct encode_loop {
    struct chunk_table table;
    struct repair_window window;
    uint64_t topology_digest;
    bool is_low_on_space;

    GArray *tasks;
    guint done;
    uint64_t next_plan_ns;
    uint64_t paused_ns; /* when clients were last not writing */
    uint64_t idle_ns;   /* when there was last nothing to do */
    int error;          /* why a task last failed, until one succeeds or that file is gone */
    struct sw_gfid failed;
};

static void
take_events(struct encode_loop *loop)
{
    g_mutex_lock(&encoder.lock);
    g_autoptr(GArray) events = encoder.events;
    bool overflowed = encoder.overflowed;
    encoder.events = g_array_new(FALSE, FALSE, sizeof(struct timed_event));
    encoder.overflowed = false;
    g_mutex_unlock(&encoder.lock);

    for (guint i = 0; i < events->len; i++)
        chunk_table_note(&loop->table, &g_array_index(events, struct timed_event, i));
    if (overflowed)
        chunk_table_scan(&loop->table);
    if (loop->table.written_ns + PAUSE_NS <= sw_now_ns())
        loop->paused_ns = sw_now_ns();
}

static void
make_plan(struct encode_loop *loop)
{
    g_autofree struct topology *topology = topology_now();
    const struct sw_member *own = sw_membership_find(&topology->membership, encoder.id);

    loop->next_plan_ns = sw_now_ns() + PLAN_NS;
    if (!own || !own->up)
        return;
    if (topology_digest(topology) != loop->topology_digest)
        chunk_table_invalidate(&loop->table);
    loop->topology_digest = topology_digest(topology);
    loop->is_low_on_space = own->status.free_bytes < own->status.capacity_bytes / LOW_SPACE_SHARE;
    chunk_table_refresh(&loop->table, topology);

    uint64_t scanned_ns = sw_now_ns();
    struct plan plan = plan_make(&loop->table, topology, &loop->window, scanned_ns);
    g_array_unref(loop->tasks);
    loop->tasks = plan.tasks;
    loop->done = 0;
    loop->next_plan_ns = sw_now_ns() + sw_max(PLAN_NS, PLAN_SHARE * (sw_now_ns() - scanned_ns));
    if (!chunk_table_find(&loop->table, loop->failed))
        loop->error = 0;
    if (loop->error < 0)
        json_object_set_new(plan.stats, "error", json_string(recode_strerror(loop->error)));

    LOCK_SCOPE(&encoder.lock);
    json_decref(encoder.stats);
    encoder.stats = plan.stats;
    encoder.stats_digest = loop->topology_digest;
}

/* Coding and decoding wait, for a limited time, for a pause in clients' writes. Repair does not. */
static const struct task *
next_task(const struct encode_loop *loop)
{
    const struct task *task =
        loop->done < loop->tasks->len ? &g_array_index(loop->tasks, struct task, loop->done) : NULL;
    bool in_burst =
        loop->paused_ns < loop->table.written_ns && sw_now_ns() - loop->paused_ns < MAX_BURST_NS;

    return task && task->kind >= TASK_DECODE && in_burst && !loop->is_low_on_space ? NULL : task;
}

static void
perform(struct encode_loop *loop, struct lease_batch *batch, const struct task *task)
{
    struct file_entry *file = chunk_table_find(&loop->table, task->gfid);
    struct chunk *chunk = file ? chunk_table_chunk(file, task->chunk) : NULL;
    int rc;

    /* Since the plan, another replica's encoder or a client may have changed the chunk. */
    if (!chunk || file->stale ||
        (chunk->stale && task->kind != TASK_DECODE && task->kind != TASK_REPAIR_NOW))
        return;
    if (task->kind == TASK_ENCODE)
        rc = recode_encode(batch, task->gfid, task->chunk, file->code, false);
    else if (task->kind == TASK_REPAIR_SLOT)
        rc = recode_repair_slot(encoder.id, task->gfid, task->chunk);
    else if (task->kind == TASK_DECODE)
        rc = recode_decode(batch, task->gfid, task->chunk);
    else
        rc = recode_repair(batch, task->gfid, task->chunk, file->code);

    bool transient = rc >= 0 || rc == -ECANCELED || rc == -ENOENT || rc == -ENOTCONN ||
                     rc == -EREMOTE || rc == -EAGAIN;
    file->partly_stale = chunk->stale = true;
    chunk->read_failed = chunk->read_failed && rc < 0 && transient;
    chunk->retry_ns = rc == 0 && task->kind != TASK_REPAIR_NOW
                          ? 0
                          : sw_now_ns() + (transient ? RETRY_NS : LONG_RETRY_NS);
    if (!transient && rc != loop->error)
        g_warning("%s: cannot change chunk %u of %s: %s", encoder.brick, task->chunk,
                  sw_gfid_text(task->gfid).text, recode_strerror(rc));
    if (rc == 0 || !transient) {
        loop->error = rc;
        loop->failed = task->gfid;
    }
}

/* Runs tasks for as long as one batch lasts. Returns whether it got the lease. */
static bool
run_batch(struct encode_loop *loop)
{
    bool has_yielded = sw_now_ns() - loop->idle_ns > YIELD_NS;
    struct lease_batch batch;
    const struct task *task;

    if (!lease_batch_begin(&batch, has_yielded ? LEASE_IF_UNUSED : LEASE_IF_LEAST_LOADED))
        return false;
    if (topology_digest(batch.topology) != loop->topology_digest)
        loop->done = loop->tasks->len; /* the bricks have changed since the plan */
    for (; !lease_batch_is_over(&batch) && (task = next_task(loop)); take_events(loop)) {
        loop->done++;
        perform(loop, &batch, task);
    }
    (void)lease_batch_end(&batch);
    return true;
}

gpointer
encode_loop_main(gpointer unused)
{
    struct encode_loop loop = {.tasks = g_array_new(FALSE, FALSE, sizeof(struct task))};

    chunk_table_init(&loop.table);
    chunk_table_scan(&loop.table);
    sw_peers_await_bricks(encoder.peers);
    for (;;) {
        take_events(&loop);
        if (sw_now_ns() >= loop.next_plan_ns)
            make_plan(&loop);
        if (!next_task(&loop)) {
            loop.idle_ns = sw_now_ns();
            loop.error = loop.tasks->len == 0 && loop.error == -EHOSTDOWN ? 0 : loop.error;
        }
        if (!next_task(&loop) || !run_batch(&loop))
            g_usleep(STEP_NS / 1000);
    }
    return NULL;
}
