#include "daemons/resilience/encode_loop.h"

#include "daemons/resilience/plan.h"
#include "daemons/resilience/recode.h"

#define STEP_NS (50 * SW_MILLISECOND_NS)
#define PLAN_NS (250 * SW_MILLISECOND_NS)
#define PLAN_SHARE 20 /* planning takes at most one part in this many of the time */
#define LULL_NS (200 * SW_MILLISECOND_NS)
#define LULL_PATIENCE_NS (10 * SW_SECOND_NS)
#define CROWDED_SHARE 4 /* a brick with less than a quarter free waits for no lull */
#define DEFERENCE_NS (2 * SW_SECOND_NS)
#define RETRY_NS (2 * SW_SECOND_NS)
#define LONG_RETRY_NS (30 * SW_SECOND_NS)

struct labour {
    struct ledger ledger;
    struct episode episode;
    uint64_t scene_digest;
    bool is_crowded;

    GArray *duties;
    guint done;
    uint64_t planned_ns;
    uint64_t next_plan_ns;
    uint64_t lull_ns; /* when clients were last not writing */
    uint64_t idle_ns; /* when there was last nothing to do */
    int error;        /* why work last failed, until it succeeds or that file is gone */
    struct sw_gfid failed;
};

static void
take_events(struct labour *labour)
{
    g_mutex_lock(&coder.lock);
    g_autoptr(GArray) events = coder.events;
    bool overflowed = coder.overflowed;
    coder.events = g_array_new(FALSE, FALSE, sizeof(struct timed_event));
    coder.overflowed = false;
    g_mutex_unlock(&coder.lock);

    for (guint i = 0; i < events->len; i++)
        ledger_note(&labour->ledger, &g_array_index(events, struct timed_event, i));
    if (overflowed)
        ledger_scan(&labour->ledger);
    if (labour->ledger.written_ns + LULL_NS <= sw_now_ns())
        labour->lull_ns = sw_now_ns();
}

static void
make_plan(struct labour *labour)
{
    g_autofree struct scene *scene = scene_now();
    const struct sw_member *own = sw_membership_find(&scene->roster, coder.id);

    labour->planned_ns = sw_now_ns();
    labour->next_plan_ns = labour->planned_ns + PLAN_NS;
    if (!own || !own->up)
        return;
    if (scene_digest(scene) != labour->scene_digest)
        ledger_doubt_all(&labour->ledger);
    labour->scene_digest = scene_digest(scene);
    labour->is_crowded = own->standing.free_bytes < own->standing.capacity_bytes / CROWDED_SHARE;
    ledger_refresh(&labour->ledger, scene);

    uint64_t surveyed_ns = sw_now_ns();
    struct plan plan = plan_make(&labour->ledger, scene, &labour->episode);
    g_array_unref(labour->duties);
    labour->duties = plan.duties;
    labour->done = 0;
    labour->next_plan_ns = sw_now_ns() + sw_max(PLAN_NS, PLAN_SHARE * (sw_now_ns() - surveyed_ns));
    if (!ledger_find(&labour->ledger, labour->failed))
        labour->error = 0;
    if (labour->error < 0)
        json_object_set_new(plan.figures, "error", json_string(recode_strerror(labour->error)));

    LOCK_SCOPE(&coder.lock);
    json_decref(coder.figures);
    coder.figures = plan.figures;
    coder.figures_digest = labour->scene_digest;
}

/* Coding waits for a gap between clients' bursts of writes, though not for ever. Repair does not.
 */
static const struct duty *
next_duty(const struct labour *labour)
{
    const struct duty *duty = labour->done < labour->duties->len
                                  ? &g_array_index(labour->duties, struct duty, labour->done)
                                  : NULL;
    bool in_burst = labour->lull_ns < labour->ledger.written_ns &&
                    sw_now_ns() - labour->lull_ns < LULL_PATIENCE_NS;

    return duty && duty->kind >= DUTY_THAW && in_burst && !labour->is_crowded ? NULL : duty;
}

static void
perform(struct labour *labour, struct shift *shift, const struct duty *duty)
{
    struct account *account = ledger_find(&labour->ledger, duty->gfid);
    struct chunk *chunk = account ? account_chunk(account, duty->chunk) : NULL;
    int rc;

    /* Another replica's coder may have done it, or a client may have come back to it. */
    if (!chunk || account->stale ||
        (chunk->stale && duty->kind != DUTY_THAW && duty->kind != DUTY_MEND_NOW))
        return;
    if (duty->kind == DUTY_ENCODE)
        rc = recode(shift, duty->gfid, duty->chunk, account->code, false);
    else if (duty->kind == DUTY_RESTORE)
        rc = restore(coder.id, duty->gfid, duty->chunk);
    else if (duty->kind == DUTY_THAW)
        rc = thaw(shift, duty->gfid, duty->chunk);
    else
        rc = mend(shift, duty->gfid, duty->chunk, account->code);

    bool passing = rc >= 0 || rc == -ECANCELED || rc == -ENOENT || rc == -ENOTCONN ||
                   rc == -EREMOTE || rc == -EAGAIN;
    account->partly_stale = chunk->stale = true;
    chunk->missed =
        chunk->missed && rc < 0 && passing; /* a reader's request stands until it is met */
    chunk->retry_ns = rc == 0 && duty->kind != DUTY_MEND_NOW
                          ? 0
                          : sw_now_ns() + (passing ? RETRY_NS : LONG_RETRY_NS);
    if (!passing && rc != labour->error)
        g_warning("%s: cannot change chunk %u of %s: %s", coder.brick, duty->chunk,
                  sw_gfid_text(duty->gfid).text, recode_strerror(rc));
    if (rc == 0 || !passing) {
        labour->error = rc;
        labour->failed = duty->gfid;
    }
}

/* Returns whether it got the token. */
static bool
work_a_shift(struct labour *labour)
{
    struct shift shift;
    const struct duty *duty;

    if (!shift_begin(&shift, sw_now_ns() - labour->idle_ns > DEFERENCE_NS ? SHIFT_IF_UNUSED
                                                                          : SHIFT_IF_LEAST_LOADED))
        return false;
    if (scene_digest(shift.scene) != labour->scene_digest)
        labour->done = labour->duties->len; /* the plan is for other bricks */
    for (; !shift_is_over(&shift) && (duty = next_duty(labour)); take_events(labour)) {
        labour->done++;
        perform(labour, &shift, duty);
    }
    (void)shift_end(&shift);
    return true;
}

gpointer
labour_main(gpointer unused)
{
    struct labour labour = {.duties = g_array_new(FALSE, FALSE, sizeof(struct duty))};

    ledger_init(&labour.ledger);
    ledger_scan(&labour.ledger);
    sw_peers_settle(coder.peers);
    for (;;) {
        take_events(&labour);
        if (sw_now_ns() >= labour.next_plan_ns)
            make_plan(&labour);
        if (!next_duty(&labour)) {
            labour.idle_ns = sw_now_ns();
            labour.error = labour.duties->len == 0 && labour.error == -EHOSTDOWN ? 0 : labour.error;
        }
        if (!next_duty(&labour) || !work_a_shift(&labour))
            g_usleep(STEP_NS / 1000);
    }
    return NULL;
}
