/*
 * A file's revisions: the states of its bytes that the PFS may show.
 *
 * A revision is complete when the file's last writer closes it, when the file gets another name, or
 * when a claim asks for it. Appending leaves a revision whole, so its copying goes on. Any other
 * change destroys it; clones.c is told first, unless the PFS has the revision already.
 *
 * None of this is stored. A dirty file that is loaded counts as one revision, of its last change.
 */
#ifndef SW_XLATORS_BUFFER_TIER_REVISION_H
#define SW_XLATORS_BUFFER_TIER_REVISION_H

#include "xlators/buffer/tier/tier.h"

#define TIER_APPENDS UINT64_MAX /* as the first byte that a change overwrites */

/* Guarded by the file's mutex. */
struct tier_revision {
    struct sw_revision_info info;
    uint64_t size;       /* of the last complete revision, while the file is changing */
    uint64_t next_ns;    /* Unix time of the first revision that was completed after the claim */
    uint64_t changed_ns; /* Unix time of the last change */
    uint64_t copy_ns;    /* Unix time of the revision in the record's copy, if that is known */
    uint64_t serial;     /* grows when a revision is destroyed */
    bool is_claimed_with_clones;
    bool was_last_emptied; /* the latest change, finished or not, truncates the file to nothing */
    bool was_destroyed;    /* an undrained revision was destroyed, so there may be a clone of it */
    bool awaits_successor; /* clones.c must be told when the next revision is complete */
};

struct tier_file;

/* The revision of a dirty or direct file that has just been loaded, or is not loaded. */
struct sw_revision_info tier_revision_at_rest(const struct stat *status);

/* These two need the file's mutex. The first says whether tier_revision_protect must come first. */
bool __tier_revision_is_at_risk(const struct tier_file *file, uint64_t first_byte);
void __tier_revision_note_change(struct tier_file *file, uint64_t first_byte);

/* A drained file, whose copy has `size` bytes, is about to change. */
void tier_revision_begin_change(struct tier_file *file, uint64_t size, uint64_t first_byte);

/* Whether the change would destroy a revision that a consistency point or a drain waits for. */
bool tier_revision_is_needed(struct tier_file *file, uint64_t first_byte);

/* Before a change, with the file lock exclusively: clones the revision, or reports its loss. */
void tier_revision_protect(struct tier_file *file, uint64_t first_byte, bool empties);

/* Events of a descriptor for writing. Each of its duplicates is closed, then it is released. */
void tier_revision_note_open(struct tier_file *file);
void tier_revision_note_close(struct tier_file *file);
void tier_revision_note_release(struct tier_file *file);

void tier_revision_note_sync(struct tier_file *file);

/* Makes a revision of the changes so far, if the condition holds. */
void tier_revision_complete(struct tier_file *file, enum sw_completion condition);

/* Likewise, if a close has followed them. */
void tier_revision_complete_closed(struct tier_file *file);

/* Likewise, if an fsync has. */
void tier_revision_complete_synced(struct tier_file *file);

/* The PFS has the claimed revision, of that size; or with is_current, all that the file has. */
void tier_revision_note_copy(struct tier_file *file, uint64_t size, bool is_current);

/* The file's last name has gone. `is_journalled`: the journal has an entry for that name. */
void tier_revision_note_removal(struct tier_file *file, uint64_t job, bool is_journalled);

#endif
