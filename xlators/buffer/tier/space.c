#include "xlators/buffer/tier/space.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#define PFS_MEASURE_NS SW_SECOND_NS

struct tier_space {
    struct tier *tier;
    pthread_mutex_t lock;
    bool stopped;

    uint64_t capacity_bytes;
    uint64_t available_bytes; /* as last measured, less all that was reserved since */
    uint64_t reserved_bytes;  /* by requests in flight */
    struct list_head held;
    uint64_t total_holds;
    uint64_t stalled_ns;
    uint64_t stalled_tick_ns;  /* the last tick, if it left requests held; or 0 */
    uint64_t starved_since_ns; /* when a request was first held, with no reservation since; or 0 */

    bool none_coming;
    uint64_t dirty_bytes;

    struct sw_work measure_pfs;
    bool measuring;
    uint64_t measured_ns;
    uint64_t pfs_total_bytes;
    uint64_t pfs_free_bytes;
};

static void
__measure(struct tier_space *space)
{
    struct statvfs fs;

    if (statvfs(space->tier->self.brick, &fs) < 0)
        return;
    /* The floor is for what is never held: inodes, directories, xattrs and the journal. */
    uint64_t total = (uint64_t)fs.f_blocks * fs.f_frsize;
    uint64_t floor = sw_min(sw_max(total / 50, 16 * SW_MIB), sw_min(total / 8, 4 * SW_GIB));
    space->capacity_bytes = total - floor;
    space->available_bytes =
        sw_sub_sat((uint64_t)fs.f_bavail * fs.f_frsize, floor + space->reserved_bytes);
}

static bool
__take(struct tier_space *space, uint64_t bytes)
{
    if (space->available_bytes < bytes)
        return false;
    space->available_bytes -= bytes;
    space->reserved_bytes += bytes;
    space->starved_since_ns = 0;
    return true;
}

bool
tier_space_reserve(struct tier *tier, uint64_t bytes)
{
    struct tier_space *space = tier->space;

    SW_LOCK_SCOPE(&space->lock);
    if (space->available_bytes < bytes)
        __measure(space);
    return __take(space, bytes);
}

bool
tier_space_reserve_spare(struct tier *tier, uint64_t bytes, uint64_t floor_bytes)
{
    struct tier_space *space = tier->space;

    SW_LOCK_SCOPE(&space->lock);
    return list_empty(&space->held) && sw_sub_sat(space->available_bytes, floor_bytes) >= bytes &&
           __take(space, bytes);
}

void
tier_space_unreserve(struct tier *tier, uint64_t *bytes)
{
    if (*bytes == 0)
        return;
    pthread_mutex_lock(&tier->space->lock);
    tier->space->reserved_bytes -= *bytes;
    pthread_mutex_unlock(&tier->space->lock);
    *bytes = 0;
}

/* Overwrites, and writes into preallocated blocks, need no space. */
static bool
is_allocated(struct tier_file *file, uint64_t offset, uint64_t length)
{
    enum {
        EXTENTS = 32
    };
    struct fiemap *map = sw_allocate(file->tier->xlator, sw_mt_buffer,
                                     sizeof(*map) + EXTENTS * sizeof(struct fiemap_extent));
    SW_AUTO_FD fd = map ? tier_file_open(file) : -1;
    uint64_t covered = offset;

    if (fd >= 0) {
        *map = (struct fiemap){.fm_start = offset, .fm_length = length, .fm_extent_count = EXTENTS};
        if (ioctl(fd, FS_IOC_FIEMAP, map) < 0)
            map->fm_mapped_extents = 0;
        for (uint32_t i = 0; i < map->fm_mapped_extents; i++) {
            const struct fiemap_extent *extent = &map->fm_extents[i];
            if (extent->fe_logical <= covered && !(extent->fe_flags & FIEMAP_EXTENT_SHARED))
                covered = extent->fe_logical + extent->fe_length;
        }
    }
    GF_FREE(map);
    return covered >= offset + length;
}

/* The length of the pages that the range touches. */
static uint64_t
rounded_length(uint64_t offset, uint64_t length)
{
    return sw_round_up(offset + length, SW_PAGE_BYTES) - sw_round_down(offset, SW_PAGE_BYTES);
}

bool
tier_space_admit(struct tier_request *request, uint64_t offset, uint64_t length)
{
    if (length == 0 || request->reserved_bytes > 0)
        return true;
    if (tier_space_reserve(request->file->tier, rounded_length(offset, length))) {
        request->reserved_bytes = rounded_length(offset, length);
        return true;
    }
    /* An append lands at the file's end, not at its offset, so its blocks cannot be looked up. */
    return !(request->call.stub->args.fd->flags & O_APPEND) &&
           is_allocated(request->file, offset, length);
}

void
tier_space_hold(struct tier_request *request)
{
    struct tier_space *space = request->file->tier->space;
    uint64_t now = sw_now_ns();

    request->spill = false;
    pthread_mutex_lock(&space->lock);
    bool stopped = space->stopped;
    if (!stopped) {
        if (request->held_since_ns == 0) {
            request->held_since_ns = now;
            space->total_holds++;
            if (list_empty(&space->held))
                tier_space_wake(space->tier);
        }
        if (space->starved_since_ns == 0)
            space->starved_since_ns = now;
        list_add_tail(&request->waiter.work.link, &space->held);
    }
    pthread_mutex_unlock(&space->lock);
    if (stopped)
        tier_request_abandon(request, ENOTCONN);
}

static bool
__should_spill(const struct tier_space *space, const struct tier_request *request, uint64_t now)
{
    uint64_t since = request->held_since_ns;

    /* If no write has got space for hold-time already, a new one need not wait that long again. */
    if (space->starved_since_ns != 0)
        since = sw_min(since, space->starved_since_ns);
    return now >= request->spill_after_ns && (space->none_coming || request->file->diverted ||
                                              request->length > space->capacity_bytes / 2 ||
                                              sw_sub_sat(now, since) >= space->tier->hold_ns);
}

/* Moves the requests that have got space, are to spill, or are overdue, to `ready`. */
static void
__take_ready(struct tier_space *space, uint64_t now, struct list_head *ready)
{
    struct tier_request *request;
    struct tier_request *next;

    list_for_each_entry_safe (request, next, &space->held, waiter.work.link) {
        uint64_t bytes = rounded_length(request->offset, request->length);

        if (now < request->deadline_ns) {
            request->spill = __should_spill(space, request, now);
            /* After ENOSPC the measured space is not to be trusted, so spilling comes first. */
            if (!(request->spill && request->got_enospc) && __take(space, bytes)) {
                request->reserved_bytes = bytes;
                request->spill = false;
            } else if (!request->spill) {
                continue;
            }
        }
        list_move_tail(&request->waiter.work.link, ready);
    }
}

static void
measure_pfs(struct sw_work *work)
{
    struct tier_space *space = caa_container_of(work, struct tier_space, measure_pfs);
    struct statvfs fs = {0};
    SW_AUTO_FD pfs_fd = sw_pfs_open(&space->tier->pfs);
    bool known = pfs_fd >= 0 && fstatvfs(pfs_fd, &fs) == 0;

    SW_LOCK_SCOPE(&space->lock);
    space->pfs_total_bytes = known ? (uint64_t)fs.f_blocks * fs.f_frsize : 0;
    space->pfs_free_bytes = known ? (uint64_t)fs.f_bavail * fs.f_frsize : 0;
    space->measuring = false;
}

bool
tier_space_tick(struct tier *tier, uint64_t now_ns)
{
    struct tier_space *space = tier->space;
    struct tier_request *request;
    struct tier_request *next;
    struct list_head ready;

    INIT_LIST_HEAD(&ready);
    pthread_mutex_lock(&space->lock);
    __measure(space);
    __take_ready(space, now_ns, &ready);
    pthread_mutex_unlock(&space->lock);
    list_for_each_entry_safe (request, next, &ready, waiter.work.link) {
        list_del_init(&request->waiter.work.link);
        tier_request_resume(request);
    }

    SW_LOCK_SCOPE(&space->lock);
    if (!space->measuring && now_ns - space->measured_ns >= PFS_MEASURE_NS) {
        space->measuring = true;
        space->measured_ns = now_ns;
        sw_pool_submit(tier->pfs_pool, &space->measure_pfs, measure_pfs);
    }
    space->stalled_ns += space->stalled_tick_ns ? now_ns - space->stalled_tick_ns : 0;
    space->stalled_tick_ns = list_empty(&space->held) ? 0 : now_ns;
    return !list_empty(&space->held);
}

struct tier_space *
tier_space_create(struct tier *tier)
{
    struct tier_space *space = sw_allocate(tier->xlator, sw_mt_state, sizeof(*space));

    if (space) {
        space->tier = tier;
        pthread_mutex_init(&space->lock, NULL);
        INIT_LIST_HEAD(&space->held);
        __measure(space);
    }
    return space;
}

/* Fails the held requests of one client, or of all. */
static void
abandon_held(struct tier_space *space, const client_t *client)
{
    struct tier_request *request;
    struct tier_request *next;
    struct list_head abandoned;

    INIT_LIST_HEAD(&abandoned);
    pthread_mutex_lock(&space->lock);
    list_for_each_entry_safe (request, next, &space->held, waiter.work.link) {
        if (!client || request->call.stub->frame->root->client == client)
            list_move_tail(&request->waiter.work.link, &abandoned);
    }
    pthread_mutex_unlock(&space->lock);
    list_for_each_entry_safe (request, next, &abandoned, waiter.work.link)
        tier_request_abandon(request, ENOTCONN);
}

void
tier_space_stop(struct tier *tier)
{
    pthread_mutex_lock(&tier->space->lock);
    tier->space->stopped = true;
    pthread_mutex_unlock(&tier->space->lock);
    abandon_held(tier->space, NULL);
}

int
tier_space_disconnect(xlator_t *this, client_t *client)
{
    struct tier *tier = this->private;

    if (tier)
        abandon_held(tier->space, client);
    return 0;
}

void
tier_space_wake(struct tier *tier)
{
    sw_timer_arm(tier->timer, 0);
}

void
tier_space_advise(struct tier *tier, bool is_coming, uint64_t dirty_bytes)
{
    SW_LOCK_SCOPE(&tier->space->lock);
    tier->space->none_coming = !is_coming;
    tier->space->dirty_bytes = dirty_bytes;
}

bool
tier_space_is_coming(struct tier *tier)
{
    SW_LOCK_SCOPE(&tier->space->lock);
    return !tier->space->none_coming;
}

void
tier_space_describe(struct tier *tier, struct sw_poll *poll)
{
    struct sw_brick_stats *stats = &poll->stats;
    struct tier_space *space = tier->space;
    const struct tier_request *request;

    SW_LOCK_SCOPE(&space->lock);
    __measure(space);
    stats->capacity_bytes = space->capacity_bytes;
    stats->available_bytes = space->available_bytes;
    stats->total_holds = space->total_holds;
    stats->stalled_ns = space->stalled_ns;
    poll->held_count = 0;
    list_for_each_entry (request, &space->held, waiter.work.link) {
        struct sw_gfid gfid = request->file->base.gfid;

        if (poll->held_count < SW_POLL_HELD &&
            (poll->held_count == 0 || !sw_gfid_equal(poll->held[poll->held_count - 1], gfid)))
            poll->held[poll->held_count++] = gfid;
        stats->held_writes++;
        /* A write that is about to spill is no reason to evict. */
        if (!request->file->diverted || sw_now_ns() < request->spill_after_ns)
            stats->held_bytes += rounded_length(request->offset, request->length);
    }
}

void
tier_space_report(struct tier *tier, struct statvfs *report)
{
    struct tier_space *space = tier->space;
    uint64_t bricks = tier->brick_count;

    if (report->f_frsize == 0)
        return;
    pthread_mutex_lock(&space->lock);
    struct sw_buffer buffer = {.available_bytes = space->available_bytes,
                               .dirty_bytes = space->dirty_bytes};
    uint64_t usable = sw_usable_bytes(&buffer, space->pfs_free_bytes, bricks);
    uint64_t total = sw_max(space->capacity_bytes, space->pfs_total_bytes / bricks);
    pthread_mutex_unlock(&space->lock);

    report->f_blocks = total / report->f_frsize;
    report->f_bfree = report->f_bavail = usable / report->f_frsize;
}
