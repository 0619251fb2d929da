#include "daemons/recovery/fetch_workers.h"

#include "daemons/recovery/backend.h"
#include "daemons/recovery/inputs.h"
#include "daemons/recovery/patch.h"

#define WORKERS 24
#define IDLE_WORKERS 8   /* that only a waiting reader may use */
#define URGENT_STREAMS 3 /* for each file, on top of recovery-streams */
#define PROBES 2         /* for each file; more would slow its first fetch down */

enum action {
    PROBE,
    FETCH,
    SETTLE
};

struct duty {
    struct recovery *recovery;
    enum action action;
    uint64_t stripe;
};

static GThread *workers[WORKERS];
static unsigned leisurely; /* workers on what nobody waits for; under the board's lock */

static bool
choose_stripe(struct duty *duty, uint64_t stripe, uint64_t streams)
{
    struct recovery *recovery = duty->recovery;
    bool known = recovery->map.states[stripe] == SW_STRIPE_LOST;

    if (known ? recovery->streaming || recovery->fetching >= streams
              : recovery->map.totals[SW_STRIPE_PROBED] >= PROBES)
        return false;
    duty->action = known ? FETCH : PROBE;
    duty->stripe = stripe;
    sw_map_set(&recovery->map, stripe, known ? SW_STRIPE_FETCHED : SW_STRIPE_PROBED);
    if (known && recovery->fetching++ == 0)
        recovery->busy_since_ns = sw_now_ns();
    return true;
}

static bool
choose_wanted(struct duty *duty)
{
    struct recovery *recovery = duty->recovery;

    for (; recovery->wanted->len > 0; g_array_remove_index(recovery->wanted, 0)) {
        uint64_t stripe = g_array_index(recovery->wanted, uint64_t, 0);

        if (recovery->map.states[stripe] == SW_STRIPE_LOST)
            return choose_stripe(duty, stripe, recoverd.config.recovery_streams + URGENT_STREAMS);
    }
    return false;
}

static bool
choose_other(struct duty *duty)
{
    struct recovery *recovery = duty->recovery;
    uint64_t stripe = sw_map_next(&recovery->map);

    if (stripe != SW_NO_STRIPE)
        return choose_stripe(duty, stripe, recoverd.config.recovery_streams);
    if (!board.may_settle || recovery->whole || recovery->settling ||
        !sw_map_is_complete(&recovery->map))
        return false;
    duty->action = SETTLE;
    recovery->settling = true;
    return true;
}

static bool
choose(struct duty *duty, bool (*chooser)(struct duty *))
{
    for (GList *link = board.turns.head; link; link = link->next) {
        duty->recovery = link->data;
        if (!duty->recovery->error && chooser(duty)) {
            g_queue_unlink(&board.turns, link);
            g_queue_push_tail_link(&board.turns, link);
            return true;
        }
    }
    return false;
}

static bool
is_patched(struct recovery *recovery, struct extent extent)
{
    bool patched = true;

    LOCK_BOARD();
    for (uint64_t i = extent.offset / SW_STRIPE_BYTES;
         i < sw_stripes(extent.offset + extent.length); i++) {
        patched = patched && recovery->map.states[i] == SW_STRIPE_PATCHED;
        if (recovery->map.states[i] == SW_STRIPE_PRESENT)
            sw_map_set(&recovery->map, i, SW_STRIPE_LOST);
    }
    return patched;
}

/* A stand-in whose bytes are wrong is given up, and the work begins again. */
static int
check_stand_in(struct recovery *recovery, struct sw_gfid stand_in, int rc)
{
    if (rc != -EBADMSG)
        return rc;
    recovery_lose_stand_in(recovery, stand_in);
    return -EAGAIN;
}

/* -EAGAIN if more turns out to be lost. */
static int
put_back(struct recovery *recovery, uint64_t piece)
{
    g_autoptr(input_t) input = recovery_input(recovery);
    struct extent extent = recoverd.backend->extent(input, piece);
    struct sw_gfid stand_in;
    int rc = recoverd.backend->is_lost(input, extent);

    if (rc <= 0 || !is_patched(recovery, extent))
        return rc <= 0 ? rc : -EAGAIN;
    rc = recovery_stand_in(recovery, &stand_in);
    rc = rc < 0 ? rc : recoverd.backend->restore(input, piece, stand_in);
    return check_stand_in(recovery, stand_in, rc);
}

static int
put_all_back(struct recovery *recovery, const struct input *input)
{
    int rc = 0;

    for (uint64_t piece = 0;
         rc == 0 && (piece == 0 || recoverd.backend->extent(input, piece).length); piece++)
        rc = recoverd_is_stopping() || recovery->gone ? -EAGAIN : put_back(recovery, piece);
    if (rc != -ESRCH && recovery->gone)
        recoverd.backend->abandon(input);
    return rc;
}

static int
take_over(struct recovery *recovery, const struct input *input)
{
    struct sw_gfid stand_in;
    int rc = recoverd.backend->is_lost(input, ALL_OBJECTS);

    if (rc <= 0)
        return rc;
    rc = recovery_stand_in(recovery, &stand_in);
    rc = rc < 0 ? rc : recoverd.backend->take_over(input, stand_in);
    return check_stand_in(recovery, stand_in, rc);
}

static void
settle(struct recovery *recovery, const struct input *input)
{
    int rc = (recoverd.backend->take_over ? take_over : put_all_back)(recovery, input);

    if (rc == -ESRCH)
        inputs_forget(input->file);

    LOCK_BOARD();
    g_autofree char *name = input_name(input);
    recovery->settling = false;
    recovery->whole = rc == 0;
    recovery->used_ns = sw_now_ns();
    if (rc == 0 && recovery->has_stand_in)
        g_message("%s is whole again", name);
    else if (rc == -ESRCH)
        g_warning("%s is not put back: its directory is gone, or another file has its name", name);
    else if (rc == -ENOTCONN)
        board.may_settle = false; /* until the patrol has looked */
    else if (rc < 0 && rc != -EAGAIN)
        recovery_fail_with(recovery, "cannot put it back", rc);
}

static void
perform(const struct duty *duty)
{
    g_autoptr(input_t) input = recovery_input(duty->recovery);

    if (duty->action == PROBE)
        patch_probe(duty->recovery, input, duty->stripe);
    else if (duty->action == FETCH)
        patch_stripe(duty->recovery, input, duty->stripe);
    else
        settle(duty->recovery, input);
}

static gpointer
work(gpointer unused)
{
    struct duty duty;

    LOCK_BOARD();
    while (!recoverd_is_stopping()) {
        bool wanted = choose(&duty, choose_wanted);

        if (!wanted && (leisurely == WORKERS - IDLE_WORKERS || !choose(&duty, choose_other))) {
            g_cond_wait(&board.work, &board.lock);
            continue;
        }
        g_autoptr(recovery_t) recovery = recovery_ref(duty.recovery);
        leisurely += !wanted;
        g_cond_signal(&board.work); /* there may be more */
        g_mutex_unlock(&board.lock);
        perform(&duty);
        g_mutex_lock(&board.lock);
        leisurely -= !wanted;
        g_cond_broadcast(&board.progress);
    }
    return NULL;
}

void
crew_start(void)
{
    for (size_t i = 0; i < WORKERS; i++)
        workers[i] = g_thread_new("worker", work, NULL);
}

void
crew_stop(void)
{
    g_mutex_lock(&board.lock);
    g_cond_broadcast(&board.work);
    g_mutex_unlock(&board.lock);
    for (size_t i = 0; i < WORKERS; i++)
        g_thread_join(workers[i]);
}
