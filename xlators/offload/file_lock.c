#include "xlators/offload/file_lock.h"

#define LOCK_TIMEOUT_NS (30 * SW_SECOND_NS)

static bool
__try_grant(struct sw_file *file, struct sw_lock_waiter *waiter)
{
    if (file->exclusive)
        return false;
    waiter->exclusive = waiter->needs_exclusive(waiter);
    if (waiter->exclusive && file->shared > 0)
        return false;
    file->exclusive = waiter->exclusive;
    file->shared += !waiter->exclusive;
    return true;
}

bool
sw_file_lock_enter(struct sw_file *file, struct sw_lock_waiter *waiter)
{
    SW_LOCK_SCOPE(&file->lock);
    bool granted = list_empty(&file->queue) && __try_grant(file, waiter);
    if (!granted)
        list_add_tail(&waiter->work.link, &file->queue);
    if (!granted && waiter->queued)
        waiter->queued(waiter);
    return granted;
}

/* Grants the lock to the waiters at the head of the queue, and releases the file's mutex. */
static void
grant_and_unlock(struct sw_file *file)
{
    struct sw_lock_waiter *waiter;
    struct sw_lock_waiter *next;
    struct list_head granted;

    INIT_LIST_HEAD(&granted);
    list_for_each_entry_safe (waiter, next, &file->queue, work.link) {
        if (!__try_grant(file, waiter))
            break;
        list_move_tail(&waiter->work.link, &granted);
    }
    pthread_mutex_unlock(&file->lock);

    list_for_each_entry_safe (waiter, next, &granted, work.link) {
        list_del_init(&waiter->work.link);
        waiter->begin(waiter);
    }
}

void
sw_file_lock_leave(struct sw_file *file, const struct sw_lock_waiter *waiter)
{
    pthread_mutex_lock(&file->lock);
    if (waiter->exclusive)
        file->exclusive = false;
    else
        file->shared--;
    grant_and_unlock(file);
}

bool
sw_file_lock_withdraw(struct sw_file *file, struct sw_lock_waiter *waiter)
{
    pthread_mutex_lock(&file->lock);
    bool queued = sw_work_unlink(&file->queue, &waiter->work);
    grant_and_unlock(file);
    return queued;
}

/* A thread in sw_file_lock. */
struct blocked {
    struct sw_lock_waiter waiter;
    struct sw_file *file;
    pthread_cond_t woken;
    bool granted;
};

static bool
always(struct sw_lock_waiter *waiter)
{
    return true;
}

static void
wake(struct sw_lock_waiter *waiter)
{
    struct blocked *blocked = caa_container_of(waiter, struct blocked, waiter);
    struct sw_file *file = blocked->file;

    SW_LOCK_SCOPE(&file->lock);
    blocked->granted = true;
    pthread_cond_signal(&blocked->woken);
}

int
sw_file_lock(struct sw_file *file)
{
    struct blocked blocked = {.waiter = {.needs_exclusive = always, .begin = wake}, .file = file};
    int rc = 0;

    sw_cond_init(&blocked.woken);
    if (!sw_file_lock_enter(file, &blocked.waiter)) {
        pthread_mutex_lock(&file->lock);
        while (!blocked.granted && rc == 0) {
            if (!sw_cond_wait_until(&blocked.woken, &file->lock, sw_now_ns() + LOCK_TIMEOUT_NS) &&
                sw_work_unlink(&file->queue, &blocked.waiter.work))
                rc = -EBUSY;
        }
        grant_and_unlock(file);
    }
    pthread_cond_destroy(&blocked.woken);
    return rc;
}

void
sw_file_unlock(struct sw_file *file)
{
    file->locked_for = NULL;
    sw_file_lock_leave(file, &(struct sw_lock_waiter){.exclusive = true});
}
