/*
 * Changes a file whose bytes are, or are about to be, on the PFS.
 *
 * The brick's file keeps the true size. The copy is as long as that or as local_bytes, whichever
 * is more, so that nothing past the end of the file can come back when the file grows.
 */
#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/cache.h"
#include "xlators/buffer/tier/commit.h"
#include "xlators/buffer/tier/direct.h"
#include "xlators/buffer/tier/space.h"

#define SPILL_RETRY_NS SW_SECOND_NS
#define BOUNDARY_RETRY_NS (50 * SW_MILLISECOND_NS)
#define MAX_RECALLED_STRIPE_BYTES (64 * SW_MIB)
#define MAX_PROTECT_NS (5 * SW_SECOND_NS)

/* The request's range is [offset, end). The part below `split` is on the SSD. */
struct change {
    struct tier_request *request;
    struct sw_overlay *backing;
    int fd;
    uint64_t local_bytes;
    uint64_t size;
    uint64_t offset;
    uint64_t split;
    uint64_t end;
};

static int
fit_copy(const struct change *change)
{
    int rc = tier_direct_limit_inherited(change->request->file, change->backing, change->size);

    return rc < 0
               ? rc
               : sw_copy_resize(&change->backing->copy, sw_max(change->size, change->local_bytes));
}

static int
set_size(struct change *change, uint64_t size)
{
    bool shrinks = size < change->size;
    int rc =
        shrinks ? 0 : sw_copy_resize(&change->backing->copy, sw_max(size, change->local_bytes));

    rc = rc < 0 ? rc : sw_check(ftruncate(change->fd, (off_t)size));
    if (rc < 0)
        return rc;
    change->size = size;
    /* If the copy were cut first, a power failure could leave the old size over zeros. */
    rc = shrinks ? sw_check(fsync(change->fd)) : 0;
    return rc < 0 ? rc : fit_copy(change);
}

static int
write_vector(const struct change *change)
{
    const default_args_t *a = &change->request->call.stub->args;
    uint64_t offset = change->offset;
    int rc = 0;

    for (int i = 0; rc == 0 && i < a->count; i++) {
        const char *bytes = a->vector[i].iov_base;
        size_t length = a->vector[i].iov_len;
        size_t local = sw_min(length, sw_sub_sat(change->split, offset));

        rc = sw_write_all(change->fd, bytes, local, offset);
        rc = rc < 0
                 ? rc
                 : sw_overlay_write(change->backing, bytes + local, length - local, offset + local);
        offset += length;
    }
    if (rc == 0)
        change->request->file->tier->counters.direct_bytes += change->end - change->split;
    return rc;
}

static int
allocate(int fd, uint64_t from, uint64_t to)
{
    SW_ACT_AS_OWNER(fd);
    int rc = from < to
                 ? sw_check(fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)from, (off_t)(to - from)))
                 : 0;

    return rc == -EOPNOTSUPP ? 0 : rc;
}

static int
zero(const struct change *change)
{
    int rc = sw_punch(change->fd, change->offset, change->split - change->offset);

    return rc < 0 ? rc
                  : sw_overlay_write(change->backing, NULL, change->end - change->split,
                                     change->split);
}

/* No checksum past the file's end needs protecting, so a span that reaches the end is unbounded. */
static int
mark_unsynced(const struct change *change)
{
    struct tier_file *file = change->request->file;

    switch (change->request->call.stub->fop) {
    case GF_FOP_FALLOCATE:
        return 0;
    case GF_FOP_WRITE:
    case GF_FOP_ZEROFILL:
    case GF_FOP_DISCARD:
        return change->split == change->end
                   ? 0
                   : tier_direct_mark_unsynced(file, change->split,
                                               change->end >= change->size ? SW_SPAN_END
                                                                           : change->end);
    default:
        return change->offset < change->size
                   ? tier_direct_mark_unsynced(file, change->offset, SW_SPAN_END)
                   : 0;
    }
}

static int
apply(struct change *change)
{
    const call_stub_t *stub = change->request->call.stub;
    bool grows = change->end > change->size && change->end > change->offset;
    int rc;

    switch (stub->fop) {
    case GF_FOP_WRITE:
        rc = write_vector(change);
        break;
    case GF_FOP_FALLOCATE:
        rc = allocate(change->fd, change->offset, change->split);
        rc = rc < 0 ? rc : allocate(change->backing->copy.data_fd, change->split, change->end);
        grows = grows && !stub->args.flags;
        break;
    case GF_FOP_ZEROFILL:
        rc = zero(change);
        break;
    case GF_FOP_DISCARD:
        return zero(change);
    default:
        return set_size(change, change->offset);
    }
    if (rc == 0 && grows)
        rc = set_size(change, change->end);
    if (rc == 0 && stub->fop == GF_FOP_WRITE &&
        ((stub->args.flags | stub->args.fd->flags) & (O_SYNC | O_DSYNC))) {
        rc = tier_direct_sync(change->request->file, change->backing);
        rc = rc < 0 ? rc : sw_check(fsync(change->fd));
    }
    return rc;
}

static int
prepare(struct change *change)
{
    const call_stub_t *stub = change->request->call.stub;
    struct stat status;

    change->fd = tier_file_open(change->request->file);
    int rc = change->fd < 0 ? change->fd : sw_check(fstat(change->fd, &status));
    if (rc < 0)
        return rc;

    bool appends = stub->fop == GF_FOP_WRITE && (stub->args.fd->flags & O_APPEND);
    change->size = (uint64_t)status.st_size;
    change->local_bytes = tier_file_record(change->request->file).local_bytes;
    change->offset = appends ? change->size : change->request->offset;
    change->end =
        change->offset + (stub->fop == GF_FOP_DISCARD ? stub->args.size : change->request->length);
    change->split = sw_min(sw_max(change->local_bytes, change->offset), change->end);

    rc = tier_backing_acquire(change->request->file, &change->backing);
    return rc < 0 ? rc : fit_copy(change);
}

/* In memory only, which saves a write of the record. The next transition stores the count. */
static void
note_blocks(const struct change *change)
{
    struct tier_file *file = change->request->file;
    struct stat status;
    struct stat base = {0};

    if (fstat(change->backing->copy.data_fd, &status) == 0) {
        if (sw_has_overlay(&file->record))
            (void)fstat(change->backing->base.data_fd, &base);
        pthread_mutex_lock(&file->base.lock);
        file->record.blocks = (uint64_t)(status.st_blocks + base.st_blocks);
        pthread_mutex_unlock(&file->base.lock);
    }
}

/* After an attempt to spill or to lower the boundary: retries, holds or fails the request. */
static void
continue_after(struct tier_request *request, int rc)
{
    bool pfs_is_full = rc == -ENOSPC || rc == -EDQUOT;
    bool waited = sw_now_ns() - request->held_since_ns >= request->file->tier->hold_ns;

    request->spill = false;
    if (rc == 0) {
        tier_request_retry(request);
    } else if (pfs_is_full && request->held_since_ns &&
               (waited || !tier_space_is_coming(request->file->tier))) {
        tier_request_fail(request, rc);
    } else {
        request->spill_after_ns = sw_now_ns() + (rc == -EBUSY ? BOUNDARY_RETRY_NS : SPILL_RETRY_NS);
        tier_request_hold(request);
    }
}

static void
change_direct_file(struct tier_request *request)
{
    struct change change = {.request = request, .fd = -1};
    int rc = prepare(&change);
    uint64_t local_length = request->length ? change.split - change.offset : 0;

    if (rc < 0) {
        tier_request_fail(request, rc);
    } else if (!tier_space_admit(request, change.offset, local_length)) {
        continue_after(request, tier_direct_lower_boundary(request->file, change.backing));
    } else {
        request->size_before = change.size;
        rc = mark_unsynced(&change);
        rc = rc < 0 ? rc : apply(&change);
        if (rc < 0 && rc != -EBADMSG && request->call.stub->fop != GF_FOP_FALLOCATE)
            tier_direct_distrust_sums(request->file, change.backing);
        if (rc < 0)
            (void)fit_copy(&change);
        note_blocks(&change);
        if (rc < 0)
            tier_request_fail(request, rc);
        else
            sw_held_call_touch(&request->call);
    }
    sw_close(&change.fd);
    tier_backing_release(change.backing);
}

/*
 * A small stub is cheaper to recall than to write through. A large one would stall the job. A stale
 * replica's stripe may have lost its copy to newer bytes, which self-heal must be able to write.
 */
static void
change_complete_copy(struct tier_request *request)
{
    struct tier_file *file = request->file;
    bool is_stripe = file->striping.is_stripe;
    uint64_t most = is_stripe || tier_striping_has_stripes(file) ? MAX_RECALLED_STRIPE_BYTES
                                                                 : TIER_RECALL_STEP_BYTES;
    int64_t size = tier_file_size(file);
    int rc = size < 0 ? (int)size : -ENOSPC;

    if (size >= 0 && (uint64_t)size <= most && tier_file_record(file).state == SW_STUB) {
        request->call.waits_for = TIER_WAITS_FOR_RECALL;
        rc = tier_cache_recall(file, &(struct tier_recall){.step_bytes = (uint64_t)size});
        request->call.waits_for = TIER_WAITS_FOR_PFS;
        if (rc == 0 ? tier_file_record(file).state == SW_STUB : rc == -EBADMSG && is_stripe)
            rc = -ENOSPC;
    }
    if (rc == -ENOSPC)
        rc = tier_direct_overlay(request->file);
    if (rc < 0)
        tier_request_fail(request, rc);
    else
        tier_request_retry(request);
}

/* Spills because spillwayd asked. If that fails, the write goes on: the SSD may have space. */
static void
divert(struct tier_request *request)
{
    request->file->diverted = false;
    (void)tier_direct_spill(request->file, request->length);
    tier_request_retry(request);
}

void
tier_pfs_write_serve(struct tier_request *request)
{
    struct sw_record record = tier_file_record(request->file);

    if (record.state == SW_DIRTY && request->spill)
        continue_after(request, tier_direct_spill(request->file, request->length));
    else if (record.state == SW_DIRTY)
        divert(request);
    else if (record.spill_id == 0)
        change_complete_copy(request);
    else
        change_direct_file(request);
}

void
tier_pfs_write_protect(struct tier_request *request)
{
    struct tier_file *file = request->file;
    uint64_t give_up_ns = file->tier->give_up_ns;
    uint64_t waited_ns = sw_sub_sat(sw_now_ns() + give_up_ns, request->deadline_ns);
    int rc = waited_ns < sw_min(MAX_PROTECT_NS, give_up_ns / 2) &&
                     tier_revision_is_needed(file, request->first_byte)
                 ? tier_commit_expose_step(file)
                 : -ECANCELED;

    if (rc < 0 && rc != -EBUSY)
        tier_revision_protect(file, request->first_byte, request->empties);
    continue_after(request, rc == -EBUSY ? rc : 0);
}
