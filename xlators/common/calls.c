#include "xlators/common/calls.h"

#include "lib/common/io.h"

int
sw_fop_put(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, mode_t umask,
           uint32_t flags, struct iovec *vector, int count, off_t offset, struct iobref *iobref,
           dict_t *xattr, dict_t *xdata)
{
    return default_put_failure_cbk(frame, EOPNOTSUPP);
}

int
sw_fop_copy_file_range(call_frame_t *frame, xlator_t *this, fd_t *in, off64_t in_offset, fd_t *out,
                       off64_t out_offset, size_t length, uint32_t flags, dict_t *xdata)
{
    STACK_UNWIND_STRICT(copy_file_range, frame, -1, EOPNOTSUPP, NULL, NULL, NULL, NULL);
    return 0;
}

/* The answer to a create, kept while the file that it found is truncated. */
struct creation {
    fd_t *fd;
    struct iatt parent_before;
    struct iatt parent_after;
    dict_t *xdata;
};

static int
on_emptied(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
           struct iatt *before, struct iatt *after, dict_t *xdata)
{
    struct creation *creation = cookie;

    default_create_cbk(frame, NULL, this, result, error, creation->fd, creation->fd->inode, after,
                       &creation->parent_before, &creation->parent_after, creation->xdata);
    if (creation->xdata)
        dict_unref(creation->xdata);
    free(creation);
    return 0;
}

int
sw_truncate_created(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
                    fd_t *fd, inode_t *inode, struct iatt *status, struct iatt *parent_before,
                    struct iatt *parent_after, dict_t *xdata)
{
    int flags = (int)(intptr_t)cookie;

    if (result < 0 || !(flags & O_TRUNC) || status->ia_size == 0)
        return default_create_cbk(frame, cookie, this, result, error, fd, inode, status,
                                  parent_before, parent_after, xdata);

    struct creation *creation = malloc(sizeof(*creation));
    if (!creation)
        return default_create_failure_cbk(frame, ENOMEM);
    *creation =
        (struct creation){fd, *parent_before, *parent_after, xdata ? dict_ref(xdata) : NULL};
    /* Translators know a file by its inode's gfid, which the server fills in after the reply. */
    if (gf_uuid_is_null(fd->inode->gfid))
        gf_uuid_copy(fd->inode->gfid, status->ia_gfid);
    STACK_WIND_COOKIE(frame, on_emptied, creation, this, this->fops->ftruncate, fd, 0, NULL);
    return 0;
}

void *
sw_iobref_allocate(struct iobref *iobref, size_t bytes)
{
    struct iobuf *iobuf = iobuf_get2(THIS->ctx->iobuf_pool, sw_max(bytes, SW_PAGE_BYTES));
    if (!iobuf)
        return NULL;

    void *buffer = iobref_add(iobref, iobuf) == 0 ? iobuf->ptr : NULL;
    iobuf_unref(iobuf);
    return buffer;
}

static void
reply_with(call_frame_t *frame, dict_t *dict, bool is_filled)
{
    default_getxattr_cbk(frame, NULL, frame->this, is_filled ? 0 : -1, is_filled ? 0 : ENOMEM, dict,
                         NULL);
    if (dict)
        dict_unref(dict);
}

void
sw_reply_with_bytes(call_frame_t *frame, const char *name, const void *bytes, size_t length)
{
    dict_t *dict = dict_new();
    void *copy = dict ? gf_memdup(bytes, length) : NULL;

    reply_with(frame, dict, copy && dict_set_dynptr(dict, (char *)name, copy, length) == 0);
}

void
sw_reply_with_text(call_frame_t *frame, const char *name, const char *text)
{
    dict_t *dict = text ? dict_new() : NULL;

    reply_with(frame, dict, dict && dict_set_dynstr_with_alloc(dict, (char *)name, text) == 0);
}

void
sw_dump_held(glusterfs_fop_t fop, struct sw_gfid gfid, uint64_t since_ns, const char *reason)
{
    gf_proc_dump_write("held_call", "fop=%s gfid=%s held_ms=%" PRIu64 " reason=%s",
                       gf_fop_list[fop], sw_gfid_text(gfid).text,
                       sw_sub_sat(sw_now_ns(), since_ns) / SW_MILLISECOND_NS, reason);
}

void
sw_dump_held_call(const call_stub_t *stub, uint64_t since_ns, const char *reason)
{
    const inode_t *inode = stub->args.fd ? stub->args.fd->inode : stub->args.loc.inode;

    sw_dump_held(stub->fop, sw_gfid_from(inode ? inode->gfid : stub->args.loc.gfid), since_ns,
                 reason);
}
