#include "daemons/spillwayd/buffer/brick.h"

#include "daemons/spillwayd/buffer/brick_poller.h"
#include "daemons/spillwayd/buffer/jobs/exchange.h"
#include "daemons/spillwayd/buffer/replay/replay.h"
#include "daemons/spillwayd/buffer/replay/report_exchange.h"
#include "lib/buffer/calibration.h"
#include "lib/common/ipc.h"

#include <sys/eventfd.h>

#define HELLO_TIMEOUT_NS (2 * SW_SECOND_NS)

/* Returns the connection. Unlike sw_tier_call it times out: a frozen brick must not block others.
 */
static int
handshake(const char *path, struct sw_reply *reply)
{
    const struct sw_request hello = {SW_TIER_PROTOCOL_VERSION, SW_OP_HELLO};
    uint64_t deadline_ns = sw_now_ns() + HELLO_TIMEOUT_NS;
    SW_AUTO_FD fd = sw_tier_connect(path);
    int rc = fd < 0 ? fd : sw_ipc_send(fd, SW_IPC_BYTES(&hello, sizeof(hello)), deadline_ns);
    ssize_t length =
        rc < 0 ? rc : sw_ipc_receive_packet(fd, SW_IPC_BYTES(reply, sizeof(*reply)), deadline_ns);
    if (length < 0)
        return (int)length;

    if (reply->version != SW_TIER_PROTOCOL_VERSION || reply->error == -EPROTO ||
        (size_t)length != sw_reply_size(SW_OP_HELLO, reply)) {
        g_warning("%s: its translator is of another Spillway version: run `spillway restart`",
                  path);
        return -EPROTO;
    }
    return reply->error < 0 ? reply->error : sw_steal(&fd);
}

struct brick *
brick_attach(const char *path)
{
    g_autofree struct sw_reply *reply = g_new0(struct sw_reply, 1);
    SW_AUTO_FD control_fd = handshake(path, reply);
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
    g_mutex_init(&brick->redis_index_lock);
    g_cond_init(&brick->changed);
    index_init(&brick->index);
    job_table_init(&brick->job_table);
    history_init(&brick->history);
    brick->overwriting_jobs = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    brick->conflicts = g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, g_free, g_free);
    brick->to_publish = gfid_set_new();
    brick->waiting_jobs = id_table_new(g_free, NULL);
    topology_update(&brick->topology, &brick->self);
    brick_load_device(brick);
    g_message("%s: attached, volume %s", path, brick->self.volume);
    brick->poller = g_thread_new("poller", brick_poller_main, brick);
    /* The replayer may be stuck on a hung PFS when the brick stops, so it is never joined. */
    g_thread_unref(g_thread_new("replayer", replay_main, brick_ref(brick)));
    return brick;
}

void
brick_detach(struct brick *brick)
{
    (void)shutdown(brick->control_fd, SHUT_RDWR);
    brick_wake(brick);
    g_thread_join(brick->poller);
    brick_unref(brick);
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
    g_array_unref(brick->overwriting_jobs);
    remote_reports_clear(&brick->remote);
    g_clear_pointer(&brick->reports, g_array_unref);
    g_clear_pointer(&brick->exchange, exchange_free);
    g_clear_pointer(&brick->report_exchange, report_exchange_free);
    g_hash_table_unref(brick->conflicts);
    g_hash_table_unref(brick->waiting_jobs);
    g_hash_table_unref(brick->to_publish);
    g_queue_clear_full(&brick->suspect_stubs, g_free);
    history_clear(&brick->history);
    job_table_clear(&brick->job_table);
    index_clear(&brick->index);
    g_cond_clear(&brick->changed);
    g_mutex_clear(&brick->lock);
    g_mutex_clear(&brick->redis_index_lock);
}

void
brick_unref(struct brick *brick)
{
    g_atomic_rc_box_release_full(brick, clear);
}

void
brick_load_device(struct brick *brick)
{
    struct sw_device device = {0};
    SW_AUTO_FD directory_fd = sw_brick_open_state(brick->self.brick);
    int rc = directory_fd < 0 ? directory_fd : sw_calibration_read(directory_fd, &device);

    if (rc < 0 && rc != -ENOENT)
        g_warning("%s: cannot read its calibration: run `spillway calibrate`", brick->self.brick);
    LOCK_SCOPE(&brick->lock);
    brick->device = device;
}

bool
brick_is_alive(struct brick *brick)
{
    LOCK_SCOPE(&brick->lock);
    return brick->alive && sw_ipc_wait(brick->control_fd, 0, 0) < 0; /* 0 means a hang-up */
}

void
brick_wake(const struct brick *brick)
{
    (void)eventfd_write(brick->wake_fd, 1);
}

void
brick_wake_replayer(struct brick *brick)
{
    LOCK_SCOPE(&brick->lock);
    brick->is_replayer_woken = true;
    g_cond_broadcast(&brick->changed);
}

void
brick_wait(struct brick *brick)
{
    g_cond_wait_until(&brick->changed, &brick->lock, g_get_monotonic_time() + G_USEC_PER_SEC / 4);
}

bool
brick_await_index(struct brick *brick, uint64_t timeout_ns)
{
    uint64_t asked = brick->polls.begun;
    uint64_t start = sw_now_ns();

    brick_wake(brick);
    while (brick->alive && brick->polls.finished <= asked && sw_now_ns() - start < timeout_ns)
        brick_wait(brick);
    return brick->alive && brick->polls.finished > asked;
}
