/*
 * An operation on a regular file's bytes, held in a call stub from arrival to reply.
 *
 *            +------------------------------------------------+
 *            v                                                |
 *   submit -> gate -> route -+- brick ---- room? -- no --> held (space.c)
 *            ^               |               +---- yes --> storage/posix -> reply
 *            +---------------+- protect (revision.c), make dirty (state.c)
 *                            +- PFS read (remote.c), PFS change (direct.c) -> reply
 */
#ifndef SW_XLATORS_BUFFER_TIER_REQUEST_H
#define SW_XLATORS_BUFFER_TIER_REQUEST_H

#include "xlators/buffer/tier/file.h"
#include "xlators/offload/file_lock.h"
#include "xlators/offload/held_call.h"

enum tier_route {
    ROUTE_BRICK,       /* storage/posix can do it */
    ROUTE_PROTECT,     /* it may destroy an undrained revision: revision.c comes first */
    ROUTE_MAKE_DIRTY,  /* it can, once the record has stopped vouching for the PFS copy */
    ROUTE_PFS_PROTECT, /* the same as ROUTE_PROTECT, for a file that has spilled */
    ROUTE_PFS_READ,
    ROUTE_PFS_CHANGE,
    ROUTE_NOWHERE, /* a punch that was only to save space, of a file that is not resident */
};

struct tier_request {
    struct sw_lock_waiter turn;
    struct tier_file *file;
    struct sw_held_call relay;
    enum tier_route route;
    uint64_t deadline_ns;

    bool changes;    /* may change the bytes or the size */
    bool empties;    /* truncates to nothing */
    uint64_t offset; /* the range that may need new blocks */
    uint64_t length;
    uint64_t first_byte; /* that it overwrites, or TIER_APPENDS */

    uint64_t reserved_bytes; /* the rest belongs to space.c */
    uint64_t held_since_ns;
    uint64_t spill_after_ns;
    bool spill;          /* has waited enough: go to the PFS */
    bool met_full_brick; /* storage/posix has answered it with ENOSPC */

    uint64_t size_before; /* of a change to a direct file */

    struct list_head watched; /* the rest belongs to watch.c */
    call_frame_t *own_frame;
    call_frame_t *caller;             /* NULL once it has been answered */
    _Atomic uint64_t remote_since_ns; /* UINT64_MAX while it is not on the remote pool */
};

/* Takes the stub, and always replies in the end. */
int tier_submit(inode_t *inode, call_stub_t *stub);

/* For the holder of the request's turn. Each of the four ends the turn. */
void tier_request_reply(struct tier_request *request, int result, int error);
void tier_request_fail(struct tier_request *request, int rc);
void tier_request_retry(struct tier_request *request);
void tier_request_hold(struct tier_request *request);

/* For a held request, which has no turn. */
void tier_request_resume(struct tier_request *request);
void tier_request_abandon(struct tier_request *request, int error);

/* Ends a request that nobody waits for, if it is only queued. Drops the caller's reference. */
void tier_request_withdraw(struct tier_request *request);

#endif
