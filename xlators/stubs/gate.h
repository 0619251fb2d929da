/*
 * A file's gate: a first-come, first-served reader-writer lock that parks requests, not threads.
 * I/O that leaves the state alone shares it. A change of state, or of bytes on the PFS, holds it
 * exclusively, and so finds the file's I/O drained.
 */
#ifndef SW_GATE_H
#define SW_GATE_H

#include "xlators/stubs/file.h"

struct sw_entrant {
    struct sw_work work;
    bool exclusive;

    /* Called with the file's lock whenever the turn is next: must it be exclusive now? */
    bool (*needs_exclusive)(struct sw_entrant *turn);

    /* If it is set: called with the file's lock when the turn has to wait. */
    void (*queued)(struct sw_entrant *turn);

    /* Called without the lock when a turn that had to wait begins. It must not block. */
    void (*begin)(struct sw_entrant *turn);
};

/* Returns true if the turn has begun; otherwise `begin` will be called. */
bool sw_gate_enter(struct sw_file *file, struct sw_entrant *turn);
void sw_gate_leave(struct sw_file *file, const struct sw_entrant *turn);

/* Takes back a turn that has not begun. Returns whether it was still waiting. */
bool sw_gate_withdraw(struct sw_file *file, struct sw_entrant *turn);

/* For the daemon's connections, which may block. Fails with -EBUSY behind I/O that is stuck. */
int sw_gate_lock(struct sw_file *file);
void sw_gate_unlock(struct sw_file *file);

#endif
