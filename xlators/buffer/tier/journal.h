/* Writing the brick's journal of what the PFS tree must follow. See lib/buffer/journal.h. */
#ifndef SW_XLATORS_BUFFER_TIER_JOURNAL_H
#define SW_XLATORS_BUFFER_TIER_JOURNAL_H

#include "lib/buffer/journal.h"
#include "xlators/buffer/tier/file.h"

int tier_journal_start(struct tier *tier);
void tier_journal_stop(struct tier *tier);

/*
 * A fop holds the journal lock shared from before its entries until storage/posix has answered,
 * which it does on the calling thread. So whoever holds it exclusively sees no fop half done. It is
 * not recursive: release it before unwinding.
 */
void tier_journal_lock_shared(struct tier *tier);
void tier_journal_lock_exclusive(struct tier *tier);
void tier_journal_unlock(struct tier *tier);

/* One past the last entry, whether or not its fop has finished. */
uint64_t tier_journal_end(struct tier *tier);

/* The same, once all fops that are under way have finished. Takes the journal lock. */
uint64_t tier_journal_settle(struct tier *tier);

/* Needs the journal lock. An entry without a time gets the present one. */
int tier_journal_append(struct tier *tier, const struct sw_journal_entry *entry);

/* Likewise: has the replayer remove the copy if nothing uses it. Does nothing if there is no copy.
 */
int tier_journal_garbage(struct tier *tier, struct sw_gfid gfid, uint64_t copy_id);

/* Appends an entry that goes with no change on the brick. Takes the lock itself. */
int tier_journal_ask_replayer(struct tier *tier, enum sw_journal_entry_kind kind,
                              struct sw_gfid gfid, uint64_t copy_id);

#endif
