/* The threads that probe, fetch and finalize. Waiting readers come first, and files take turns. */
#include "daemons/recovery/backend.h"
#include "daemons/recovery/inputs.h"
#include "daemons/recovery/patch.h"

#define WORKERS 24
#define RESERVED_WORKERS 8 /* kept for segments that a reader is waiting for */
#define URGENT_STREAMS 3   /* for each file, on top of recovery-streams */
#define PROBES 2           /* for each file; more would slow its first fetch down */

enum action {
    PROBE,
    FETCH,
    FINALIZE
};

struct work_item {
    struct recovery *recovery;
    enum action action;
    uint64_t segment;
};

static GThread *workers[WORKERS];
static unsigned
    background_workers; /* busy with work that no reader waits for; under the table's lock */

static bool
choose_segment(struct work_item *item, uint64_t segment, uint64_t streams)
{
    struct recovery *recovery = item->recovery;
    bool known = recovery->map.states[segment] == SW_SEGMENT_LOST;

    if (known ? recovery->streaming || recovery->fetching >= streams
              : recovery->map.totals[SW_SEGMENT_PROBING] >= PROBES)
        return false;
    item->action = known ? FETCH : PROBE;
    item->segment = segment;
    sw_segment_map_set(&recovery->map, segment, known ? SW_SEGMENT_FETCHING : SW_SEGMENT_PROBING);
    if (known && recovery->fetching++ == 0)
        recovery->busy_since_ns = sw_now_ns();
    return true;
}

static bool
choose_demanded(struct work_item *item)
{
    struct recovery *recovery = item->recovery;

    for (; recovery->demanded->len > 0; g_array_remove_index(recovery->demanded, 0)) {
        uint64_t segment = g_array_index(recovery->demanded, uint64_t, 0);

        if (recovery->map.states[segment] == SW_SEGMENT_LOST)
            return choose_segment(item, segment, recoverd.config.recovery_streams + URGENT_STREAMS);
    }
    return false;
}

static bool
choose_background(struct work_item *item)
{
    struct recovery *recovery = item->recovery;
    uint64_t segment = sw_segment_map_next(&recovery->map);

    if (segment != SW_NO_SEGMENT)
        return choose_segment(item, segment, recoverd.config.recovery_streams);
    if (!recoveries.may_finalize || recovery->whole || recovery->finalizing ||
        !sw_segment_map_is_complete(&recovery->map))
        return false;
    item->action = FINALIZE;
    recovery->finalizing = true;
    return true;
}

static bool
choose(struct work_item *item, bool (*chooser)(struct work_item *))
{
    for (GList *link = recoveries.active.head; link; link = link->next) {
        item->recovery = link->data;
        if (!item->recovery->error && chooser(item)) {
            g_queue_unlink(&recoveries.active, link);
            g_queue_push_tail_link(&recoveries.active, link);
            return true;
        }
    }
    return false;
}

static bool
is_patched(struct recovery *recovery, struct extent extent)
{
    bool patched = true;

    LOCK_SCOPE(&recoveries.lock);
    for (uint64_t i = extent.offset / SW_SEGMENT_BYTES;
         i < sw_segment_count(extent.offset + extent.length); i++) {
        patched = patched && recovery->map.states[i] == SW_SEGMENT_PATCHED;
        if (recovery->map.states[i] == SW_SEGMENT_PRESENT)
            sw_segment_map_set(&recovery->map, i, SW_SEGMENT_LOST);
    }
    return patched;
}

/* Drops a substitute that has wrong bytes, so that its segments are fetched again. */
static int
check_substitute(struct recovery *recovery, struct sw_gfid substitute, int rc)
{
    if (rc != -EBADMSG)
        return rc;
    recovery_drop_substitute(recovery, substitute);
    return -EAGAIN;
}

/* -EAGAIN if the stripe file has segments that were thought present, and must be fetched first. */
static int
restore_if_lost(struct recovery *recovery, uint64_t stripe)
{
    g_autoptr(input_t) input = recovery_input(recovery);
    struct extent extent = recoverd.backend->extent(input, stripe);
    struct sw_gfid substitute;
    int rc = recoverd.backend->is_lost(input, extent);

    if (rc <= 0 || !is_patched(recovery, extent))
        return rc <= 0 ? rc : -EAGAIN;
    rc = recovery_ensure_substitute(recovery, &substitute);
    rc = rc < 0 ? rc : recoverd.backend->restore(input, stripe, substitute);
    return check_substitute(recovery, substitute, rc);
}

static int
restore_stripes(struct recovery *recovery, const struct input *input)
{
    int rc = 0;

    for (uint64_t stripe = 0;
         rc == 0 && (stripe == 0 || recoverd.backend->extent(input, stripe).length); stripe++)
        rc = recoverd_is_stopping() || recovery->gone ? -EAGAIN : restore_if_lost(recovery, stripe);
    if (rc != -ESRCH && recovery->gone)
        recoverd.backend->abandon(input);
    return rc;
}

static int
take_over(struct recovery *recovery, const struct input *input)
{
    struct sw_gfid substitute;
    int rc = recoverd.backend->is_lost(input, ALL_OBJECTS);

    if (rc <= 0)
        return rc;
    rc = recovery_ensure_substitute(recovery, &substitute);
    rc = rc < 0 ? rc : recoverd.backend->take_over(input, substitute);
    return check_substitute(recovery, substitute, rc);
}

static void
finalize(struct recovery *recovery, const struct input *input)
{
    int rc = (recoverd.backend->take_over ? take_over : restore_stripes)(recovery, input);

    if (rc == -ESRCH)
        inputs_forget(input->file);

    LOCK_SCOPE(&recoveries.lock);
    g_autofree char *name = input_name(input);
    recovery->finalizing = false;
    recovery->whole = rc == 0;
    recovery->used_ns = sw_now_ns();
    if (rc == 0 && recovery->has_substitute)
        g_message("%s is whole again", name);
    else if (rc == -ESRCH)
        g_warning("%s is not put back: its directory is gone, or another file has its name", name);
    else if (rc == -ENOTCONN)
        recoveries.may_finalize = false; /* until the target monitor's next poll */
    else if (rc < 0 && rc != -EAGAIN)
        recovery_fail_with(recovery, "cannot put it back", rc);
}

static void
perform(const struct work_item *item)
{
    g_autoptr(input_t) input = recovery_input(item->recovery);

    if (item->action == PROBE)
        patch_probe(item->recovery, input, item->segment);
    else if (item->action == FETCH)
        patch_segment(item->recovery, input, item->segment);
    else
        finalize(item->recovery, input);
}

static gpointer
work(gpointer unused)
{
    struct work_item item;

    LOCK_SCOPE(&recoveries.lock);
    while (!recoverd_is_stopping()) {
        bool demanded = choose(&item, choose_demanded);

        if (!demanded && (background_workers == WORKERS - RESERVED_WORKERS ||
                          !choose(&item, choose_background))) {
            g_cond_wait(&recoveries.work, &recoveries.lock);
            continue;
        }
        g_autoptr(recovery_t) recovery = g_atomic_rc_box_acquire(item.recovery);
        background_workers += !demanded;
        g_cond_signal(&recoveries.work); /* there may be work for another thread */
        g_mutex_unlock(&recoveries.lock);
        perform(&item);
        g_mutex_lock(&recoveries.lock);
        background_workers -= !demanded;
        g_cond_broadcast(&recoveries.progress);
    }
    return NULL;
}

void
fetch_workers_start(void)
{
    for (size_t i = 0; i < WORKERS; i++)
        workers[i] = g_thread_new("fetch", work, NULL);
}

void
fetch_workers_stop(void)
{
    g_mutex_lock(&recoveries.lock);
    g_cond_broadcast(&recoveries.work);
    g_mutex_unlock(&recoveries.lock);
    for (size_t i = 0; i < WORKERS; i++)
        g_thread_join(workers[i]);
}
