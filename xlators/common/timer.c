#include "xlators/common/timer.h"

#include "lib/common/io.h"
#include "xlators/common/thread_pool.h"

#define UNARMED UINT64_MAX

struct sw_timer {
    xlator_t *xlator;
    void (*callback)(void *context);
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t deadline_ns;
    bool stopped;
};

static void *
run(void *argument)
{
    struct sw_timer *timer = argument;

    THIS = timer->xlator;
    pthread_mutex_lock(&timer->lock);
    while (!timer->stopped) {
        if (sw_now_ns() < timer->deadline_ns) {
            (void)sw_cond_wait_until(&timer->changed, &timer->lock, timer->deadline_ns);
            continue;
        }
        timer->deadline_ns = UNARMED;
        pthread_mutex_unlock(&timer->lock);
        timer->callback(timer->context);
        pthread_mutex_lock(&timer->lock);
    }
    pthread_mutex_unlock(&timer->lock);
    return NULL;
}

struct sw_timer *
sw_timer_create(xlator_t *this, const char *thread_name, void (*callback)(void *context),
                void *context)
{
    struct sw_timer *timer = sw_allocate(this, sw_mt_state, sizeof(*timer));
    if (!timer)
        return NULL;

    *timer = (struct sw_timer){this, callback, context, .deadline_ns = UNARMED};
    pthread_mutex_init(&timer->lock, NULL);
    sw_cond_init(&timer->changed);
    if (gf_thread_create(&timer->thread, NULL, run, timer, "%s", thread_name) == 0)
        return timer;
    GF_FREE(timer);
    return NULL;
}

void
sw_timer_arm(struct sw_timer *timer, uint64_t deadline_ns)
{
    SW_LOCK_SCOPE(&timer->lock);
    if (deadline_ns < timer->deadline_ns) {
        timer->deadline_ns = deadline_ns;
        pthread_cond_signal(&timer->changed);
    }
}

void
sw_timer_stop(struct sw_timer *timer)
{
    if (!timer || timer->stopped)
        return;
    pthread_mutex_lock(&timer->lock);
    timer->stopped = true;
    pthread_cond_signal(&timer->changed);
    pthread_mutex_unlock(&timer->lock);
    pthread_join(timer->thread, NULL);
}

void
sw_timer_destroy(struct sw_timer *timer)
{
    sw_timer_stop(timer);
    GF_FREE(timer);
}
