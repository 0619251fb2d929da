/*
 * Keeping a job's files as they were at a consistency point, until the PFS has them.
 *
 * The daemon names a job and a time. If an undrained revision from that time is then overwritten or
 * removed, the point has failed; or, if the daemon asked for it, the revision is first cloned into
 * a snapshot, which a worker demotes in its place. That is how the PFS advances under a job that
 * checkpoints faster than it drains. Snapshots end with the brick's process, as points do.
 */
#ifndef SW_XLATORS_BUFFER_TIER_CLONES_H
#define SW_XLATORS_BUFFER_TIER_CLONES_H

#include "xlators/buffer/tier/file.h"

#define TIER_NO_SUCCESSOR_YET UINT64_MAX

/* An undrained revision that is about to be overwritten, or has been removed. */
struct tier_loss {
    struct tier_file *file;
    uint64_t job;
    uint64_t since_ns; /* it was the file's last complete revision in [since_ns, until_ns) */
    uint64_t until_ns;
    uint64_t size; /* the file may have grown since */
    bool may_snapshot;
    bool is_due; /* a worker was copying it, and is to go on from a snapshot */
};

struct tier_snapshot;

int tier_snapshots_start(struct tier *tier);
void tier_snapshots_stop(struct tier *tier);

/* As SW_OP_POINT. `owner` stands for the connection, with which the watch ends. */
int tier_snapshots_watch(struct tier *tier, const void *owner, const struct sw_request *request,
                         struct sw_point_status *status);
void tier_snapshots_unwatch_all(struct tier *tier, const void *owner);

/* Whether something that the job removes now may need a snapshot. */
bool tier_snapshots_are_wanted(struct tier *tier, uint64_t job);

/* Whether the revision would be given a snapshot. */
bool tier_snapshots_need(struct tier *tier, const struct tier_loss *loss);

/* Both need the file's snapshot lock. */
void tier_snapshots_note_loss(const struct tier_loss *loss);
void tier_snapshots_note_successor(struct tier_file *file, uint64_t time_ns);

/* Before a directory or a symbolic link is removed. Without a snapshot, that fails a point. */
void tier_snapshots_keep_object(struct tier *tier, uint64_t job, struct sw_gfid gfid);

/* Sets the poll's jobs and due_snapshots. */
void tier_snapshots_collect(struct tier *tier, struct sw_poll *poll);

/* Whether a snapshot has, or is about to have, this copy. */
bool tier_snapshots_use(struct tier *tier, struct sw_gfid gfid, uint64_t copy_id);

/* For a worker. The first returns NULL if none is due, and the second -ECANCELED once it is not. */
struct tier_snapshot *tier_snapshot_claim(struct tier *tier, const struct sw_request *request,
                                          struct sw_file_info *info);
int tier_snapshot_check(struct tier *tier, const struct tier_snapshot *snapshot);
int tier_snapshot_commit(struct tier *tier, struct tier_snapshot *snapshot, uint64_t copy_id);

/* A snapshot that was not committed is given up, and its point fails with the error. */
void tier_snapshot_unclaim(struct tier *tier, struct tier_snapshot *snapshot, int error);

#endif
