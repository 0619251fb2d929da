/*
 * The file lock: a first-come, first-served reader-writer lock on which calls wait, not threads.
 * I/O that leaves the file's state alone shares it. A change of state, or of offloaded bytes, holds
 * it exclusively, and so runs with no other I/O in flight on the file.
 */
#ifndef SW_XLATORS_OFFLOAD_FILE_LOCK_H
#define SW_XLATORS_OFFLOAD_FILE_LOCK_H

#include "xlators/offload/file.h"

struct sw_lock_waiter {
    struct sw_work work;
    bool exclusive;

    /*
     * Called with the file's mutex each time that the waiter is first in line. The mode is decided
     * this late because an earlier holder may have changed the file's state.
     */
    bool (*needs_exclusive)(struct sw_lock_waiter *waiter);

    /* Called with the file's mutex when the waiter has to queue; or NULL. */
    void (*queued)(struct sw_lock_waiter *waiter);

    /* Called without the mutex when a queued waiter gets the lock. It must not block. */
    void (*begin)(struct sw_lock_waiter *waiter);
};

/* Returns true if the lock was granted at once; otherwise `begin` will be called. */
bool sw_file_lock_enter(struct sw_file *file, struct sw_lock_waiter *waiter);
void sw_file_lock_leave(struct sw_file *file, const struct sw_lock_waiter *waiter);

/* Takes a waiter out of the queue. Returns false if it was not there. */
bool sw_file_lock_withdraw(struct sw_file *file, struct sw_lock_waiter *waiter);

/* Takes the lock exclusively, on a thread that may block. Fails with -EBUSY after 30 seconds. */
int sw_file_lock(struct sw_file *file);
void sw_file_unlock(struct sw_file *file);

#endif
