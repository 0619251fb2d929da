/* A fop on a file's bytes, held in a call stub until it is wound down or answered here. */
#ifndef SW_XLATORS_OFFLOAD_HELD_CALL_H
#define SW_XLATORS_OFFLOAD_HELD_CALL_H

#include "xlators/common/calls.h"
#include "xlators/offload/file.h"

/* Far enough below the largest offset that rounding up never overflows. */
#define SW_MAX_FILE_BYTES (UINT64_C(1) << 62)

/* Why a call is held, as statedump shows it. A translator adds reasons of its own. */
#define SW_WAITS_FOR_LOCK "file lock"
#define SW_WAITS_FOR_THREAD "worker thread"
#define SW_WAITS_FOR_BRICK "brick I/O"

struct sw_held_call {
    call_stub_t *stub;           /* args holds the arguments; args_cbk borrows the results */
    _Atomic unsigned references; /* the reply may come while the arguments are still in use below */

    /* Borrowed results last until this returns. */
    void (*answered)(struct sw_held_call *call, int result, int error);

    const char *_Atomic waits_for; /* the translator keeps it current; winding sets it too */
    uint64_t since_ns;
    struct sw_file *file; /* kept alive by the stub's inode */
    struct list_head link;
};

/* Takes the stub and lists the call on its file, with one reference, as waiting for the lock. */
void sw_held_call_init(struct sw_held_call *call, call_stub_t *stub, struct sw_file *file,
                       void (*answered)(struct sw_held_call *, int result, int error));

/* Drops a reference. The last one unlists the call, destroys its stub and returns true. */
bool sw_held_call_put(struct sw_held_call *call);

void sw_held_call_wind(struct sw_held_call *call);

/* For a change that was made elsewhere: winds an empty one, which sets and reports the times. */
void sw_held_call_touch(struct sw_held_call *call);

/* Answers a read or an rchecksum with these bytes, of the file that args_cbk.stat describes. */
void sw_held_call_serve(struct sw_held_call *call, struct iovec bytes, struct iobref *iobref);

/* Answers a seek with what was found, or with the file's size if nothing was. */
void sw_held_call_serve_seek(struct sw_held_call *call, uint64_t found, uint64_t size);

/* The errno for a change through a read-only descriptor, or with a bad range; or 0. */
int sw_held_call_check_range(const struct sw_held_call *call);

/* The errno to give a client. Most become EIO: ENOENT, for one, would send DHT to other bricks. */
int sw_client_errno(int rc);

#endif
