#include "daemons/recovery/target_monitor.h"

#include "daemons/recovery/fetcher.h"
#include "daemons/recovery/inputs.h"
#include "daemons/recovery/recovery.h"
#include "daemons/recovery/standby.h"

#include <sys/random.h>

#define ROUND_NS (500 * SW_MILLISECOND_NS)
#define ADOPT_NS (2 * SW_SECOND_NS)
#define MAX_BACKGROUND_RECOVERIES 32 /* that no client has asked for */

static GThread *thread;
static bool is_coordinator;

static GMutex key_lock;
static struct sw_key_bytes key;

static GMutex lock; /* held during a poll, and guards the next three */
static struct sw_label own_label;
static struct sw_health last;
static int last_error;

/* Only the monitor's thread uses these. */
static GArray *unexamined; /* inputs that may have lost stripe files in this epoch */
static uint64_t unexamined_epoch;
static uint64_t adopted_ns;

struct sw_key_bytes
target_monitor_key(void)
{
    LOCK_SCOPE(&key_lock);
    return key;
}

static int
update_labels(struct sw_health *health)
{
    const struct sw_label *found = &health->label;

    own_label.epoch = sw_max(own_label.epoch, found->epoch);
    own_label.pending = found->pending;
    own_label.bricks = health->labelled ? found->bricks : health->bricks;
    own_label.key = target_monitor_key();
    if (health->labelled > 0 && memcmp(&own_label, found, sizeof(own_label)) == 0)
        return 0;
    /* Labelling a blank brick now would hide its loss. That is detected once all bricks are up. */
    if (health->labelled > 0 && health->labelled + health->down < health->bricks)
        return 0;
    int rc = recoverd.backend->write_label(&own_label);
    return rc < 0 ? rc : recoverd.backend->read_health(&last);
}

struct sw_health
target_monitor_poll(void)
{
    LOCK_SCOPE(&lock);
    const struct sw_health before = last;
    const struct sw_health *now = &last;
    int rc = recoverd.backend->read_health(&last);

    g_mutex_lock(&key_lock);
    key = rc == 0 && now->labelled > 0 ? now->label.key : key;
    g_mutex_unlock(&key_lock);
    if (!is_coordinator)
        return last;

    standby_check_turn();
    rc = rc < 0 ? rc : update_labels(&last);
    if (rc < 0 && rc != last_error)
        g_warning("cannot label the %s: %s", recoverd.backend->targets, g_strerror(-rc));
    last_error = rc;
    if (before.bricks > 0 && now->label.epoch != before.label.epoch && before.labelled > 0)
        g_message("a brick has lost its data");
    if (now->down != before.down)
        g_message("%u of %u %s are down", now->down, now->bricks, recoverd.backend->targets);

    bool may_finalize = now->down == 0 || recoverd.backend->take_over;
    g_mutex_lock(&recoveries.lock);
    bool stale = recoveries.may_finalize != may_finalize;
    g_mutex_unlock(&recoveries.lock);
    if (stale || now->down != before.down || now->label.epoch != before.label.epoch) {
        recovery_reprobe_all(may_finalize);
        if (now->down == 0)
            inputs_check_all();
    }
    return last;
}

static void
adopt_substitutes(void)
{
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));

    (void)recoverd.backend->list_substitutes(pairs);
    for (guint i = 0; i < pairs->len; i += 2) {
        const struct sw_gfid *pair = &g_array_index(pairs, struct sw_gfid, i);

        if (!recovery_adopt_substitute(pair[0], pair[1]))
            (void)recoverd.backend->discard(pair[0], pair[1]);
    }
}

/* Returns whether it began a recovery. */
static bool
examine(struct sw_gfid file)
{
    g_autoptr(input_t) input = catalog_get(file);
    if (input && recoverd.backend->restore_path(input) < 0)
        (void)recoverd.backend->restore_path(input); /* a directory was being renamed */
    if (!input || recoverd.backend->is_lost(input, (struct extent){0, input->size}) == 0)
        return false;

    g_autoptr(recovery_t) recovery = recovery_get(file);
    LOCK_SCOPE(&recoveries.lock);
    if (recovery)
        recovery_activate(recovery);
    return recovery != NULL;
}

/*
 * Starts the recovery of each damaged input after a brick came back empty, a few at a time, and
 * then clears the labels' `pending`. Returns whether inputs remain to be examined.
 */
static bool
restore_all(const struct sw_health *health, unsigned working, unsigned failed)
{
    uint64_t deadline_ns = sw_now_ns() + ROUND_NS;

    if (!unexamined || unexamined_epoch != health->label.epoch) {
        g_clear_pointer(&unexamined, g_array_unref);
        unexamined = catalog_files(false);
        unexamined_epoch = health->label.epoch;
    }
    for (; unexamined->len > 0 && working < MAX_BACKGROUND_RECOVERIES && sw_now_ns() < deadline_ns;
         g_array_set_size(unexamined, unexamined->len - 1))
        working += examine(g_array_index(unexamined, struct sw_gfid, unexamined->len - 1));
    if (unexamined->len > 0 || working + failed > 0)
        return unexamined->len > 0;

    struct sw_health now = target_monitor_poll();
    LOCK_SCOPE(&lock);
    now.label.pending = 0;
    if (now.down == 0 && now.label.epoch == unexamined_epoch &&
        recoverd.backend->write_label(&now.label) == 0)
        g_message("every input is on its bricks");
    g_clear_pointer(&unexamined, g_array_unref);
    return false;
}

static bool
run_round(void)
{
    struct sw_health health = target_monitor_poll();
    unsigned working;
    unsigned failed;

    fetcher_maintain_pool();
    if (!is_coordinator)
        return false;
    change_reports_process();
    inputs_run_due_work(health.down == 0);
    if (!adopted_ns || sw_now_ns() - adopted_ns > ADOPT_NS) {
        adopted_ns = sw_now_ns();
        adopt_substitutes();
    }
    recovery_retry_and_expire(&working, &failed);
    return health.down == 0 && health.label.pending && recoverd.backend->restore_path &&
           restore_all(&health, working, failed);
}

static gpointer
monitor_targets(gpointer unused)
{
    while (recoverd_pause(run_round() ? ROUND_NS / 25 : ROUND_NS))
        continue;
    return NULL;
}

void
target_monitor_start(const struct sw_label *label)
{
    is_coordinator = label != NULL;
    own_label = label ? *label : own_label;
    if (getrandom(&key, sizeof(key), 0) != sizeof(key))
        g_error("no random numbers: %s", g_strerror(errno));
    run_round();
    thread = g_thread_new("target-monitor", monitor_targets, NULL);
}

void
target_monitor_stop(void)
{
    g_thread_join(thread);
    change_reports_stop();
    g_clear_pointer(&unexamined, g_array_unref);
}
