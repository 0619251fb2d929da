/*
 * Keeping a job's files as they were at a consistency point, until the PFS has them.
 *
 * spillwayd names a job and a time. If an undrained revision from that time is then overwritten or
 * removed, the point has failed; or, if spillwayd asked for it, the revision is first cloned with
 * a reflink, which a mover demotes in its place. That is how the PFS advances under a job that
 * checkpoints faster than it drains. Clones end with the brick's process, as points do.
 */
#ifndef SW_XLATORS_BUFFER_TIER_CLONES_H
#define SW_XLATORS_BUFFER_TIER_CLONES_H

#include "xlators/buffer/tier/file.h"

#define TIER_NO_SUCCESSOR_YET UINT64_MAX

/* Describes an undrained revision that is about to be overwritten, or has been removed. */
struct tier_loss {
    struct tier_file *file;
    uint64_t job;
    uint64_t since_ns; /* it was the file's last complete revision in [since_ns, until_ns) */
    uint64_t until_ns;
    uint64_t size; /* the file may have grown since */
    bool may_clone;
    bool is_due; /* a mover was copying it, and is to go on from a clone */
};

struct tier_clone;

int tier_clones_start(struct tier *tier);
void tier_clones_stop(struct tier *tier);

/* Carries out SW_OP_POINT. `owner` identifies the connection; the watch ends when that does. */
int tier_clones_watch_point(struct tier *tier, const void *owner, const struct sw_request *request,
                            struct sw_point_status *status);
void tier_clones_unwatch_points(struct tier *tier, const void *owner);

/* Whether something that the job removes now may need a clone. */
bool tier_clones_are_wanted(struct tier *tier, uint64_t job);

/* Whether the revision would be given a clone. */
bool tier_clones_need(struct tier *tier, const struct tier_loss *loss);

/* Both need the file's revision lock. The second says when the next revision was completed. */
void tier_clones_note_loss(const struct tier_loss *loss);
void tier_clones_note_successor(struct tier_file *file, uint64_t time_ns);

/* Before a directory or a symbolic link is removed: clones it, or fails a point that needs it. */
void tier_clones_keep_object(struct tier *tier, uint64_t job, struct sw_gfid gfid);

/* Sets the poll's list of jobs, and its count of due clones. */
void tier_clones_collect(struct tier *tier, struct sw_poll *poll);

/* Whether a clone has, or is about to have, this copy. */
bool tier_clones_use(struct tier *tier, struct sw_gfid gfid, uint64_t copy_id);

/* For a mover. The first returns NULL if none is due, and the second -ECANCELED once it is not. */
struct tier_clone *tier_clones_claim(struct tier *tier, const struct sw_request *request,
                                     struct sw_file_info *info);
int tier_clones_check(struct tier *tier, const struct tier_clone *clone);
int tier_clones_commit(struct tier *tier, struct tier_clone *clone, uint64_t copy_id);

/* A clone that was not committed is given up, and its point fails with the error. */
void tier_clones_unclaim(struct tier *tier, struct tier_clone *clone, int error);

#endif
