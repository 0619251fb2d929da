#include "daemons/staging/memory/memory.h"

static GQueue waiters;

void
waiters_begin(struct waiter *waiter)
{
    waiter->link.data = waiter;
    g_cond_init(&waiter->woken);
    LOCK_SCOPE(&broker.lock);
    g_queue_push_tail_link(&waiters, &waiter->link);
}

void
waiters_end(struct waiter *waiter)
{
    if (!waiter->link.data)
        return;
    LOCK_SCOPE(&broker.lock);
    g_queue_unlink(&waiters, &waiter->link);
    g_cond_clear(&waiter->woken);
}

bool
waiters_wait(struct waiter *waiter, uint64_t deadline_ns)
{
    uint64_t now_ns = sw_now_ns();
    gint64 until_us = (gint64)(sw_min(deadline_ns, now_ns + SW_SECOND_NS) / 1000) + 1;

    LOCK_SCOPE(&broker.lock);
    while (now_ns < deadline_ns && !waiter->is_woken &&
           g_cond_wait_until(&waiter->woken, &broker.lock, until_us))
        continue;
    waiter->is_woken = false;
    return now_ns < deadline_ns && !broker.stopping;
}

void
waiters_wake(const struct key *key, uint64_t version, const struct spillway_box *box)
{
    for (const GList *link = waiters.head; link; link = link->next) {
        struct waiter *waiter = link->data;

        if (!waiter->is_woken && version >= waiter->first && version <= waiter->last &&
            strcmp(key->text, waiter->key->text) == 0 &&
            (!waiter->box || sw_box_overlaps(waiter->box, box))) {
            waiter->is_woken = true;
            g_cond_signal(&waiter->woken);
        }
    }
}
