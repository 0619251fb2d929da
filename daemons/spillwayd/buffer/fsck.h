/*
 * A brick's part in `spillway fsck`: comparing it with the PFS and with Redis. The volume stays in
 * use, so what the scan finds is only a suspicion until it has been reviewed. None of these has the
 * brick's lock.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_FSCK_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_FSCK_H

#include "daemons/spillwayd/buffer/brick.h"
#include "lib/program/rpc.h"

typedef struct audit audit_t;

struct audit *audit_create(struct brick *brick, bool deep, const _Atomic bool *cancelled);
void audit_free(struct audit *audit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(audit_t, audit_free)

int audit_scan(struct audit *audit);

/* Once the PFS tree has caught up. What no longer holds is forgotten; or after mending, repaired.
 */
int audit_review(struct audit *audit);

/* Starts the repairs, and adds the files that need a worker's GOAL_MEND. */
int audit_mend(struct audit *audit, GQueue *gfids);

/* Also logs the files that are lost, and counts them for the status. */
json_t *audit_report(const struct audit *audit);

#endif
