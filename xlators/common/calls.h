/* What translators on a brick share in handling operations. */
#ifndef SW_XLATORS_COMMON_CALLS_H
#define SW_XLATORS_COMMON_CALLS_H

#include "lib/common/gfid.h"
#include "xlators/common/gluster.h"

/* Passes an operation down. Uses the caller's `frame` and `this`. */
#define SW_WIND(fop, callback, cookie, ...)                                                        \
    STACK_WIND_COOKIE(frame, callback, cookie, FIRST_CHILD(this), FIRST_CHILD(this)->fops->fop,    \
                      __VA_ARGS__)

/* The types that Gluster gives an operation and its callback, for declaring them. */
#define SW_FOP(fop) __typeof__(*(fop_##fop##_t)NULL)
#define SW_CALLBACK(fop) __typeof__(*(fop_##fop##_cbk_t)NULL)

/* Another client may have made the file first, so a create truncates only once it is known. */
static inline int
sw_create_flags(int flags)
{
    return (flags & ~O_TRUNC) | (flags ? O_CREAT : 0);
}

/* Ends such a create. The cookie is the flags that it came with. */
SW_CALLBACK(create) sw_truncate_created;

/* storage/posix would serve these two from the brick's file, holes and all. They are refused, and
 * callers fall back to read and write. */
SW_FOP(put) sw_fop_put;
SW_FOP(copy_file_range) sw_fop_copy_file_range;

/* A buffer that lasts as long as the iobref; or NULL. */
void *sw_iobref_allocate(struct iobref *iobref, size_t bytes);

/* Writes a statedump's line for a call that has been held since that time of sw_now_ns. */
void sw_dump_held(glusterfs_fop_t fop, struct sw_gfid gfid, uint64_t since_ns, const char *reason);
void sw_dump_held_call(const call_stub_t *stub, uint64_t since_ns, const char *reason);

/* Both answer a getxattr or an fgetxattr. */
void sw_reply_with_bytes(call_frame_t *frame, const char *name, const void *bytes, size_t length);
void sw_reply_with_text(call_frame_t *frame, const char *name, const char *text);

#endif
