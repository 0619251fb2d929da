/* An operation on a file's bytes that is held in a call stub: passing it down, or answering it. */
#ifndef SW_XLATORS_OFFLOAD_HELD_CALL_H
#define SW_XLATORS_OFFLOAD_HELD_CALL_H

#include "xlators/common/calls.h"

/* Far enough below the largest offset that rounding up never overflows. */
#define SW_MAX_FILE_BYTES (UINT64_C(1) << 62)

struct sw_held_call {
    call_stub_t *stub;           /* args holds the arguments; args_cbk borrows the results */
    _Atomic unsigned references; /* the reply may come while the arguments are still in use below */

    /* Borrowed results last until this returns. */
    void (*answered)(struct sw_held_call *relay, int result, int error);
};

void sw_held_call_wind(struct sw_held_call *relay);

/* In its place, a write of nothing: that sets the times and reports the attributes. */
void sw_held_call_touch(struct sw_held_call *relay);

/* Answers a read or an rchecksum with these bytes, of the file that args_cbk.stat describes. */
void sw_held_call_serve(struct sw_held_call *relay, struct iovec bytes, struct iobref *iobref);

/* Answers a seek with what was found, or with the file's size if nothing was. */
void sw_held_call_serve_seek(struct sw_held_call *relay, uint64_t found, uint64_t size);

/* The error for a change that its descriptor may not make, or that is out of all bounds; or 0. */
int sw_held_call_check_range(const struct sw_held_call *relay);

/* What a client may hear of a failure. Others would mislead: ENOENT sends DHT to other bricks. */
int sw_client_errno(int rc);

#endif
