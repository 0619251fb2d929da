/*
 * The mover: a process that demotes, evicts and recalls one brick's files for spillwayd. It claims
 * each file from the tier translator, which refuses to commit if the file has changed.
 */
#ifndef SW_DAEMONS_BUFFER_MOVER_H
#define SW_DAEMONS_BUFFER_MOVER_H

#include "lib/buffer/mover_protocol.h"
#include "lib/buffer/pfs/copy.h"
#include "lib/buffer/tier_protocol.h"

struct mover {
    int control_fd;
    uint8_t slot; /* of its claim. A batch has a copy of this structure for each file */
    struct sw_hello self;
    struct sw_pfs pfs;
    struct sw_file_info file; /* as it was when claimed */
    bool is_clone;            /* `file` describes a clone, not the live file */
    bool keeps_changing;      /* it has changed under an attempt to demote it */
    uint64_t claimed_id;      /* the copy that the claim allows us to create */
    struct sw_striping striping;
    bool is_replicated;
    bool is_retry;
    struct move_report report;
    uint64_t reported_ns;
    struct glfs *volume; /* set by mover_connect */
};

/* Sends the translator a request whose only result is its error. */
int mover_call(const struct mover *mover, struct sw_request request);

/* Claims the request's file, and describes it in `file`. */
int mover_claim(struct mover *mover, const struct move_request *request);

/* Tells the daemon of progress now and then. Fails once the claimed file has changed. */
int mover_progress(struct mover *mover, uint64_t demoted_bytes);

/* Recomputes a span's checksums, with progress reports. */
int mover_rehash(struct mover *mover, struct sw_copy *copy, struct sw_span span);

/* Journals the claim's copy as garbage. The replayer removes it unless it was committed. */
void mover_abandon_copy(const struct mover *mover);

/* Gives the claim another id for its copy, provided that the file is unchanged. */
int mover_renew_copy_id(struct mover *mover);

int mover_connect(struct mover *mover);

/* Copies the claimed dirty or direct file, or clone, to the PFS, and commits the copy. */
int mover_demote(struct mover *mover);

/* Opens the claimed file or clone on the brick. */
int mover_open_source(const struct mover *mover);

/* Copies the start of the brick's file into a copy, with progress reports. */
int mover_import(struct mover *mover, struct sw_copy *copy, int source_fd, uint64_t length);

/* Gives a copy the owner and times of the claimed file, which is no clone. */
int mover_set_attributes(const struct mover *mover, struct sw_copy *copy);

/*
 * The three steps of a demotion into a new copy. The last always follows the first: it commits the
 * copy, or if `rc` is an error removes it.
 */
int mover_write_copy(struct mover *mover, int source_fd, struct sw_copy *copy);
int mover_sync_copy(const struct mover *mover, int source_fd, const struct sw_copy *copy);
int mover_finish_copy(struct mover *mover, struct sw_copy *copy, int rc);

/*
 * Demotes those of the requests' files that are small and closed, with syncs that they share.
 * A result is 0, an error, or -EAGAIN for a file that is not of that kind.
 */
void mover_demote_batch(struct mover *mover, const struct move_request *requests, size_t count,
                        int *results);

/* Commits a new copy with the bytes of that descriptor. */
int mover_copy_from(struct mover *mover, int source_fd);

/* Replaces a stub's bad copy from the PFS tree or from another replica; else -EBADMSG. */
int mover_replace_copy(struct mover *mover);

/*
 * Fills the claimed file's overlay, if it has one. Where its base has been edited on the PFS, the
 * old bytes come from another replica's copy. Without replicas, the edited bytes are used.
 */
int mover_fill_overlay(struct mover *mover);

/* Whether some of the claimed file may be erasure-coded; or an error. */
int mover_has_chunk_map(const struct mover *mover);

/* Reads any part of such a file as this replica has it, over such a connection. */
int mover_connect_to_resilience(const struct mover *mover);
int mover_read_coded(const struct mover *mover, int fd, char *bytes, size_t length,
                     uint64_t offset);

/* Adds the claimed file's erasure-coded chunks, from an offset on, to a copy that has the rest. */
int mover_copy_coded_chunks(struct mover *mover, struct sw_copy *copy, uint64_t from);

/* Has the coded chunks written back into the brick's file, which counts as a change to it. */
int mover_decode_chunks(struct mover *mover);

/* A file that has become a stub no longer needs its chunk map and shards. */
void mover_drop_chunk_map(const struct mover *mover);

/* Deletes the claimed file, and the version's directories once they are empty. */
int mover_remove_version(struct mover *mover, const struct move_request *request);

/* -ENOBUFS if the brick is too full for it. */
int mover_calibrate(const struct mover *mover);

#endif
