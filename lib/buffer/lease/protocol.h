/*
 * Between the preload library and a brick: see docs/design/preload.md.
 *
 * Each connection is the lease of one descriptor, for either reading or writing:
 *
 *   holder   reads an sw_lease_ticket through the mount, and connects; sw_lease_hello
 *   both     the TLS handshake, on TCP if the ticket says so
 *   brick    the ticket's answer
 *   holder   lseek(descriptor, the ticket's offset, SEEK_DATA) through the mount; sw_lease_terms
 *   brick    sw_lease_acceptance; on a Unix socket, with a descriptor of the sw_lease_memory
 *   holder   sw_lease_request  \ any number of times. The replies come in order,
 *   brick    sw_lease_reply    / and two requests may await theirs
 *
 * The same seek again ends the lease, and returns once none of its writes can still land.
 */
#ifndef SW_BUFFER_LEASE_PROTOCOL_H
#define SW_BUFFER_LEASE_PROTOCOL_H

#include "lib/common/io.h"

#include <inttypes.h>
#include <liburing.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define SW_LEASE_PROTOCOL_VERSION 2

/*
 * Each read of it gives a new sw_lease_ticket. The socket names of earlier tickets may follow the
 * name. Their bricks then fail the read, and so AFR asks another replica.
 */
#define SW_LEASE_XATTR "glusterfs.spillway.lease"

/* The same for one stripe of a file, with its number. Offsets in that lease count from its start.
 */
#define SW_LEASE_STRIPE_XATTR "glusterfs.spillway.stripe.%" PRIu64 ".lease"

#define SW_LEASE_MAX_REPLICAS 3

#define SW_LEASE_MAX_NEED_BYTES (8 * SW_MIB)
#define SW_LEASE_MAX_APPEND_BYTES (32 * SW_MIB)

/*
 * The brick does nothing for a fallocate at this offset, which is beyond the end of any file. But
 * the mount sends it only after the appends that it holds, and then forgets the file's attributes.
 */
#define SW_LEASE_BARRIER_OFFSET INT64_C(0x7370696c6c776179)

/*
 * The brick moves bytes in pieces. A piece lies in a buffer as far from a page boundary as it lies
 * in the file, so that its whole pages are fit for direct I/O.
 */
#define SW_LEASE_BUFFER_BYTES SW_MIB
#define SW_LEASE_BUFFERS 2
#define SW_LEASE_WINDOW_BYTES (SW_LEASE_BUFFERS * SW_LEASE_BUFFER_BYTES)

static inline uint64_t
sw_lease_piece_start(unsigned buffer, uint64_t offset)
{
    return buffer * SW_LEASE_BUFFER_BYTES + offset % SW_PAGE_BYTES;
}

static inline uint64_t
sw_lease_piece_limit(uint64_t offset)
{
    return SW_LEASE_BUFFER_BYTES - offset % SW_PAGE_BYTES;
}

/* Fewer whole pages than this go through the brick's page cache. */
#define SW_LEASE_MIN_DIRECT_BYTES (64 * SW_KIB)

/* The ring refuses a request that has other flags than these. */
#define SW_LEASE_REQUEST_FLAGS (IOSQE_FIXED_FILE | IOSQE_ASYNC)

/* The ring's fixed files. They are empty between grants. */
enum sw_lease_slot {
    SW_LEASE_BUFFERED,
    SW_LEASE_DIRECT,
    SW_LEASE_SLOTS
};

/* Known only to the brick and to whoever has read the ticket. */
struct sw_lease_secrets {
    uint64_t offset;    /* beyond the end of any file */
    uint8_t answer[24]; /* shows the holder that it has reached the brick */
    uint8_t key[32];    /* TLS's pre-shared key */
};

union sw_lease_address {
    struct sockaddr any; /* AF_UNSPEC if the brick can be reached only on its own host */
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct sw_lease_ticket {
    uint64_t version;
    uint64_t id;
    struct sw_lease_secrets secrets;
    char socket_name[40]; /* in the abstract namespace, as "@NAME" */
    union sw_lease_address address;
    uint16_t needs_tls;
    uint16_t replica_count;

    /* From the stripe translator: the file's stripe size, even if it has yet to outgrow that. */
    uint64_t stripe_bytes;
    uint64_t is_striped;
};

struct sw_lease_hello {
    uint64_t version;
    uint64_t ticket_id;
};

struct sw_lease_terms {
    uint32_t writes;

    /* The holder's descriptor of a new, disabled io_uring, or -1. Linux passes none by a socket. */
    int32_t ring_fd;
};

struct sw_lease_acceptance {
    int32_t error; /* if so, no descriptor comes, and nothing follows */
    uint32_t has_ring;
};

enum sw_lease_op {
    /* Fills the ring's slots. The reply's bytes may be moved, anywhere in the file. */
    SW_LEASE_GRANT,

    /*
     * The brick moves one piece, or else ends the lease. The bytes follow the request of a write
     * and the reply of a read. With the second, the holder copies them by RDMA instead.
     */
    SW_LEASE_MOVE,
    SW_LEASE_MOVE_IN_WINDOW,

    /* Writes what has been gathered, and lets a new piece be gathered at the offset. */
    SW_LEASE_GATHER,

    /* Exposes the brick's buffers to RDMA. An sw_rdma_window follows the reply. */
    SW_LEASE_OPEN_WINDOW,

    /* Writes what has been gathered, and ends the lease. The holder's kernel has the file's size.
     */
    SW_LEASE_CLOSE,

    /*
     * On a replicated volume, bytes are written only between a BEGIN of their range and an AGREE,
     * which has no reply. VERIFY asks for nothing but a reply.
     */
    SW_LEASE_BEGIN,
    SW_LEASE_VERIFY,
    SW_LEASE_AGREE,

    /*
     * If the reply has no error, the bytes follow, and get a second reply. With ECANCELED, that
     * says that none has been written. A descriptor with O_APPEND can write in no other way.
     */
    SW_LEASE_APPEND,

    /* For a stub. An sw_lease_location follows the reply. */
    SW_LEASE_LOCATE,

    /* After whole blocks have been read there. A checksum for each follows the reply. */
    SW_LEASE_CHECK,
};

struct sw_lease_request {
    uint8_t op;
    uint8_t buffer;        /* of a MOVE */
    uint8_t is_followed;   /* another MOVE comes without waiting for this one's reply */
    uint8_t any_transport; /* the window need not be on an RDMA device */
    uint32_t bytes;
    uint64_t offset;
};

struct sw_lease_reply {
    int32_t error;
    uint8_t has_direct; /* SW_LEASE_DIRECT is filled */

    /* With `observations`, these are what a holder on another host has in place of the page. */
    uint8_t was_shared; /* at any time since the last reply */
    uint8_t is_migrating;
    uint8_t unused;

    uint64_t bytes;
    uint64_t observations;
};

/* Of a file on the PFS, and the same on every host that mounts it. */
struct sw_lease_identity {
    uint64_t inode;
    uint64_t owner;
    uint64_t size;
    uint64_t modified_ns;
    uint64_t changed_ns;
};

static inline struct sw_lease_identity
sw_lease_identity_of(const struct stat *status)
{
    return (struct sw_lease_identity){status->st_ino, status->st_uid, (uint64_t)status->st_size,
                                      sw_timespec_ns(status->st_mtim),
                                      sw_timespec_ns(status->st_ctim)};
}

struct sw_lease_location {
    struct sw_lease_identity identity;
    uint64_t
        has_checksums; /* an imported file has none; a CHECK then finds whether it has changed */
    char path[PATH_MAX];
};

/* In `gathered`, beside the count. The holder adds to the count only while neither is set. */
#define SW_LEASE_GATHER_CLOSED (UINT32_C(1) << 31)
#define SW_LEASE_GATHER_WRITTEN (UINT32_C(1) << 30)

/* The holder can write to all of it, so it can mislead the brick only about its own bytes. */
struct sw_lease_page {
    _Atomic uint64_t moved_bytes; /* from the holder, in this grant */

    _Atomic uint64_t observations; /* grows when a client may have cached anything of the file */
    _Atomic uint8_t is_granted;    /* to the ring */
    _Atomic uint8_t is_migrating;  /* rebalance may have copied the file before a write landed */
    _Atomic uint8_t has_ended;

    /* The file has another descriptor or writing lease; for a reader, any that can write. */
    _Atomic uint8_t is_shared;
    _Atomic uint32_t gathered;
};

/* What the brick shares with a holder on its own host. */
struct sw_lease_memory {
    struct sw_lease_page page;
    alignas(4096) char gather_buffer[SW_LEASE_BUFFER_BYTES];
};

#endif
