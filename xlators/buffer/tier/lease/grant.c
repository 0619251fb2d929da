#include "xlators/buffer/tier/lease/grant.h"

#include "xlators/buffer/tier/cache.h"
#include "xlators/buffer/tier/lease/call.h"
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
        if (lease->call == frame->root && lease->call_is_grant)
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
        request->length = request->lease->need.length;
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
        lease->is_recalled = false;
        __tier_lease_publish(lease);
        lease->page->is_granted = lease->is_for_ring;
        pthread_cond_signal(&lease->changed);
    }
    pthread_mutex_unlock(&file->base.lock);
    if (is_refused)
        tier_request_reply(request, -1, EBUSY);
}

/*
 * The page cache serves a range that it mostly has already, and a file that several read. It also
 * takes a stripe, so that the writer can go on to another brick while this one's device is busy.
 */
static bool
should_be_direct(const struct tier_lease *lease, int fd)
{
    const struct tier_piece *need = &lease->need;

    if (lease->writes || lease->file->opens > 1)
        return lease->writes && lease->stripe_bytes == 0;
    return sw_cached_pages(fd, need->offset, need->offset + need->length) <=
           (int64_t)(need->length / (uint64_t)getpagesize() / 2);
}

/* Returns a descriptor of the brick's file. */
static int
begin(struct tier_lease *lease, bool is_for_ring, uint64_t offset, uint64_t length)
{
    tier_grant_end(lease);
    lease->is_for_ring = is_for_ring;
    lease->need = (struct tier_piece){NULL, offset, length};
    lease->used_bytes = 0;
    int rc = tier_call_for_grant(lease, offset,
                                 sw_max(length, sw_round_down(lease->next_bytes, length)));

    lease->next_bytes = 0;
    lease->granted_ns = sw_now_ns();
    return rc < 0 ? rc : tier_file_open(lease->file);
}

int
tier_grant_to_ring(struct tier_lease *lease, uint64_t offset, uint64_t length)
{
    SW_AUTO_FD fd = begin(lease, true, offset, length);
    int slots = fd < 0 ? fd : tier_ring_fill(&lease->ring, fd, should_be_direct(lease, fd));

    if (slots <= 0)
        tier_grant_end(lease);
    return slots == 0 ? -EIO : slots;
}

static bool
is_enough(const struct tier_lease *lease, uint64_t length)
{
    return lease->request && !lease->is_for_ring && !lease->is_recalled &&
           sw_now_ns() - lease->granted_ns < TIER_GRANT_TERM_NS &&
           (!lease->writes || lease->used_bytes + length <= lease->request->length);
}

static int
open_for_brick(struct tier_lease *lease, uint64_t offset, uint64_t length)
{
    int flags = (lease->writes ? O_WRONLY : O_RDONLY) | O_NOATIME | O_CLOEXEC;
    SW_AUTO_FD fd = begin(lease, false, offset, length);
    if (fd < 0)
        return fd;

    if (should_be_direct(lease, fd))
        lease->fds[SW_LEASE_DIRECT] = open(sw_fd_path(fd, NULL).text, flags | O_DIRECT);
    return lease->fds[SW_LEASE_BUFFERED] = sw_check(open(sw_fd_path(fd, NULL).text, flags));
}

int
tier_grant_to_brick(struct tier_lease *lease, uint64_t offset, uint64_t length)
{
    int rc = is_enough(lease, length) ? 0 : open_for_brick(lease, offset, length);

    if (rc < 0)
        tier_grant_end(lease);
    return rc < 0 ? rc : 0;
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

/* Nothing keeps a holder's ring inside the stripe. */
static void
cut_to_stripe(const struct tier_lease *lease)
{
    SW_AUTO_FD fd = tier_file_open(lease->file);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && (uint64_t)status.st_size > lease->stripe_bytes &&
        truncate(sw_fd_path(fd, NULL).text, (off_t)lease->stripe_bytes) < 0)
        tier_log(lease->file->tier, WARNING, NO_CHANNEL, "cannot cut a stripe to its size: %m");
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

    if (lease->is_for_ring) {
        close_ring(lease);
        lease->used_bytes = lease->page->moved_bytes;
        if (lease->writes && lease->stripe_bytes > 0)
            cut_to_stripe(lease);
    }
    sw_close(&lease->fds[SW_LEASE_BUFFERED]);
    sw_close(&lease->fds[SW_LEASE_DIRECT]);
    uint64_t moved = lease->writes ? sw_min(lease->used_bytes, request->length) : 0;
    uint64_t elapsed_ns = sw_max(sw_now_ns() - lease->granted_ns, TARGET_NS / 4);
    lease->next_bytes = sw_min(moved * TARGET_NS / elapsed_ns, MAX_WRITE_BYTES);
    tier_request_reply(request, (int)moved, 0);
    tier_call_await_reply(lease);
}
