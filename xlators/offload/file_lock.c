#include "xlators/offload/file_lock.h"

#define LOCK_PATIENCE_NS (30 * SW_SECOND_NS)

static bool
__try_begin(struct sw_file *file, struct sw_lock_waiter *turn)
{
    if (file->exclusive)
        return false;
    turn->exclusive = turn->needs_exclusive(turn);
    if (turn->exclusive && file->shared > 0)
        return false;
    file->exclusive = turn->exclusive;
    file->shared += !turn->exclusive;
    return true;
}

bool
sw_file_lock_enter(struct sw_file *file, struct sw_lock_waiter *turn)
{
    pthread_mutex_lock(&file->lock);
    bool begun = list_empty(&file->queue) && __try_begin(file, turn);
    if (!begun)
        list_add_tail(&turn->work.link, &file->queue);
    if (!begun && turn->queued)
        turn->queued(turn);
    pthread_mutex_unlock(&file->lock);
    return begun;
}

/* Enters with the file's lock and leaves without. */
static void
advance_and_unlock(struct sw_file *file)
{
    struct sw_lock_waiter *turn;
    struct sw_lock_waiter *next;
    struct list_head begun;

    INIT_LIST_HEAD(&begun);
    list_for_each_entry_safe (turn, next, &file->queue, work.link) {
        if (!__try_begin(file, turn))
            break;
        list_move_tail(&turn->work.link, &begun);
    }
    pthread_mutex_unlock(&file->lock);

    list_for_each_entry_safe (turn, next, &begun, work.link) {
        list_del_init(&turn->work.link);
        turn->begin(turn);
    }
}

void
sw_file_lock_leave(struct sw_file *file, const struct sw_lock_waiter *turn)
{
    pthread_mutex_lock(&file->lock);
    if (turn->exclusive)
        file->exclusive = false;
    else
        file->shared--;
    advance_and_unlock(file);
}

bool
sw_file_lock_withdraw(struct sw_file *file, struct sw_lock_waiter *turn)
{
    pthread_mutex_lock(&file->lock);
    bool queued = sw_work_unlink(&file->queue, &turn->work);
    advance_and_unlock(file);
    return queued;
}

struct sleeper {
    struct sw_lock_waiter turn;
    struct sw_file *file;
    pthread_cond_t woken;
    bool begun;
};

static bool
always(struct sw_lock_waiter *turn)
{
    (void)turn;
    return true;
}

static void
wake(struct sw_lock_waiter *turn)
{
    struct sleeper *sleeper = caa_container_of(turn, struct sleeper, turn);
    struct sw_file *file = sleeper->file;

    pthread_mutex_lock(&file->lock);
    sleeper->begun = true;
    pthread_cond_signal(&sleeper->woken);
    pthread_mutex_unlock(&file->lock);
}

int
sw_file_lock(struct sw_file *file)
{
    struct sleeper sleeper = {.turn = {.needs_exclusive = always, .begin = wake}, .file = file};
    int rc = 0;

    sw_cond_init(&sleeper.woken);
    if (!sw_file_lock_enter(file, &sleeper.turn)) {
        pthread_mutex_lock(&file->lock);
        while (!sleeper.begun && rc == 0) {
            if (!sw_cond_wait_until(&sleeper.woken, &file->lock, sw_now_ns() + LOCK_PATIENCE_NS) &&
                sw_work_unlink(&file->queue, &sleeper.turn.work))
                rc = -EBUSY;
        }
        advance_and_unlock(file);
    }
    pthread_cond_destroy(&sleeper.woken);
    return rc;
}

void
sw_file_unlock(struct sw_file *file)
{
    sw_file_lock_leave(file, &(struct sw_lock_waiter){.exclusive = true});
}
