/*
 * Between the preload library and a brick on the same host: see docs/design/preload.md.
 *
 * Each connection is the lease of one descriptor, for either reading or writing:
 *
 *   brick    sw_lease_challenge
 *   holder   lseek(descriptor, challenge.offset, SEEK_DATA) through the mount; sw_lease_request
 *   brick    sw_lease_reply, with a descriptor of the sw_lease_page
 *   holder   sw_lease_need    \ any number of times. Each need ends the
 *   brick    sw_lease_grant   / grant before it
 */
#ifndef SW_BUFFER_LEASE_PROTOCOL_H
#define SW_BUFFER_LEASE_PROTOCOL_H

#include "lib/common/io.h"

#include <liburing.h>
#include <stdatomic.h>

#define SW_LEASE_PROTOCOL_VERSION 1

/* Its value is the abstract socket of the file's brick, as "@NAME". */
#define SW_LEASE_XATTR "glusterfs.spillway.lease"

#define SW_LEASE_MAX_NEED_BYTES (8 * SW_MIB)

/* The ring refuses a request that has other flags than these. */
#define SW_LEASE_REQUEST_FLAGS (IOSQE_FIXED_FILE | IOSQE_ASYNC)

/* The ring's fixed files. They are empty between grants. */
enum sw_lease_slot {
    SW_LEASE_BUFFERED,
    SW_LEASE_DIRECT,
    SW_LEASE_SLOTS
};

struct sw_lease_challenge {
    uint64_t version;
    uint64_t offset; /* a secret, beyond the end of any file */
};

struct sw_lease_request {
    uint64_t version;
    uint32_t writes;

    /* The holder's descriptor of a new, disabled io_uring. Linux passes none through a socket. */
    int32_t ring_fd;
};

struct sw_lease_reply {
    int64_t error; /* if so, no descriptor comes, and nothing follows */
};

struct sw_lease_need {
    uint64_t offset;
    uint64_t bytes;
};

struct sw_lease_grant {
    int32_t error;
    uint32_t has_direct; /* SW_LEASE_DIRECT is filled */
    uint64_t bytes;      /* that may be moved, anywhere in the file */
};

/* Memory that both map. The holder can write to all of it, so the brick decides nothing by it. */
struct sw_lease_page {
    _Atomic uint64_t moved_bytes; /* from the holder, in this grant */

    _Atomic uint64_t observations; /* grows when a client may have cached anything of the file */
    _Atomic uint8_t is_granted;
    _Atomic uint8_t is_shared;    /* the file has another descriptor, or another writing lease */
    _Atomic uint8_t is_migrating; /* rebalance may have copied the file before a write landed */
    _Atomic uint8_t has_ended;
};

#endif
