/*
 * A file's gate: a first-come, first-served reader-writer lock that parks requests, not threads.
 * I/O that leaves the state alone shares it. A change of state, or of bytes on the PFS, holds it
 * exclusively, and so finds the file's I/O drained.
 */
#ifndef TIER_GATE_H
#define TIER_GATE_H

#include "xlators/tier/file.h"

struct tier_turn {
    struct sw_work work;
    bool exclusive;

    /* Called with the file's lock whenever the turn is next: must it be exclusive, as things are?
     */
    bool (*needs_exclusive)(struct tier_turn *turn);

    /* Called without the lock when a turn that had to wait begins. It must not block. */
    void (*begin)(struct tier_turn *turn);
};

/* Returns true if the turn has begun; otherwise `begin` will be called. */
bool tier_gate_enter(struct tier_file *file, struct tier_turn *turn);
void tier_gate_leave(struct tier_file *file, const struct tier_turn *turn);

/* For the daemon's connections, which may block. Fails with -EBUSY behind I/O that is stuck. */
int tier_gate_lock(struct tier_file *file);
void tier_gate_unlock(struct tier_file *file);

#endif
