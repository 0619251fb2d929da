/*
 * One brick's share of `spillway fsck`, which compares it with the PFS and with Redis. The volume
 * stays in use, so a finding of the scan counts only once it has been rechecked. Call these without
 * the brick's lock.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_FSCK_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_FSCK_H

#include "daemons/spillwayd/buffer/brick.h"
#include "lib/program/rpc.h"

typedef struct fsck fsck_t;

struct fsck *fsck_create(struct brick *brick, bool deep, bool resumes,
                         const _Atomic bool *cancelled);
void fsck_free(struct fsck *fsck);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fsck_t, fsck_free)

/* Works in several threads, and keeps its progress on the brick until it is through. */
int fsck_scan(struct fsck *fsck);

/*
 * Examines each finding again, once the PFS tree has caught up. One that no longer holds is
 * dropped, or after fsck_repair is marked as repaired.
 */
int fsck_recheck(struct fsck *fsck);

/*
 * These three need the brick's lock. The first gives the files that movers are to survey: each base
 * file, and one stripe of each file. The second takes their errors, which replace any earlier ones.
 */
GQueue fsck_list_striped(const struct fsck *fsck);
void fsck_note_survey(struct fsck *fsck, GHashTable *errors);
GQueue fsck_list_orphans(const struct fsck *fsck);

/*
 * Starts the repairs. Adds to `gfids` the files that a mover must repair, and to `incomplete` those
 * that have lost a stripe.
 */
int fsck_repair(struct fsck *fsck, GQueue *gfids, GQueue *incomplete);

/* Also logs the files that are lost, and counts them for the status. */
json_t *fsck_report(const struct fsck *fsck);

#endif
