/* A worker process. It acts on one claimed file at a time, and the translator has the last word. */
#ifndef SW_DAEMONS_BUFFER_MOVER_H
#define SW_DAEMONS_BUFFER_MOVER_H

#include "lib/buffer/mover_protocol.h"
#include "lib/buffer/pfs/copy.h"
#include "lib/buffer/tier_protocol.h"

struct worker {
    int control_fd;
    struct sw_hello self;
    struct sw_pfs pfs;
    struct sw_file_info file; /* as it was when claimed */
    bool is_snapshot;         /* or else that is a snapshot of it */
    bool is_restless;         /* it has changed under an attempt to demote it */
    uint64_t claimed_id;      /* the copy that the claim allows us to create */
    struct sw_striping striping;
    bool is_replicated;
    struct report report;
    uint64_t reported_ns;
    struct glfs *volume; /* connected on first use */
};

/* A request that has no answer but its error. */
int worker_ask(const struct worker *worker, struct sw_request request);

/* Claims the chore's file, afresh. */
int worker_claim(struct worker *worker, const struct move_request *move_request);

/* Tells the daemon of progress now and then. Fails once the claimed file has changed. */
int worker_progress(struct worker *worker, uint64_t demoted_bytes);

/* Makes what was claimed, dirty or direct, durable on the PFS and commits that. */
int worker_demote(struct worker *worker);

/* Commits a new copy with those bytes. */
int worker_copy_from(struct worker *worker, int source_fd);

/* For a stub whose copy is bad: makes another from the PFS tree or from a replica's. -EBADMSG if
 * there is none. */
int worker_replace_copy(struct worker *worker);

/*
 * Fills the claimed file's overlay, if it has one. Where its base has been edited on the PFS, the
 * old bytes come from another replica's copy. Without replicas they are gone, and it takes the new.
 */
int worker_fill_overlay(struct worker *worker);

/* For a stub whose copy someone has edited on the PFS: the file takes the new bytes. */
int worker_follow_edit(struct worker *worker);

/* Gives the file the copy that `spillway restore` has for it. It is no error if that cannot be. */
int worker_adopt(struct worker *worker);

/* Writes the claimed file's erasure-coded chunks into a copy that has the rest, from an offset on.
 */
int worker_copy_coded(struct worker *worker, struct sw_copy *copy, uint64_t from);

/* Has them written back into the file instead, which counts as a change to it. */
int worker_thaw_coded(struct worker *worker);

/* After a file has become a stub: its stripes are of no more use. */
void worker_tidy_coded(const struct worker *worker);

/* Deletes the claimed file, and the version's directories once they are empty. */
int worker_remove(struct worker *worker, const struct move_request *move_request);

/* -ENOBUFS if the brick is too full for it. */
int worker_calibrate(const struct worker *worker);

#endif
