/* A set of threads that run work in order of arrival. */
#ifndef SW_XLATORS_COMMON_THREAD_POOL_H
#define SW_XLATORS_COMMON_THREAD_POOL_H

#include "xlators/common/gluster.h"

struct sw_work {
    struct list_head link; /* the owner's to use while the work is not queued here */
    void (*run)(struct sw_work *work);
};

/* Takes the work out of a list of such, if it is there. The caller has the list's lock. */
bool sw_work_unlink(struct list_head *list, struct sw_work *work);

struct sw_pool;

/* Threads run with THIS set to the translator. Returns NULL if they cannot be started. */
struct sw_pool *sw_pool_create(xlator_t *this, const char *name, unsigned threads);

/* Likewise, but a thread is added whenever all are busy. */
struct sw_pool *sw_pool_create_growing(xlator_t *this, const char *name, unsigned most);

/* Runs what is queued, then joins the threads. */
void sw_pool_destroy(struct sw_pool *pool);

void sw_pool_submit(struct sw_pool *pool, struct sw_work *work, void (*run)(struct sw_work *));

/* Takes back work that no thread has begun. Returns whether it was still queued. */
bool sw_pool_withdraw(struct sw_pool *pool, struct sw_work *work);

/* Waits until nothing is queued or running. Returns whether there was anything to wait for. */
bool sw_pool_wait_idle(struct sw_pool *pool);

/* Condition variables on the monotonic clock. The wait returns false once the deadline is past. */
void sw_cond_init(pthread_cond_t *cond);
bool sw_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline_ns);

#endif
