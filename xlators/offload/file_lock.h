/*
 * A file's gate: a first-come, first-served reader-writer lock that parks requests, not threads.
 * I/O that leaves the state alone shares it. A change of state, or of bytes on the PFS, holds it
 * exclusively, and so finds the file's I/O drained.
 */
#ifndef SW_XLATORS_OFFLOAD_FILE_LOCK_H
#define SW_XLATORS_OFFLOAD_FILE_LOCK_H

#include "xlators/offload/file.h"

struct sw_lock_waiter {
    struct sw_work work;
    bool exclusive;

    /* Called with the file's lock whenever the turn is next: must it be exclusive now? */
    bool (*needs_exclusive)(struct sw_lock_waiter *turn);

    /* If it is set: called with the file's lock when the turn has to wait. */
    void (*queued)(struct sw_lock_waiter *turn);

    /* Called without the lock when a turn that had to wait begins. It must not block. */
    void (*begin)(struct sw_lock_waiter *turn);
};

/* Returns true if the turn has begun; otherwise `begin` will be called. */
bool sw_file_lock_enter(struct sw_file *file, struct sw_lock_waiter *turn);
void sw_file_lock_leave(struct sw_file *file, const struct sw_lock_waiter *turn);

/* Takes back a turn that has not begun. Returns whether it was still waiting. */
bool sw_file_lock_withdraw(struct sw_file *file, struct sw_lock_waiter *turn);

/* For the daemon's connections, which may block. Fails with -EBUSY behind I/O that is stuck. */
int sw_file_lock(struct sw_file *file);
void sw_file_unlock(struct sw_file *file);

#endif
