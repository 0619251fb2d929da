#include "xlators/buffer/tier/lease/grant.h"

#include "xlators/buffer/tier/cache.h"
#include "xlators/buffer/tier/space.h"

/* A grant is for what its holder writes in this time, so that other jobs soon get their turn. */
#define TARGET_NS (12 * SW_MILLISECOND_NS)
#define MAX_WRITE_BYTES (32 * SW_MIB)

/* More than is needed is granted only if this many times as much is free. */
#define SPARE_FACTOR 8

#define CANCEL_AFTER_NS (500 * SW_MILLISECOND_NS)
#define MAX_PAUSE_MICROSECONDS 2000

struct tier_lease *
__tier_grant_find(struct tier_file *file, const call_frame_t *frame)
{
    struct tier_lease *lease;

    list_for_each_entry (lease, &file->leases, link) {
        if (lease->call == frame->root)
            return lease;
    }
    return NULL;
}

/* The pages at both ends of each call may be partly used. */
static bool
reserve_space(struct tier_request *request)
{
    struct tier *tier = request->file->tier;
    uint64_t bytes = request->length + 2 * SW_PAGE_BYTES;

    if (!tier_space_reserve_spare(tier, bytes, SPARE_FACTOR * bytes)) {
        request->length = request->lease->need.bytes;
        bytes = request->length + 2 * SW_PAGE_BYTES;
        if (!tier_space_reserve(tier, bytes))
            return false;
    }
    request->reserved_bytes = bytes;
    return true;
}

/* Without space the holder makes an ordinary write, which is held or spills as any other. */
void
tier_grant_admit(struct tier_request *request)
{
    if (!request->changes)
        tier_grant_hand_over(request);
    else if (reserve_space(request))
        sw_held_call_touch(&request->call);
    else
        tier_request_reply(request, -1, EAGAIN);
}

/* Nothing keeps a holder from overwriting bytes that the PFS has, or that it is about to get. */
static bool
__has_bytes_to_preserve(const struct tier_file *file)
{
    return file->revision.info.complete_ns != 0 || file->revision.info.copied_bytes != 0;
}

/* A write must clear the set-ID bits. With the sticky bit, it must reach a second brick too. */
static bool
has_special_mode(const struct iatt *status)
{
    return status->ia_prot.suid || status->ia_prot.sgid || status->ia_prot.sticky;
}

void
tier_grant_hand_over(struct tier_request *request)
{
    struct tier_lease *lease = request->lease;
    struct tier_file *file = request->file;
    default_args_cbk_t *results = &request->call.stub->args_cbk;

    results->xdata = NULL;
    request->call.waits_for = TIER_WAITS_FOR_HOLDER;
    pthread_mutex_lock(&file->base.lock);
    bool is_refused = lease->has_ended ||
                      (request->changes &&
                       (__has_bytes_to_preserve(file) || has_special_mode(&results->poststat)));
    if (!is_refused) {
        if (request->changes) { /* a close or an fsync may have come since it was routed */
            __tier_revision_note_change(file, request->first_byte);
            file->written_since_close = true;
        }
        lease->request = request;
        lease->page->moved_bytes = 0;
        lease->page->is_shared = __tier_leases_is_shared(file);
        lease->page->is_granted = true;
        pthread_cond_signal(&lease->changed);
    }
    pthread_mutex_unlock(&file->base.lock);
    if (is_refused)
        tier_request_reply(request, -1, EBUSY);
}

static int
on_reply(call_frame_t *frame, struct tier_lease *lease, int result, int error)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    lease->call = NULL;
    lease->error = result < 0 ? -error : 0;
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
on_read(call_frame_t *frame, void *lease, xlator_t *this, int result, int error,
        struct iovec *vector, int count, struct iatt *status, struct iobref *iobref, dict_t *xdata)
{
    return on_reply(frame, lease, result, error);
}

/* A read starts here, since the layout translator would answer it from a replica. */
static void
wind(struct tier_lease *lease, call_frame_t *frame, struct iovec *no_data)
{
    xlator_t *this = lease->file->tier->xlator;
    xlator_t *top = lease->fd->inode->table->xl;
    off_t offset = (off_t)lease->need.offset;

    frame->root->pid = getpid();
    frame->root->client = lease->client;
    if (!lease->writes) {
        STACK_WIND_COOKIE(frame, on_read, lease, this, this->fops->readv, lease->fd, 1, offset, 0,
                          NULL);
        return;
    }
    struct iobref *no_buffers = iobref_new();
    frame->root->flags = MDATA_CTIME | MDATA_MTIME;
    (void)clock_gettime(CLOCK_REALTIME, &frame->root->ctime);
    STACK_WIND_COOKIE(frame, on_write, lease, top, top->fops->writev, lease->fd, no_data, 1, offset,
                      0, no_buffers, NULL);
    if (no_buffers)
        iobref_unref(no_buffers);
}

static int
await_request(struct tier_lease *lease)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    while (lease->call && !lease->request)
        pthread_cond_wait(&lease->changed, &lease->file->base.lock);
    return lease->request ? 0 : lease->error < 0 ? lease->error : -EIO;
}

/* The page cache serves a range that it mostly has already, and a file that several read. */
static bool
should_be_direct(const struct tier_lease *lease, int fd)
{
    const struct sw_lease_need *need = &lease->need;

    if (lease->writes || lease->file->opens > 1)
        return lease->writes;
    return sw_cached_pages(fd, need->offset, need->offset + need->bytes) <=
           (int64_t)(need->bytes / SW_PAGE_BYTES / 2);
}

struct sw_lease_grant
tier_grant_begin(struct tier_lease *lease, struct sw_lease_need need)
{
    xlator_t *this = lease->file->tier->xlator;

    if (need.bytes == 0 || need.bytes > SW_LEASE_MAX_NEED_BYTES || need.offset > SW_MAX_FILE_BYTES)
        return (struct sw_lease_grant){-EINVAL};
    call_frame_t *frame = create_frame(this, this->ctx->pool);
    if (!frame)
        return (struct sw_lease_grant){-ENOMEM};

    struct iovec no_data = {NULL, sw_max(need.bytes, sw_round_down(lease->next_bytes, need.bytes))};
    pthread_mutex_lock(&lease->file->base.lock);
    lease->call = frame->root;
    lease->need = need;
    pthread_mutex_unlock(&lease->file->base.lock);
    wind(lease, frame, &no_data);
    lease->next_bytes = 0;
    int rc = await_request(lease);
    if (rc < 0)
        return (struct sw_lease_grant){rc};

    lease->granted_ns = sw_now_ns();
    SW_AUTO_FD fd = tier_file_open(lease->file);
    int slots = fd < 0 ? fd : tier_ring_fill(&lease->ring, fd, should_be_direct(lease, fd));
    if (slots <= 0) {
        tier_grant_end(lease);
        return (struct sw_lease_grant){slots < 0 ? slots : -EIO};
    }
    return (struct sw_lease_grant){0, slots == SW_LEASE_SLOTS,
                                   lease->writes ? lease->request->length : UINT64_MAX};
}

/* Returns once the holder can neither read nor write, whatever state it is in. */
static void
close_ring(struct tier_lease *lease)
{
    uint64_t cancel_ns = sw_now_ns() + CANCEL_AFTER_NS;

    tier_ring_empty(&lease->ring);
    for (useconds_t pause = 20;; pause = (useconds_t)sw_min(2UL * pause, MAX_PAUSE_MICROSECONDS)) {
        SW_AUTO_FD fd = tier_file_open(lease->file);

        if (fd == -ENOENT || (fd >= 0 && tier_ring_is_idle(&lease->ring, fd)))
            return;
        if (fd >= 0 && sw_now_ns() >= cancel_ns && tier_ring_cancel(&lease->ring)) {
            tier_cache_await_direct_io(lease->file, fd);
            return;
        }
        usleep(pause);
        tier_ring_empty(&lease->ring);
    }
}

void
tier_grant_end(struct tier_lease *lease)
{
    struct tier_file *file = lease->file;

    pthread_mutex_lock(&file->base.lock);
    struct tier_request *request = lease->request;
    lease->request = NULL;
    lease->page->is_granted = false;
    pthread_mutex_unlock(&file->base.lock);
    if (!request)
        return;

    close_ring(lease);
    uint64_t moved = lease->writes ? sw_min(lease->page->moved_bytes, request->length) : 0;
    uint64_t elapsed_ns = sw_max(sw_now_ns() - lease->granted_ns, TARGET_NS / 4);
    lease->next_bytes = sw_min(moved * TARGET_NS / elapsed_ns, MAX_WRITE_BYTES);
    tier_request_reply(request, (int)moved, 0);

    SW_LOCK_SCOPE(&file->base.lock);
    while (lease->call)
        pthread_cond_wait(&lease->changed, &file->base.lock);
}
