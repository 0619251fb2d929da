/*
 * Leases: a process moves a file's bytes around the mount. See docs/design/preload.md.
 *
 *   server.c      tickets, the proof of a descriptor, and a thread for each lease
 *   listener.c    the TCP port
 *   session.c     that thread's loop over the holder's requests
 *   grant.c       the short periods in which the brick's file can be used directly
 *   call.c        the fops that a lease winds
 *   ring.c        the io_uring with which a holder on this host uses a grant
 *   channel.c     the bytes of a holder that cannot, by its socket or by RDMA
 *   gather.c      small writes, in shared memory
 *   piece.c       the brick's own reads and writes for those two
 *   append.c      writes with O_APPEND
 *   location.c    lets a holder read a stub's bytes on the PFS
 *   replica.c     keeps a replicated file's copies equal
 *   lease.c       tells holders what others do with the file
 *   stale_size.c  makes a holder's kernel ask for the size before it opens the file again
 */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_LEASE_H
#define SW_XLATORS_BUFFER_TIER_LEASE_LEASE_H

#include "lib/buffer/lease/connection.h"
#include "lib/buffer/pfs/copy.h"
#include "xlators/buffer/tier/file.h"
#include "xlators/buffer/tier/lease/ring.h"

struct tier_piece {
    char *bytes;
    uint64_t offset;
    uint64_t length;
};

/* Only the lease's thread changes it. */
struct tier_replica {
    bool is_marked;
    uint64_t offset; /* of the transaction */
    uint64_t length;
    uint64_t active_ns; /* when that began; 0 once the replicas agree */
};

struct tier_lease {
    struct sw_connection connection;
    uint64_t handshake_deadline_ns;
    uint64_t secret_offset;
    struct sw_lease_page *page; /* begins a whole sw_lease_memory if the holder is on this host */
    bool is_local;
    bool is_idle;          /* its thread awaits a request */
    int wake_fd;           /* an eventfd, which makes the lease's thread end the grant */
    struct tier_ring ring; /* its descriptor is negative if the holder has none */

    /* Set when the holder proves its descriptor. Each is a reference. */
    fd_t *fd;
    client_t *client;
    struct tier_file *file;
    fd_t *call_fd;         /* the same descriptor, or for a stripe file an anonymous one */
    uint64_t flags;        /* of the holder's descriptor */
    uint64_t stripe_bytes; /* 0 unless it is a stripe file */

    /* These belong to channel.c. */
    char *buffers;
    int helper_socket; /* not negative if the buffers are a window */
    bool owes_reply;

    /* These belong to piece.c. */
    struct io_uring own_ring;
    struct tier_piece in_flight;
    int piece_error;
    uint64_t no_grant_until_ns;

    /* Belongs to location.c. */
    struct {
        bool is_open;
        struct sw_copy copy;
        uint64_t copy_id;
        uint64_t generation;
    } location;

    /* Belongs to gather.c, and is guarded by the file's gather_lock. */
    struct tier_piece gathering;

    /* The rest is guarded by the file's mutex. */
    struct list_head link; /* in the file's leases, or until the proof in the server's list */
    bool writes;
    bool is_replicated;
    struct tier_replica replica;
    bool has_ended;
    bool was_shared;
    bool is_writing;         /* a piece is on its way, and cannot be called back */
    struct list_head fences; /* call stubs that wait for it */

    /* These belong to call.c and grant.c. */
    pthread_cond_t changed;
    const call_stack_t *call; /* the fop that has been wound, until it has its reply */
    bool call_is_grant;
    int result;
    struct tier_request *request; /* while there is a grant */
    bool is_for_ring;
    _Atomic bool is_recalled;
    struct tier_piece need;
    int fds[SW_LEASE_SLOTS]; /* during a grant that is not for the ring */
    uint64_t granted_ns;
    uint64_t used_bytes; /* likewise */
    uint64_t next_bytes; /* what the last grant's speed suggests for the next one */
};

/* Such a holder has no ring, which could outlive the brick and write after self-heal. */
static inline bool
tier_lease_writes_replica(const struct tier_lease *lease)
{
    return lease->is_replicated && lease->writes;
}

static inline bool
tier_lease_appends(const struct tier_lease *lease)
{
    return lease->writes && (lease->flags & O_APPEND);
}

void tier_lease_attach(struct tier_lease *lease);

/* Fails for a reader of a replicated file that is open for writing. */
int tier_lease_set_terms(struct tier_lease *lease, bool writes, bool is_replicated);
void tier_lease_detach(struct tier_lease *lease);

/* Brings is_shared up to date. Needs the file's mutex, as do all that begin with two underscores.
 */
void __tier_lease_publish(struct tier_lease *lease);

void __tier_lease_end(struct tier_lease *lease);
bool tier_lease_has_ended(struct tier_lease *lease);

/* Both add what the page says. */
struct sw_lease_reply tier_lease_reply(struct tier_lease *lease, int64_t result);
int tier_lease_send_reply(struct tier_lease *lease, int result, const void *payload, size_t length);

/*
 * The file's size, or -EBUSY if the brick must not write it for the holder. Only the holder's
 * kernel would clear the set-ID bits, and only its client reach a second brick during a rebalance
 * or keep a striped file's size.
 */
int64_t tier_lease_plain_size(const struct tier_lease *lease);

/* Bracket a write by the brick itself. The first fails if the lease has ended. */
bool tier_lease_begin_write(struct tier_lease *lease);
void tier_lease_end_write(struct tier_lease *lease);

/* For a file that has become striped. */
void __tier_leases_end_all(struct tier_file *file);

/* Holders ask for a new grant before their next call. The present ones end soon. */
void __tier_leases_recall(struct tier_file *file);
void __tier_leases_recall_writers(struct tier_file *file);

/* A client is about to learn of the file's size or bytes, or to open it. */
void __tier_leases_note_observer(struct tier_file *file);

/* Likewise, for attributes that have been read already. Brings their size up to date. */
void tier_leases_note_status(struct tier *tier, struct iatt *status);

/*
 * Ends the leases that a flush or a seek names: those of its descriptor, or the one whose secret
 * its offset is. Returns how many there are. If one of them is still writing, this takes the stub
 * and returns -EINPROGRESS; the stub is resumed afterwards.
 */
int tier_leases_end(struct tier_file *file, call_stub_t *stub);

/* For an open that tier_file_begin_open has counted. Returns the error that refuses it, or 0. */
int tier_leases_check_open(struct tier_file *file, const call_frame_t *frame);

/* Whether a holder that outlived an earlier run of the brick can still write to the file. */
bool tier_leases_has_orphan(struct tier_file *file);

#endif
