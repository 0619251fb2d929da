/* Attaching a brick, and the watcher: the one thread that writes its index. */
#include "daemons/spillwayd/brick.h"

#include "daemons/spillwayd/crew.h"
#include "daemons/spillwayd/throttle.h"
#include "daemons/spillwayd/tree/replay.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#define POLL_MS 50
#define SCAN_PARTS 256
#define HELLO_PATIENCE_SECONDS 2

struct watcher {
    struct brick *brick;
    struct crew *crew;
    unsigned scanned_parts;
    bool has_stats;
    struct sw_reply reply;
};

static int
scan_file(struct sw_gfid gfid, void *context)
{
    struct watcher *watcher = context;
    struct brick *brick = watcher->brick;
    const struct sw_file_info *info = &watcher->reply.file;
    int rc =
        sw_control_call(brick->control_fd, (struct sw_request){.op = SW_OP_DESCRIBE, .gfid = gfid},
                        &watcher->reply);

    LOCK_SCOPE(&brick->lock);
    if (rc == 0)
        index_update(&brick->index, info, sw_now_ns(), info->modified_seconds);
    return rc;
}

/* A part at a time, so that a large brick's writers do not wait for the whole. */
static int
scan_some(struct watcher *watcher)
{
    struct brick *brick = watcher->brick;

    if (watcher->scanned_parts == SCAN_PARTS)
        return 0;
    int rc = sw_brick_each_handle(brick->self.brick, watcher->scanned_parts++, scan_file, watcher);

    LOCK_SCOPE(&brick->lock);
    if (watcher->scanned_parts == SCAN_PARTS)
        index_sort_cold(&brick->index);
    return rc;
}

static void
take_poll(struct watcher *watcher, const struct sw_poll *poll)
{
    struct brick *brick = watcher->brick;
    int64_t now_seconds = g_get_real_time() / G_USEC_PER_SEC;

    if (watcher->has_stats) {
        brick->totals.written += poll->stats.written_bytes - brick->stats.written_bytes;
        brick->totals.direct += poll->stats.direct_bytes - brick->stats.direct_bytes;
    }
    watcher->has_stats = true;
    brick->stats = poll->stats;
    for (uint32_t i = 0; i < poll->count; i++)
        index_update(&brick->index, &poll->files[i], sw_now_ns(), now_seconds);
}

static int
watch_once(struct watcher *watcher)
{
    struct brick *brick = watcher->brick;
    const struct sw_poll *poll = &watcher->reply.poll;
    int rc = scan_some(watcher);

    g_mutex_lock(&brick->lock);
    uint64_t pass = ++brick->polls.begun;
    struct sw_request request = {.op = SW_OP_POLL,
                                 .flag = crew_can_make_room(watcher->crew) ||
                                         watcher->scanned_parts < SCAN_PARTS,
                                 .bytes = brick->index.dirty_bytes};
    g_mutex_unlock(&brick->lock);
    rc = rc < 0 ? rc : sw_control_call(brick->control_fd, request, &watcher->reply);
    if (rc < 0 || poll->overflowed)
        return rc < 0 ? rc : -EOVERFLOW;

    g_mutex_lock(&brick->lock);
    take_poll(watcher, poll);
    bool complete = !poll->more && watcher->scanned_parts == SCAN_PARTS;
    if (complete)
        brick->polls.finished = pass;
    g_cond_broadcast(&brick->changed);
    g_mutex_unlock(&brick->lock);
    return crew_run(watcher->crew, complete ? POLL_MS : 0);
}

static gpointer
watch(gpointer argument)
{
    struct brick *brick = argument;
    g_autofree struct watcher *watcher = g_new0(struct watcher, 1);

    watcher->brick = brick;
    watcher->crew = crew_create(brick);
    /* What was announced so far is covered by the scan that follows. */
    int rc = sw_control_call(brick->control_fd, (struct sw_request){.op = SW_OP_POLL, .flag = true},
                             &watcher->reply);
    while (rc == 0)
        rc = watch_once(watcher);
    g_message("%s: detached: %s", brick->self.brick,
              rc == -EOVERFLOW ? "fell behind its changes, and will scan it again"
                               : g_strerror(-rc));
    crew_destroy(watcher->crew);

    LOCK_SCOPE(&brick->lock);
    brick->alive = false;
    g_cond_broadcast(&brick->changed);
    return NULL;
}

static int
greet(const char *path, struct sw_reply *reply)
{
    struct timeval patience = {.tv_sec = HELLO_PATIENCE_SECONDS};
    SW_AUTO_FD fd = sw_control_connect(path);
    if (fd < 0)
        return fd;

    (void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    int rc = sw_control_call(fd, (struct sw_request){.op = SW_OP_HELLO}, reply);
    patience.tv_sec = 0;
    (void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    if (rc == -EPROTO)
        g_warning("%s: its translator is of another Spillway version: restart the brick", path);
    return rc < 0 ? rc : sw_steal(&fd);
}

struct brick *
brick_attach(const char *path)
{
    g_autofree struct sw_reply *reply = g_new0(struct sw_reply, 1);
    SW_AUTO_FD control_fd = greet(path, reply);
    int wake_fd = control_fd < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return NULL;

    struct brick *brick = g_atomic_rc_box_new0(struct brick);
    brick->self = reply->hello;
    brick->pfs = sw_pfs_of(&brick->self);
    brick->control_fd = sw_steal(&control_fd);
    brick->wake_fd = wake_fd;
    brick->alive = true;
    g_mutex_init(&brick->lock);
    g_cond_init(&brick->changed);
    index_init(&brick->index);
    throttle_add_device(path);
    g_message("%s: attached, volume %s", path, brick->self.volume);
    brick->watcher = g_thread_new("watcher", watch, brick);
    /* It may be stuck on a hung PFS when the brick goes, so nobody waits for it. */
    g_thread_unref(g_thread_new("replayer", replay_main, brick_ref(brick)));
    return brick;
}

void
brick_detach(struct brick *brick)
{
    (void)shutdown(brick->control_fd, SHUT_RDWR);
    brick_wake(brick);
    g_thread_join(brick->watcher);
    brick_put(brick);
}

struct brick *
brick_ref(struct brick *brick)
{
    return g_atomic_rc_box_acquire(brick);
}

static void
clear(gpointer argument)
{
    struct brick *brick = argument;

    sw_close(&brick->control_fd);
    sw_close(&brick->wake_fd);
    index_clear(&brick->index);
    g_cond_clear(&brick->changed);
    g_mutex_clear(&brick->lock);
}

void
brick_put(struct brick *brick)
{
    g_atomic_rc_box_release_full(brick, clear);
}

bool
brick_is_alive(struct brick *brick)
{
    struct pollfd connection = {.fd = brick->control_fd};

    LOCK_SCOPE(&brick->lock);
    return brick->alive && poll(&connection, 1, 0) <= 0;
}

void
brick_wake(const struct brick *brick)
{
    (void)eventfd_write(brick->wake_fd, 1);
}

void
brick_wait(struct brick *brick)
{
    g_cond_wait_until(&brick->changed, &brick->lock, g_get_monotonic_time() + G_USEC_PER_SEC / 4);
}

bool
brick_settle(struct brick *brick, uint64_t patience_ns)
{
    uint64_t asked = brick->polls.begun;
    uint64_t start = sw_now_ns();

    brick_wake(brick);
    while (brick->alive && brick->polls.finished <= asked && sw_now_ns() - start < patience_ns)
        brick_wait(brick);
    return brick->alive && brick->polls.finished > asked;
}
