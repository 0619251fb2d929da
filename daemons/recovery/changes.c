#include "daemons/recovery/changes.h"

#include "daemons/recovery/backend.h"
#include "daemons/recovery/inputs.h"

/*
 * A client removes its "begun" report when the call ends. One that stays is looked into at doubling
 * intervals, until the call can no longer be on its way to a brick.
 */
#define FIRST_INTERVAL_NS (250 * SW_MILLISECOND_NS)
#define LAST_INTERVAL_NS (128 * SW_SECOND_NS)

struct sighting {
    uint64_t id;
    uint64_t round; /* in which a copy was last seen */
    uint64_t due_ns;
    uint64_t interval_ns;
    bool served; /* so a copy on a brick that comes back later is only removed */
};

static GHashTable *sightings;
static uint64_t current_round;

static struct sighting *
sighting_of(const struct sw_report *report)
{
    struct sighting *sighting = g_hash_table_lookup(sightings, &report->id);

    if (!sighting) {
        sighting = g_new(struct sighting, 1);
        *sighting = (struct sighting){.id = report->id,
                                      .due_ns = sw_now_ns() + FIRST_INTERVAL_NS,
                                      .interval_ns = FIRST_INTERVAL_NS};
        g_hash_table_add(sightings, sighting);
    }
    sighting->round = current_round;
    return sighting;
}

static bool
act_on(const struct sw_report *report)
{
    const struct sw_dentry *hint = report->place.name[0] ? &report->place : NULL;
    struct sighting *sighting = sighting_of(report);

    if (sighting->served)
        return true;
    if (report->done) {
        inputs_refresh(report->file, hint, INPUT_CHANGED);
        sighting->served = true;
    } else if (sw_now_ns() >= sighting->due_ns) {
        bool known = inputs_refresh(report->file, hint, INPUT_CHANGING);

        sighting->served = known && sighting->interval_ns == LAST_INTERVAL_NS;
        sighting->interval_ns = sw_min(2 * sighting->interval_ns, LAST_INTERVAL_NS);
        sighting->due_ns = sw_now_ns() + sighting->interval_ns;
    }
    return sighting->served;
}

static gboolean
is_gone(gpointer item, gpointer same, gpointer saw_all)
{
    const struct sighting *sighting = item;

    return sighting->round != current_round && (*(bool *)saw_all || !sighting->served);
}

void
changes_tend(void)
{
    if (!recoverd.backend->each_report)
        return;
    if (!sightings)
        sightings = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    current_round++;

    bool saw_all = recoverd.backend->each_report(act_on) == 0;
    g_hash_table_foreach_remove(sightings, is_gone, &saw_all);
}

void
changes_stop(void)
{
    g_clear_pointer(&sightings, g_hash_table_unref);
}
