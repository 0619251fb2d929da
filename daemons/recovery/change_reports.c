/* Applies the change reports that clients have stored on the bricks. See lib/recovery/report.h. */
#include "daemons/recovery/backend.h"
#include "daemons/recovery/inputs.h"
#include "daemons/recovery/target_monitor.h"

/*
 * A client removes its "begun" report when its call ends. While one stays, the file is inspected at
 * doubling intervals, until the call can no longer be on its way to a brick.
 */
#define FIRST_INTERVAL_NS (250 * SW_MILLISECOND_NS)
#define LAST_INTERVAL_NS (128 * SW_SECOND_NS)

struct tracked_report {
    uint64_t id;
    uint64_t round; /* in which a copy was last seen */
    uint64_t due_ns;
    uint64_t interval_ns;
    bool handled; /* so a copy on a brick that comes back later is only removed */
};

static GHashTable *tracked_reports;
static uint64_t current_round;

static struct tracked_report *
track(const struct sw_report *report)
{
    struct tracked_report *tracked = g_hash_table_lookup(tracked_reports, &report->id);

    if (!tracked) {
        tracked = g_new(struct tracked_report, 1);
        *tracked = (struct tracked_report){.id = report->id,
                                           .due_ns = sw_now_ns() + FIRST_INTERVAL_NS,
                                           .interval_ns = FIRST_INTERVAL_NS};
        g_hash_table_add(tracked_reports, tracked);
    }
    tracked->round = current_round;
    return tracked;
}

static bool
process_report(const struct sw_report *report)
{
    const struct sw_dentry *hint = report->dentry.name[0] ? &report->dentry : NULL;
    struct tracked_report *tracked = track(report);

    if (tracked->handled)
        return true;
    if (report->done) {
        inputs_refresh(report->file, hint, INPUT_CHANGED);
        tracked->handled = true;
    } else if (sw_now_ns() >= tracked->due_ns) {
        bool known = inputs_refresh(report->file, hint, INPUT_CHANGING);

        tracked->handled = known && tracked->interval_ns == LAST_INTERVAL_NS;
        tracked->interval_ns = sw_min(2 * tracked->interval_ns, LAST_INTERVAL_NS);
        tracked->due_ns = sw_now_ns() + tracked->interval_ns;
    }
    return tracked->handled;
}

static gboolean
is_gone(gpointer item, gpointer same, gpointer saw_all)
{
    const struct tracked_report *tracked = item;

    return tracked->round != current_round && (*(bool *)saw_all || !tracked->handled);
}

void
change_reports_process(void)
{
    if (!recoverd.backend->each_report)
        return;
    if (!tracked_reports)
        tracked_reports = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    current_round++;

    bool saw_all = recoverd.backend->each_report(process_report) == 0;
    g_hash_table_foreach_remove(tracked_reports, is_gone, &saw_all);
}

void
change_reports_stop(void)
{
    g_clear_pointer(&tracked_reports, g_hash_table_unref);
}
