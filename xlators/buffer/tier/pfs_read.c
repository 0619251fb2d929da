/* Serves readv, seek, rchecksum and fsync of a stub or a direct file, without recalling it. */
#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/direct.h"
#include "xlators/buffer/tier/read_cache.h"
#include "xlators/buffer/tier/request.h"

/* A file as its clients see it: the brick's bytes below the boundary, and the copy's above. */
struct view {
    struct tier_request *request;
    struct sw_overlay *backing;
    int local_fd;
    uint64_t local_bytes;
    uint64_t size;
    bool may_cache;
};

/* Checksums cover whole blocks, so the vector points into a larger buffer, which iobref keeps. */
static int
read_range(const struct view *view, uint64_t offset, uint64_t length, struct iobref *iobref,
           struct iovec *vector)
{
    length = sw_min(length, sw_sub_sat(view->size, offset));
    uint64_t start = sw_round_down(offset, SW_BLOCK_BYTES);
    uint64_t end = length ? sw_round_up(offset + length, SW_BLOCK_BYTES) : start;
    uint64_t split = sw_min(sw_max(view->local_bytes, start), end);

    char *bytes = sw_iobref_allocate(iobref, end - start);
    int rc = bytes ? 0 : -ENOMEM;
    if (rc < 0)
        return rc;

    *vector = (struct iovec){.iov_base = bytes + (offset - start), .iov_len = length};
    if (split > start)
        rc = sw_read_padded(view->local_fd, bytes, split - start, start);
    if (rc < 0 || end == split)
        return rc;

    tier_backing_read_ahead(view->backing, split, end - split);
    rc = sw_overlay_read(view->backing, bytes + (split - start), end - split, split);
    if (rc == 0 && view->may_cache)
        tier_read_cache_fill(view->request->file, view->size, bytes,
                             sw_min(end, view->size) - start, start);
    return rc;
}

static int64_t
seek(const struct view *view, uint64_t offset, bool for_data)
{
    int64_t (*next)(int, uint64_t, uint64_t) = for_data ? sw_next_data : sw_next_hole;
    uint64_t split = sw_min(view->local_bytes, view->size);

    if (offset < split) {
        int64_t found = next(view->local_fd, offset, split);
        if (found != (int64_t)split)
            return found;
        offset = split;
    }
    int64_t found = sw_overlay_seek(view->backing, offset, view->size, for_data);

    /* Seeking the hole's end verifies, by the checksums, that the hole is not damage. */
    int64_t end = found < 0 || for_data
                      ? found
                      : sw_overlay_seek(view->backing, (uint64_t)found, view->size, true);
    return end < 0 ? end : found;
}

static int
serve_seek(const struct view *view)
{
    struct tier_request *request = view->request;
    bool for_data = request->call.stub->args.what == GF_SEEK_DATA;
    bool inside = request->offset < view->size;
    int64_t found = inside ? seek(view, request->offset, for_data) : 0;

    if (found < 0)
        return (int)found;
    sw_held_call_serve_seek(&request->call, (uint64_t)found, view->size);
    return 0;
}

static int
serve_sync(const struct view *view)
{
    int rc = tier_direct_sync(view->request->file, view->backing);

    if (rc == 0)
        sw_held_call_wind(&view->request->call);
    return rc;
}

/* Returns 0 if it has replied. */
static int
serve(const struct view *view)
{
    glusterfs_fop_t fop = view->request->call.stub->fop;

    if (fop == GF_FOP_SEEK)
        return serve_seek(view);
    if (fop == GF_FOP_FSYNC)
        return serve_sync(view);

    struct iobref *iobref = iobref_new();
    if (!iobref)
        return -ENOMEM;
    struct iovec bytes;
    int rc = read_range(view, view->request->offset, view->request->call.stub->args.size, iobref,
                        &bytes);
    if (rc == 0)
        sw_held_call_serve(&view->request->call, bytes, iobref);
    iobref_unref(iobref);
    return rc;
}

static int
try_to_serve(struct view *view)
{
    struct tier_file *file = view->request->file;
    int rc = tier_backing_acquire(file, &view->backing);

    if (rc == 0 && view->request->offset < view->local_bytes) {
        view->local_fd = tier_file_open(file);
        rc = view->local_fd < 0 ? view->local_fd : 0;
    }
    rc = rc < 0 ? rc : serve(view);
    sw_close(&view->local_fd);
    tier_backing_release(view->backing);
    /* If the PFS was remounted or the copy repaired, the next attempt finds it. */
    if (rc < 0)
        tier_backing_drop(file);
    return rc;
}

static int
on_stat(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iatt *status, dict_t *xdata)
{
    struct tier_request *request = cookie;
    if (result < 0) {
        tier_request_reply(request, -1, error);
        return 0;
    }

    /* Self-heal and rebalance read a file once, and their pids are negative. */
    struct sw_record record = tier_file_record(request->file);
    struct view view = {.request = request,
                        .local_fd = -1,
                        .local_bytes = record.local_bytes,
                        .size = request->reads_whole_copy ? tier_striping_layout(request->file).size
                                                          : status->ia_size,
                        .may_cache = record.state == SW_STUB && frame->root->pid >= 0 &&
                                     !request->reads_whole_copy};

    request->call.stub->args_cbk.stat = *status;
    int rc = try_to_serve(&view);
    /* The volume itself may have changed the file's times since it was opened. */
    if (rc == -EBADMSG && sw_is_foreign_copy(record.copy_id))
        rc = try_to_serve(&view);
    if (rc < 0)
        tier_request_fail(request, rc);
    return 0;
}

void
tier_pfs_read_serve(struct tier_request *request)
{
    call_frame_t *frame = request->call.stub->frame;
    xlator_t *child = FIRST_CHILD(frame->this);

    /* The size and attributes are the brick's. The answer comes on this thread. */
    STACK_WIND_COOKIE(frame, on_stat, request, child, child->fops->fstat,
                      request->call.stub->args.fd, NULL);
}
