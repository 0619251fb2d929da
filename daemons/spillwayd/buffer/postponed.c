#include "daemons/spillwayd/buffer/postponed.h"

#define MIN_DELAY_NS (5 * SW_MILLISECOND_NS)
#define MAX_DELAY_NS SW_SECOND_NS

static int
by_time(gconstpointer a, gconstpointer b, gpointer unused)
{
    return sw_order(((const struct assignment *)a)->resume_ns,
                    ((const struct assignment *)b)->resume_ns);
}

void
postponed_add(GQueue *postponed, struct assignment assignment, uint64_t attempt_ns)
{
    uint64_t now_ns = sw_now_ns();
    uint64_t delay_ns = CLAMP((now_ns - assignment.first_ns) / 16, MIN_DELAY_NS, MAX_DELAY_NS);

    assignment.request.is_retry = true;
    assignment.resume_ns = now_ns + sw_max(delay_ns, 2 * attempt_ns);
    g_queue_insert_sorted(postponed, g_memdup2(&assignment, sizeof(assignment)), by_time, NULL);
}

bool
postponed_take(GQueue *postponed, uint64_t now_ns, struct assignment *assignment)
{
    const struct assignment *first = g_queue_peek_head(postponed);

    if (!first || first->resume_ns > now_ns)
        return false;
    *assignment = *first;
    g_free(g_queue_pop_head(postponed));
    return true;
}

int
postponed_timeout_ms(const GQueue *postponed, uint64_t now_ns, int most_ms)
{
    const struct assignment *first = postponed->head ? postponed->head->data : NULL;

    return first && first->resume_ns > now_ns
               ? (int)sw_min((first->resume_ns - now_ns) / SW_MILLISECOND_NS + 1, (uint64_t)most_ms)
               : most_ms;
}
