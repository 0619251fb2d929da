/*
 * A file's tier state. Every change to its record is a transition, which one table in state.c
 * allows or rejects. The operations in cache.c, commit.c and direct.c all have this shape:
 *
 *     TIER_AUTO_TRANSITION step;
 *     rc = tier_state_begin(&step, file, EVENT);
 *     ... copy and sync whatever the new record will rely on, and edit step.record ...
 *     rc = tier_state_apply(&step);
 *     ... only if that succeeded, free what the old record relied on ...
 *
 * The caller holds the file lock exclusively throughout, so no I/O sees a transition half done.
 */
#ifndef SW_XLATORS_BUFFER_TIER_STATE_H
#define SW_XLATORS_BUFFER_TIER_STATE_H

#include "xlators/buffer/tier/file.h"

enum tier_event {
    TIER_MODIFY,     /* a clean file is about to differ from its copy */
    TIER_EMPTY,      /* the file is truncated to nothing */
    TIER_REACTIVATE, /* it became clean in an earlier activation, and may have changed unobserved */
    TIER_DEMOTE,     /* a new copy has all of a dirty file */
    TIER_DEMOTE_OLD, /* a new copy has an earlier revision of the file */
    TIER_EVICT,
    TIER_RECALL,
    TIER_REPLACE_COPY, /* a stub's copy was repaired, or a stripe's is in another assembly */
    TIER_SPILL,
    TIER_OVERLAY,    /* changes to a file that is all on the PFS go to a new overlay */
    TIER_ADOPT,      /* an imported file is about to change, so its PFS file becomes a copy */
    TIER_MOVE_SPANS, /* the boundary, the inherited span or the unsynced span changes */
    TIER_NOTE_SUMS,  /* the checksums of the unsynced span become trusted, or doubted */
    TIER_EXPOSE,     /* a copy has all of a direct file, but some checksums are in doubt */
    TIER_SEAL,       /* a copy has all of a direct file, with good checksums */
    TIER_DISCARD,    /* self-heal rewrites an imported file whose version the PFS no longer has */
    TIER_EVENT_COUNT
};

struct tier_transition {
    struct tier_file *file;
    enum tier_event event;
    int fd; /* the brick's file */
    struct stat status;
    uint64_t size;

    /* The record to be. The caller edits it; the table sets its state. */
    struct sw_record record;

    /* For the journal, if a new copy has a revision other than the file's last one. */
    uint64_t job;
    uint64_t revision_ns;

    /* Called once the record is written and in effect, before it is synced; or NULL. */
    void (*applied)(const struct tier_transition *step);
    uint64_t first_byte; /* for that function */
};

/* Declares a transition that ends with its scope. tier_state_begin must follow on every path. */
#define TIER_AUTO_TRANSITION __attribute__((cleanup(tier_state_end))) struct tier_transition

/* Opens the brick's file and copies its record. Rejects an illegal event before any work. */
int tier_state_begin(struct tier_transition *step, struct tier_file *file, enum tier_event event);

/*
 * Checks the transition, journals the copies that it adds and drops, writes the record, puts it
 * into effect, and syncs it if the table says so. If the sync fails, the record stays in effect,
 * as it would after a reload, but is not durable. Any other failure leaves the old record.
 */
int tier_state_apply(struct tier_transition *step);

void tier_state_end(struct tier_transition *step);

/* Reads a record from the brick, as it counts in this activation. */
int tier_state_read(struct tier *tier, struct sw_gfid gfid, struct sw_record *record);

/* Whether the brick died during TIER_EMPTY, between truncating a stub and writing its record. */
bool tier_state_is_half_emptied(const struct sw_record *record, const struct stat *status);

/* Reads the file's record into memory, and finishes such a TIER_EMPTY. Needs the file's mutex. */
int __tier_state_load(struct tier_file *file);

#endif
