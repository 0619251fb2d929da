#include "xlators/buffer/tier/stripe/barrier.h"

#include "xlators/buffer/tier/file.h"

void
tier_barrier_init(struct tier *tier)
{
    tier->barrier.tier = tier;
    pthread_mutex_init(&tier->barrier.lock, NULL);
    INIT_LIST_HEAD(&tier->barrier.waiting);
}

static bool
take_waiting(struct tier_barrier *barrier, struct list_head *taken)
{
    INIT_LIST_HEAD(taken);
    SW_LOCK_SCOPE(&barrier->lock);
    list_splice_init(&barrier->waiting, taken);
    return barrier->is_running = !list_empty(taken);
}

static void
run(struct sw_work *work)
{
    struct tier_barrier *barrier = caa_container_of(work, struct tier_barrier, work);
    struct list_head taken;
    call_stub_t *stub;
    call_stub_t *next;

    while (take_waiting(barrier, &taken)) {
        int rc = sw_brick_sync_metadata(barrier->tier->self.brick);

        list_for_each_entry_safe (stub, next, &taken, list)
            call_unwind_error(stub, rc < 0 ? -1 : 0, rc < 0 ? EIO : 0);
    }
}

void
tier_barrier_await(struct tier *tier, call_stub_t *stub)
{
    struct tier_barrier *barrier = &tier->barrier;

    SW_LOCK_SCOPE(&barrier->lock);
    list_add_tail(&stub->list, &barrier->waiting);
    if (!barrier->is_running)
        sw_pool_submit(tier->local_pool, &barrier->work, run);
    barrier->is_running = true;
}
