/* The holder's end of one lease: see docs/design/preload.md. One thread uses it at a time. */
#ifndef SW_CLIENT_PRELOAD_LEASE_H
#define SW_CLIENT_PRELOAD_LEASE_H

#include "client/preload/own_fd.h"
#include "lib/buffer/lease/connection.h"
#include "lib/buffer/lease/protocol.h"

struct lease {
    struct sw_connection connection;
    uint64_t patience_ns; /* for one wait on it */
    struct own_fd socket;
    int fd; /* the program's, when it last used the lease */
    bool writes;
    bool has_failed;
    bool was_shared; /* by any reply since this was cleared */
    struct file_id file;
    uint64_t secret_offset;
    struct sw_lease_memory *memory; /* NULL if the brick is on another host */
    struct sw_lease_page *page;     /* the memory's, or else the copy that replies keep up */
    struct sw_lease_page page_copy;
    char *scratch;
    uint64_t no_grant_until_ns; /* after the brick has refused a grant or an append */

    uint64_t stripe_bytes; /* these two are from the ticket for a whole file */
    bool is_striped;
    uint64_t stripe; /* these two are 0 except in a lease on one stripe */
    uint64_t origin;

    /* A writer of a replicated file has an array of leases. The first has these for all. */
    unsigned other_replicas;
    bool is_in_transaction;

    /* These belong to ring.c. */
    struct own_fd ring_fd;
    struct io_uring ring;
    struct sw_lease_reply grant; /* less what has been used of it */

    /* These belong to window.c. */
    struct own_fd helper;
    char *window;
    bool may_open_window;
    uint64_t sent_bytes;

    /* These belong to pfs.c. */
    struct own_fd pfs_fd;
    uint64_t pfs_size;
    uint64_t no_location_until_ns;
    bool has_checksums;
    char *block;

    /* These belong to gather.c. */
    uint64_t gather_offset;
    uint64_t gather_until_ns;
    uint32_t gather_room;
    _Atomic uint32_t gathered_bytes; /* not yet known to be in the file. Any thread may read it */

    /* These belong to deferral.c. */
    uint64_t observations;
    uint64_t mount_end;
    bool may_defer;

    unsigned small_writes; /* since the last large one */
};

#define FOR_EACH_REPLICA(replica, first)                                                           \
    for (struct lease * (replica) = (first); (replica) <= (first) + (first)->other_replicas;       \
         (replica)++)

static inline bool
lease_is_replicated(const struct lease *lease)
{
    return lease->other_replicas > 0;
}

void lease_init(struct lease *lease, const struct transfer *transfer, struct file_id file);

/* Frees all, and tells the brick nothing. */
void lease_release(struct lease *lease);

/* In a forked child, which has inherited the descriptors but not the mappings. */
void lease_disown(struct lease *lease);

/* Must be true before a call uses the lease's descriptors. If it is not, the lease has ended. */
bool lease_check(struct lease *lease);

/* Ends the lease, and waits until none of its writes can still land. Returns false. */
bool lease_give_up(struct lease *lease);

/* Each gives the lease up if it fails. A reply with an error is not a failure. */
bool lease_send(struct lease *lease, struct sw_lease_request request, const void *payload);
bool lease_receive_reply(struct lease *lease, struct sw_lease_reply *reply);
bool lease_receive(struct lease *lease, void *payload, size_t length);
bool lease_ask(struct lease *lease, struct sw_lease_request request, struct sw_lease_reply *reply);

/* SW_HUGE_PAGE_BYTES of aligned memory, or NULL. */
char *lease_scratch(struct lease *lease);

#endif
