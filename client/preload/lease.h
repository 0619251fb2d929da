/* The holder's end of one lease: see docs/design/preload.md. One thread uses it at a time. */
#ifndef SW_CLIENT_PRELOAD_LEASE_H
#define SW_CLIENT_PRELOAD_LEASE_H

#include "client/preload/transfer.h"
#include "lib/buffer/lease_protocol.h"

/* A descriptor of ours in the program's table. The program may close it, and reuse the number. */
struct own_fd {
    int number;
    struct statx identity;
};

struct lease {
    int fd; /* the program's, when it last used the lease */
    bool writes;
    struct own_fd socket;
    struct own_fd ring_fd;
    struct io_uring ring;
    struct sw_lease_page *page;
    struct sw_lease_grant grant; /* less what has been used of it */
    char *scratch;               /* for direct I/O of a buffer that is not aligned */

    /* These belong to deferral.c. */
    bool may_defer;
    uint64_t observations;
    uint64_t mount_end;
};

/* -EOPNOTSUPP and -ENODATA mean that no file of this mount can be leased. */
int lease_open(struct lease *lease, int fd, bool writes);
void lease_close(struct lease *lease);

/* In a forked child, which has inherited the descriptors but not the mappings. */
void lease_disown(struct lease *lease);

bool lease_is_usable(const struct lease *lease);

/* Moves all of the bytes, in order. If it fails, any part of them may have been moved. */
bool lease_transfer(struct lease *lease, const struct transfer *transfer);

#endif
