#include "xlators/buffer/tier/space.h"

#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/timeouts.h"
#include "xlators/common/queries.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#define BUSY_TICK_NS (20 * SW_MILLISECOND_NS)
#define IDLE_TICK_NS (250 * SW_MILLISECOND_NS)
#define BACKING_IDLE_NS SW_SECOND_NS
#define QUESTION_NS (10 * SW_SECOND_NS)
#define PFS_MEASURE_NS SW_SECOND_NS

struct tier_space {
    struct tier *tier;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_t ticker;
    bool ticking;

    uint64_t capacity_bytes;
    uint64_t room_bytes;     /* as last measured, less all that was reserved since */
    uint64_t reserved_bytes; /* by requests in flight */
    struct list_head held;
    uint64_t total_holds;
    uint64_t stalled_ns;
    uint64_t starved_since_ns; /* when a request was first held, with none let in since; or 0 */

    bool no_room_coming;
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
    space->room_bytes =
        sw_sub_sat((uint64_t)fs.f_bavail * fs.f_frsize, floor + space->reserved_bytes);
}

static bool
__take(struct tier_space *space, uint64_t bytes)
{
    if (space->room_bytes < bytes)
        return false;
    space->room_bytes -= bytes;
    space->reserved_bytes += bytes;
    space->starved_since_ns = 0;
    return true;
}

bool
tier_space_reserve(struct tier *tier, uint64_t bytes)
{
    struct tier_space *space = tier->space;

    pthread_mutex_lock(&space->lock);
    if (space->room_bytes < bytes)
        __measure(space);
    bool taken = __take(space, bytes);
    pthread_mutex_unlock(&space->lock);
    return taken;
}

void
tier_space_return(struct tier *tier, uint64_t *bytes)
{
    if (*bytes == 0)
        return;
    pthread_mutex_lock(&tier->space->lock);
    tier->space->reserved_bytes -= *bytes;
    pthread_mutex_unlock(&tier->space->lock);
    *bytes = 0;
}

/* Overwrites, and writes into what fallocate set aside, need no room. */
static bool
is_allocated(struct tier_file *file, uint64_t offset, uint64_t length)
{
    enum {
        EXTENTS = 32
    };
    struct fiemap *map = calloc(1, sizeof(*map) + EXTENTS * sizeof(struct fiemap_extent));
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
    free(map);
    return covered >= offset + length;
}

static uint64_t
footprint(uint64_t offset, uint64_t length)
{
    return sw_round_up(offset + length, SW_PAGE_BYTES) - sw_round_down(offset, SW_PAGE_BYTES);
}

bool
tier_space_admit(struct tier_request *request, uint64_t offset, uint64_t length)
{
    if (length == 0 || request->reserved_bytes > 0)
        return true;
    if (tier_space_reserve(request->file->tier, footprint(offset, length))) {
        request->reserved_bytes = footprint(offset, length);
        return true;
    }
    /* Where an append lands is not the offset that it carries. */
    return !(request->relay.stub->args.fd->flags & O_APPEND) &&
           is_allocated(request->file, offset, length);
}

void
tier_space_hold(struct tier_request *request)
{
    struct tier_space *space = request->file->tier->space;
    uint64_t now = sw_now_ns();

    request->spill = false;
    pthread_mutex_lock(&space->lock);
    bool ticking = space->ticking;
    if (ticking) {
        if (request->held_since_ns == 0) {
            request->held_since_ns = now;
            space->total_holds++;
            if (list_empty(&space->held))
                pthread_cond_signal(&space->wake);
        }
        if (space->starved_since_ns == 0)
            space->starved_since_ns = now;
        list_add_tail(&request->turn.work.link, &space->held);
    }
    pthread_mutex_unlock(&space->lock);
    if (!ticking)
        tier_request_abandon(request, ENOTCONN);
}

static bool
__should_spill(const struct tier_space *space, const struct tier_request *request, uint64_t now)
{
    uint64_t since = request->held_since_ns;

    /* On a buffer that is stuck, each new file does not wait its own full time. */
    if (space->starved_since_ns != 0)
        since = sw_min(since, space->starved_since_ns);
    return now >= request->spill_after_ns && (space->no_room_coming || request->file->diverted ||
                                              request->length > space->capacity_bytes / 2 ||
                                              sw_sub_sat(now, since) >= space->tier->hold_ns);
}

/* Enters with the lock and leaves with it; replies and resumes without it. */
static void
release_held(struct tier_space *space, uint64_t now)
{
    struct tier_request *request;
    struct tier_request *next;
    struct list_head ready;

    INIT_LIST_HEAD(&ready);
    list_for_each_entry_safe (request, next, &space->held, turn.work.link) {
        uint64_t bytes = footprint(request->offset, request->length);

        if (now < request->deadline_ns) {
            request->spill = __should_spill(space, request, now);
            /* Room that a write has already failed in is no reason to keep it from spilling. */
            if (!(request->spill && request->met_full_brick) && __take(space, bytes)) {
                request->reserved_bytes = bytes;
                request->spill = false;
            } else if (!request->spill) {
                continue;
            }
        }
        list_move_tail(&request->turn.work.link, &ready);
    }
    pthread_mutex_unlock(&space->lock);
    tier_watch_expire(space->tier, now);
    sw_queries_expire(space->tier->queries, sw_sub_sat(now, QUESTION_NS));
    list_for_each_entry_safe (request, next, &ready, turn.work.link) {
        list_del_init(&request->turn.work.link);
        tier_request_resume(request);
    }
    pthread_mutex_lock(&space->lock);
}

static void
measure_pfs(struct sw_work *work)
{
    struct tier_space *space = caa_container_of(work, struct tier_space, measure_pfs);
    struct statvfs fs = {0};
    SW_AUTO_FD home_fd = sw_pfs_open(&space->tier->pfs);
    bool known = home_fd >= 0 && fstatvfs(home_fd, &fs) == 0;

    pthread_mutex_lock(&space->lock);
    space->pfs_total_bytes = known ? (uint64_t)fs.f_blocks * fs.f_frsize : 0;
    space->pfs_free_bytes = known ? (uint64_t)fs.f_bavail * fs.f_frsize : 0;
    space->measuring = false;
    pthread_mutex_unlock(&space->lock);
}

static void *
tick(void *argument)
{
    struct tier_space *space = argument;

    THIS = space->tier->xlator;
    pthread_mutex_lock(&space->lock);
    while (space->ticking) {
        uint64_t now = sw_now_ns();

        __measure(space);
        release_held(space, now);
        tier_backings_expire(space->tier, sw_sub_sat(now, BACKING_IDLE_NS));
        if (!space->measuring && now - space->measured_ns >= PFS_MEASURE_NS) {
            space->measuring = true;
            space->measured_ns = now;
            sw_pool_submit(space->tier->remote_pool, &space->measure_pfs, measure_pfs);
        }
        bool stalled = !list_empty(&space->held);
        sw_cond_wait_until(&space->wake, &space->lock,
                           now + (stalled ? BUSY_TICK_NS : IDLE_TICK_NS));
        space->stalled_ns += stalled ? sw_now_ns() - now : 0;
    }
    pthread_mutex_unlock(&space->lock);
    return NULL;
}

int
tier_space_start(struct tier *tier)
{
    struct tier_space *space = calloc(1, sizeof(*space));
    if (!space)
        return -ENOMEM;

    tier->space = space;
    space->tier = tier;
    pthread_mutex_init(&space->lock, NULL);
    sw_cond_init(&space->wake);
    INIT_LIST_HEAD(&space->held);
    __measure(space);
    space->ticking = true;
    if (gf_thread_create(&space->ticker, NULL, tick, space, "swtick") == 0)
        return 0;
    space->ticking = false;
    return -EAGAIN;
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
    list_for_each_entry_safe (request, next, &space->held, turn.work.link) {
        if (!client || request->relay.stub->frame->root->client == client)
            list_move_tail(&request->turn.work.link, &abandoned);
    }
    pthread_mutex_unlock(&space->lock);
    list_for_each_entry_safe (request, next, &abandoned, turn.work.link)
        tier_request_abandon(request, ENOTCONN);
}

void
tier_space_stop(struct tier *tier)
{
    struct tier_space *space = tier->space;

    if (!space || !space->ticking)
        return;
    pthread_mutex_lock(&space->lock);
    space->ticking = false;
    pthread_cond_signal(&space->wake);
    pthread_mutex_unlock(&space->lock);
    pthread_join(space->ticker, NULL);
    abandon_held(space, NULL);
}

int
tier_disconnect(xlator_t *this, client_t *client)
{
    struct tier *tier = this->private;

    if (tier)
        abandon_held(tier->space, client);
    return 0;
}

void
tier_space_freed(struct tier *tier)
{
    pthread_mutex_lock(&tier->space->lock);
    pthread_cond_signal(&tier->space->wake);
    pthread_mutex_unlock(&tier->space->lock);
}

void
tier_space_advise(struct tier *tier, bool room_is_coming, uint64_t dirty_bytes)
{
    pthread_mutex_lock(&tier->space->lock);
    tier->space->no_room_coming = !room_is_coming;
    tier->space->dirty_bytes = dirty_bytes;
    pthread_mutex_unlock(&tier->space->lock);
}

bool
tier_space_is_coming(struct tier *tier)
{
    pthread_mutex_lock(&tier->space->lock);
    bool coming = !tier->space->no_room_coming;
    pthread_mutex_unlock(&tier->space->lock);
    return coming;
}

void
tier_space_stats(struct tier *tier, struct sw_brick_stats *stats)
{
    struct tier_space *space = tier->space;
    const struct tier_request *request;

    *stats = (struct sw_brick_stats){.requests = tier->counters.requests,
                                     .written_bytes = tier->counters.written_bytes,
                                     .direct_bytes = tier->counters.direct_bytes,
                                     .read_errors = tier->counters.read_errors,
                                     .pfs_wait_ns = tier_watch_longest_ns(tier),
                                     .brick_count = tier->brick_count};
    pthread_mutex_lock(&space->lock);
    __measure(space);
    stats->capacity_bytes = space->capacity_bytes;
    stats->room_bytes = space->room_bytes;
    stats->total_holds = space->total_holds;
    stats->stalled_ns = space->stalled_ns;
    list_for_each_entry (request, &space->held, turn.work.link) {
        stats->held_writes++;
        stats->held_bytes += footprint(request->offset, request->length);
    }
    pthread_mutex_unlock(&space->lock);
}

void
tier_space_report(struct tier *tier, struct statvfs *report)
{
    struct tier_space *space = tier->space;
    uint64_t bricks = tier->brick_count;

    if (report->f_frsize == 0)
        return;
    pthread_mutex_lock(&space->lock);
    struct sw_buffer buffer = {.room_bytes = space->room_bytes, .dirty_bytes = space->dirty_bytes};
    uint64_t usable = sw_usable_bytes(&buffer, space->pfs_free_bytes, bricks);
    uint64_t total = sw_max(space->capacity_bytes, space->pfs_total_bytes / bricks);
    pthread_mutex_unlock(&space->lock);

    report->f_blocks = total / report->f_frsize;
    report->f_bfree = report->f_bavail = usable / report->f_frsize;
}
