/*
 * How the daemon learns of changes. Announcements name files whose state is worth another look;
 * they live in memory, since a scan of the brick can replace them. The journal records what no
 * scan could find, such as a name that has gone.
 */
#ifndef SW_XLATORS_BUFFER_TIER_CHANGES_H
#define SW_XLATORS_BUFFER_TIER_CHANGES_H

#include "lib/buffer/journal.h"
#include "xlators/buffer/tier/file.h"

int tier_changes_start(struct tier *tier);
void tier_changes_stop(struct tier *tier);

void tier_announce(struct tier_file *file);
void tier_announce_gfid(struct tier *tier, struct sw_gfid gfid);

/* Moves announcements into the poll, and sets its journal_end. */
void tier_changes_collect(struct tier *tier, struct sw_poll *poll);

/*
 * An operation shares the names lock from before its journal entries until storage/posix has
 * answered, which it does on the calling thread. So whoever owns the lock sees no operation half
 * done. It is not recursive: release it before unwinding.
 */
void tier_names_share(struct tier *tier);
void tier_names_own(struct tier *tier);
void tier_names_unlock(struct tier *tier);

/* One past the last entry, whether or not its operation has finished. */
uint64_t tier_journal_end(struct tier *tier);

/* The same, once all operations that are under way have finished. Takes the names lock. */
uint64_t tier_journal_settle(struct tier *tier);

/*
 * Both need the names lock. An entry without a time gets the present one. The second offers each of
 * the record's copies for collection.
 */
int tier_journal(struct tier *tier, const struct sw_entry *entry);
int tier_journal_garbage(struct tier *tier, struct sw_gfid gfid, const struct sw_record *record);

#endif
