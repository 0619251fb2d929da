#include "xlators/buffer/tier/lease/call.h"

#include "xlators/common/calls.h"

static int
on_reply(call_frame_t *frame, struct tier_lease *lease, int result, int error)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    lease->call = NULL;
    lease->result = result >= 0 ? result : error > 0 ? -error : -EIO;
    STACK_DESTROY(frame->root);
    pthread_cond_signal(&lease->changed);
    return 0;
}

static int
on_write(call_frame_t *frame, void *lease, xlator_t *this, int result, int error,
         struct iatt *before, struct iatt *after, dict_t *xdata)
{
    return on_reply(frame, lease, result, error);
}

static int
on_read(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iovec *vector, int count, struct iatt *status, struct iobref *iobref, dict_t *xdata)
{
    struct tier_lease *lease = cookie;

    if (result > 0 && lease->need.bytes)
        result =
            (int)iov_copy(&(struct iovec){lease->need.bytes, lease->need.length}, 1, vector, count);
    return on_reply(frame, lease, result, error);
}

static call_frame_t *
begin_call(struct tier_lease *lease, bool is_grant)
{
    xlator_t *this = lease->file->tier->xlator;
    call_frame_t *frame = create_frame(this, this->ctx->pool);
    if (!frame)
        return NULL;

    frame->root->pid = getpid();
    frame->root->client = lease->client;
    /* Replicas must have one time, which they get with the end of the write, from the client. */
    frame->root->flags = lease->writes && !lease->is_replicated ? MDATA_CTIME | MDATA_MTIME : 0;
    (void)clock_gettime(CLOCK_REALTIME, &frame->root->ctime);
    SW_LOCK_SCOPE(&lease->file->base.lock);
    lease->call = frame->root;
    lease->call_is_grant = is_grant;
    return frame;
}

/* Returns 0 if the fop has become a grant, or else its result. */
static int
await_outcome(struct tier_lease *lease)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    while (lease->call && !lease->request)
        pthread_cond_wait(&lease->changed, &lease->file->base.lock);
    return lease->request ? 0 : lease->result;
}

static int
wind(struct tier_lease *lease, xlator_t *first, struct iovec *data, uint64_t offset,
     struct iobref *buffers)
{
    bool is_grant = !data->iov_base;
    call_frame_t *frame = buffers || !lease->writes ? begin_call(lease, is_grant) : NULL;

    if (!frame)
        return -ENOMEM;
    if (lease->writes)
        STACK_WIND_COOKIE(frame, on_write, lease, first, first->fops->writev, lease->call_fd, data,
                          1, (off_t)offset, 0, buffers, NULL);
    else
        STACK_WIND_COOKIE(frame, on_read, lease, first, first->fops->readv, lease->call_fd,
                          is_grant ? 1 : data->iov_len, (off_t)offset, 0, NULL);
    return await_outcome(lease);
}

static xlator_t *
top_of(const struct tier_lease *lease)
{
    return lease->fd->inode->table->xl;
}

/* A read starts at the tier, since the layout translator would answer it from a replica. */
int
tier_call_for_grant(struct tier_lease *lease, uint64_t offset, uint64_t length)
{
    struct iobref *no_buffers = iobref_new();
    int rc = wind(lease, lease->writes ? top_of(lease) : lease->file->tier->xlator,
                  &(struct iovec){NULL, length}, offset, no_buffers);

    if (no_buffers)
        iobref_unref(no_buffers);
    return rc < 0 ? rc : lease->request ? 0 : -EIO;
}

void
tier_call_await_reply(struct tier_lease *lease)
{
    (void)await_outcome(lease);
}

int
tier_call_write(struct tier_lease *lease, struct tier_piece piece, struct iobref *buffers)
{
    return wind(lease, top_of(lease), &(struct iovec){piece.bytes, piece.length}, piece.offset,
                buffers);
}

/* A write's bytes are copied: one that has timed out is answered before it lets go of them. */
static int
write_copy(struct tier_lease *lease, struct tier_piece piece)
{
    struct iobref *buffers = iobref_new();
    void *copy = buffers ? sw_iobref_allocate(buffers, piece.length) : NULL;
    int rc = -ENOMEM;

    if (copy) {
        memcpy(copy, piece.bytes, piece.length);
        rc = tier_call_write(lease, (struct tier_piece){copy, piece.offset, piece.length}, buffers);
    }
    if (buffers)
        iobref_unref(buffers);
    return rc;
}

int
tier_call_move(struct tier_lease *lease, struct tier_piece piece)
{
    lease->need = piece;
    return lease->writes ? write_copy(lease, piece)
                         : wind(lease, top_of(lease), &(struct iovec){piece.bytes, piece.length},
                                piece.offset, NULL);
}

static int
on_xattrop(call_frame_t *frame, void *lease, xlator_t *this, int result, int error, dict_t *values,
           dict_t *xdata)
{
    return on_reply(frame, lease, result, error);
}

/* From the top, so that Gluster's index translator lists the file for self-heal. */
int
tier_call_add_to_dirty(struct tier_lease *lease, int32_t change)
{
    uint32_t counts[3] = {htobe32((uint32_t)change)}; /* data, metadata, entries */
    xlator_t *top = top_of(lease);
    dict_t *values = dict_new();
    call_frame_t *frame =
        values && dict_set_static_bin(values, GF_AFR_DIRTY, counts, sizeof(counts)) == 0
            ? begin_call(lease, false)
            : NULL;
    int rc = -ENOMEM;

    if (frame) {
        STACK_WIND_COOKIE(frame, on_xattrop, lease, top, top->fops->fxattrop, lease->call_fd,
                          GF_XATTROP_ADD_ARRAY, values, NULL);
        rc = await_outcome(lease);
    }
    if (values)
        dict_unref(values);
    return rc;
}
