#include "cli/simulator/belady.h"

#include "lib/common/io.h"

#include <glib.h>

struct belady {
    GSequence *free_since; /* for each slot, the time of its last hit; in order */
};

struct belady *
belady_create(uint64_t slots)
{
    struct belady *belady = g_new(struct belady, 1);

    belady->free_since = g_sequence_new(g_free);
    for (uint64_t i = 0; i < slots; i++)
        g_sequence_append(belady->free_since, g_new0(double, 1));
    return belady;
}

void
belady_destroy(struct belady *belady)
{
    g_sequence_free(belady->free_since);
    g_free(belady);
}

static int
compare_numbers(gconstpointer a, gconstpointer b, gpointer unused)
{
    return sw_order_real(*(const double *)a, *(const double *)b);
}

/* Interval scheduling: in order of their ends, each takes the slot that leaves the smallest gap. */
bool
belady_holds(struct belady *belady, double since, double now)
{
    GSequenceIter *later = g_sequence_search(belady->free_since, &since, compare_numbers, NULL);

    if (g_sequence_iter_is_begin(later))
        return false;

    GSequenceIter *slot = g_sequence_iter_prev(later);
    *(double *)g_sequence_get(slot) = now;
    g_sequence_move(slot, g_sequence_get_end_iter(belady->free_since));
    return true;
}
