#include "xlators/common/thread_pool.h"

#include "lib/common/io.h"

struct sw_pool {
    xlator_t *xlator;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t settled;
    struct list_head queue;
    unsigned unfinished;
    bool stopping;
    const char *name;
    unsigned most;
    unsigned thread_count;
    pthread_t threads[];
};

bool
sw_work_unlink(struct list_head *list, struct sw_work *work)
{
    const struct sw_work *listed;

    list_for_each_entry (listed, list, link) {
        if (listed == work) {
            list_del_init(&work->link);
            return true;
        }
    }
    return false;
}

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

static bool
grow(struct sw_pool *pool)
{
    bool grown = gf_thread_create(&pool->threads[pool->thread_count], NULL, serve, pool, "%s",
                                  pool->name) == 0;

    pool->thread_count += grown;
    return grown;
}

static struct sw_pool *
create(xlator_t *this, const char *name, unsigned least, unsigned most)
{
    struct sw_pool *pool = sw_allocate(this, sw_mt_state, sizeof(*pool) + most * sizeof(pthread_t));
    if (!pool)
        return NULL;

    pool->xlator = this;
    pool->name = name;
    pool->most = most;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->settled, NULL);
    INIT_LIST_HEAD(&pool->queue);
    while (pool->thread_count < least) {
        if (!grow(pool)) {
            sw_pool_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

struct sw_pool *
sw_pool_create(xlator_t *this, const char *name, unsigned threads)
{
    return create(this, name, threads, threads);
}

struct sw_pool *
sw_pool_create_growing(xlator_t *this, const char *name, unsigned most)
{
    return create(this, name, 1, most);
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
    GF_FREE(pool);
}

void
sw_pool_submit(struct sw_pool *pool, struct sw_work *work, void (*run)(struct sw_work *))
{
    work->run = run;
    SW_LOCK_SCOPE(&pool->lock);
    list_add_tail(&work->link, &pool->queue);
    if (++pool->unfinished > pool->thread_count && pool->thread_count < pool->most &&
        !pool->stopping)
        (void)grow(pool);
    pthread_cond_signal(&pool->has_work);
}

bool
sw_pool_withdraw(struct sw_pool *pool, struct sw_work *work)
{
    SW_LOCK_SCOPE(&pool->lock);
    bool queued = sw_work_unlink(&pool->queue, work);
    if (queued && --pool->unfinished == 0)
        pthread_cond_broadcast(&pool->settled);
    return queued;
}

bool
sw_pool_wait_idle(struct sw_pool *pool)
{
    if (!pool)
        return false;
    SW_LOCK_SCOPE(&pool->lock);
    bool waited = pool->unfinished > 0;
    while (pool->unfinished > 0)
        pthread_cond_wait(&pool->settled, &pool->lock);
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
