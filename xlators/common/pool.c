#include "xlators/common/pool.h"

#include "lib/base/io.h"

struct sw_pool {
    xlator_t *xlator;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t settled;
    struct list_head queue;
    unsigned unfinished;
    bool stopping;
    unsigned thread_count;
    pthread_t threads[];
};

static void *
serve(void *argument)
{
    struct sw_pool *pool = argument;

    THIS = pool->xlator;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping || !list_empty(&pool->queue)) {
        if (list_empty(&pool->queue)) {
            pthread_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        struct sw_work *work = list_first_entry(&pool->queue, struct sw_work, link);
        list_del_init(&work->link);
        pthread_mutex_unlock(&pool->lock);
        work->run(work);
        pthread_mutex_lock(&pool->lock);
        if (--pool->unfinished == 0)
            pthread_cond_broadcast(&pool->settled);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct sw_pool *
sw_pool_create(xlator_t *this, const char *name, unsigned threads)
{
    struct sw_pool *pool = calloc(1, sizeof(*pool) + threads * sizeof(pthread_t));
    if (!pool)
        return NULL;

    pool->xlator = this;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->settled, NULL);
    INIT_LIST_HEAD(&pool->queue);
    for (; pool->thread_count < threads; pool->thread_count++) {
        if (gf_thread_create(&pool->threads[pool->thread_count], NULL, serve, pool, "%s", name)) {
            sw_pool_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

void
sw_pool_destroy(struct sw_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}

void
sw_pool_submit(struct sw_pool *pool, struct sw_work *work, void (*run)(struct sw_work *))
{
    work->run = run;
    pthread_mutex_lock(&pool->lock);
    list_add_tail(&work->link, &pool->queue);
    pool->unfinished++;
    pthread_cond_signal(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
}

bool
sw_pool_settle(struct sw_pool *pool)
{
    if (!pool)
        return false;
    pthread_mutex_lock(&pool->lock);
    bool waited = pool->unfinished > 0;
    while (pool->unfinished > 0)
        pthread_cond_wait(&pool->settled, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return waited;
}

void
sw_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;

    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool
sw_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    struct timespec deadline = {.tv_sec = (time_t)(deadline_ns / SW_SECOND_NS),
                                .tv_nsec = (long)(deadline_ns % SW_SECOND_NS)};

    return pthread_cond_timedwait(cond, lock, &deadline) != ETIMEDOUT;
}
