/*
 * Leases: a process on the brick's host moves a file's bytes itself. See docs/design/preload.md.
 *
 *   server.c   the socket, the proof of a descriptor, and a thread for each lease
 *   grant.c    the short periods in which a lease can be used
 *   ring.c     the io_uring through which it is used
 *   lease.c    tells holders what others do with the file
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_LEASE_H
#define SW_XLATORS_BUFFER_TIER_LEASE_LEASE_H

#include "xlators/buffer/tier/file.h"
#include "xlators/buffer/tier/lease/ring.h"

struct tier_lease {
    struct sw_lease_page *page;
    int wake_fd; /* an eventfd, which makes the lease's thread end the grant */
    struct tier_ring ring;

    /* Set when the holder proves its descriptor. Each is a reference. */
    fd_t *fd;
    client_t *client;
    struct tier_file *file;

    /* The rest is guarded by the file's mutex. */
    struct list_head link; /* in the file's leases */
    bool writes;
    bool has_ended;

    /* These belong to grant.c. */
    pthread_cond_t changed;
    const call_stack_t *call;     /* the fop that stands for the grant, until it has its reply */
    struct tier_request *request; /* while there is a grant */
    int error;
    struct sw_lease_need need;
    uint64_t granted_ns;
    uint64_t next_bytes; /* what the last grant's speed suggests for the next one */
};

void tier_lease_attach(struct tier_lease *lease);
void tier_lease_set_writes(struct tier_lease *lease);
void tier_lease_detach(struct tier_lease *lease);

/* Needs the file's mutex, as do all that begin with two underscores. */
bool __tier_leases_is_shared(struct tier_file *file);

/* Holders ask for a new grant before their next call. The present ones end soon. */
void __tier_leases_recall(struct tier_file *file);
void __tier_leases_recall_writers(struct tier_file *file);

/* A client is about to learn of the file's size or bytes, or to open it. */
void __tier_leases_note_observer(struct tier_file *file);

/* Likewise, for attributes that have been read already. Brings their size up to date. */
void tier_leases_note_status(struct tier *tier, struct iatt *status);

/* Ends the leases of a descriptor that is being closed. */
void tier_leases_note_close(struct tier_file *file, const fd_t *fd);

/* Whether a holder that outlived an earlier run of the brick can still write to the file. */
bool tier_leases_has_orphan(struct tier_file *file);

#endif
