/*
 * A fop on a regular file's bytes, held in a call stub from its arrival until its reply.
 *
 *   submit -> file lock -> route -+- brick --- space? -+- yes -> storage/posix -> reply
 *                 ^               |                    +- no --> held (space.c) --+
 *                 |               +- PFS read, PFS change -> reply                |
 *                 |               +- protect a revision, spill, recall --+        |
 *                 +------------------------------------------------------+--------+
 */
#ifndef SW_XLATORS_BUFFER_TIER_REQUEST_H
#define SW_XLATORS_BUFFER_TIER_REQUEST_H

#include "xlators/buffer/tier/file.h"
#include "xlators/offload/file_lock.h"
#include "xlators/offload/held_call.h"

/* What a held call may wait for here, beside SW_WAITS_FOR_LOCK and its kind. */
#define TIER_WAITS_FOR_SPACE "SSD space"
#define TIER_WAITS_FOR_PFS "PFS"
#define TIER_WAITS_FOR_RECALL "recall"
#define TIER_WAITS_FOR_HOLDER "lease holder"

enum tier_route {
    ROUTE_BRICK,       /* storage/posix can do it */
    ROUTE_MAKE_DIRTY,  /* storage/posix can do it once the file is dirty */
    ROUTE_PROTECT,     /* it may destroy an undrained revision, which revision.c handles first */
    ROUTE_PFS_PROTECT, /* likewise, for a file that has spilled */
    ROUTE_ADOPT,       /* it changes an imported file */
    ROUTE_STALE,       /* it changes a file that the importer has dropped */
    ROUTE_NO_GRANT,    /* it stands for a lease's grant, but needs the PFS */
    ROUTE_REFUSED,     /* with `refusal` */
    ROUTE_PFS_READ,
    ROUTE_PFS_CHANGE,
    ROUTE_NO_OP, /* a void note, or resilience punches a chunk of a file that is not resident anyway
                  */
};

struct tier_request {
    struct sw_lock_waiter waiter;
    struct tier_file *file;
    struct sw_held_call call;
    enum tier_route route;
    uint64_t deadline_ns;
    struct tier_lease *lease; /* whose grant it stands for, or NULL: see lease/grant.h */

    bool changes;    /* may change the bytes or the size */
    bool restores;   /* writes bytes that the file had all along, in coded form */
    bool empties;    /* truncates to nothing */
    uint64_t offset; /* with `length`, the range that may need new blocks */
    uint64_t length;
    uint64_t first_byte;  /* the first that it overwrites, or TIER_APPENDS */
    uint64_t size_before; /* of a direct file that it changes */

    /* For stripe/layout.c. */
    struct sw_stripe_note note; /* its kind is 0 if it has none */
    bool reads_whole_copy;      /* in place of a stripe that is lost */
    bool is_holders_append;
    int refusal;

    /* For space.c. */
    uint64_t reserved_bytes;
    uint64_t held_since_ns;
    uint64_t spill_after_ns; /* after a failed spill: the earliest time for the next attempt */
    bool spill;              /* it has waited long enough, and is to go to the PFS */
    bool got_enospc;         /* from storage/posix, although it had a reservation */

    /* For timeouts.c. */
    struct list_head timeout_link;
    call_frame_t *own_frame;
    call_frame_t *caller;          /* NULL once it has been answered */
    _Atomic uint64_t pfs_since_ns; /* UINT64_MAX while it is not on the PFS pool */
};

/* Takes the stub, and always replies in the end. */
int tier_request_submit(inode_t *inode, call_stub_t *stub);

/* For a request that has the file lock. Each of the four releases it. */
void tier_request_reply(struct tier_request *request, int result, int error);
void tier_request_fail(struct tier_request *request, int rc);
void tier_request_retry(struct tier_request *request);
void tier_request_hold(struct tier_request *request);

/* For a request that is held for space, and so does not have the file lock. */
void tier_request_resume(struct tier_request *request);
void tier_request_abandon(struct tier_request *request, int error);

/* Ends a request that has timed out, if it is only queued. Drops one reference. */
void tier_request_withdraw(struct tier_request *request);

/* The three PFS routes. Each runs on the PFS pool, and ends in one of the four functions above. */
void tier_pfs_read_serve(struct tier_request *request);
void tier_pfs_write_serve(struct tier_request *request);

/*
 * A file that has spilled cannot be cloned. So if the revision that this change would destroy is
 * needed, the change waits a few seconds while that revision is moved to the PFS.
 */
void tier_pfs_write_protect(struct tier_request *request);

#endif
