#include "client/preload/gfapi_io.h"

#include "client/preload/gfapi.h"
#include "lib/buffer/record.h"
#include "lib/common/io.h"
#include "lib/common/lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <linux/magic.h>

#define IO_THREADS 4
#define MAX_FILES 64
#define REQUEST_BYTES SW_MIB /* the largest buffer that Gluster keeps a pool of */

/* Idle files are closed: an open one is not demoted, and not every close can be interposed. */
#define IDLE_NS (200 * SW_MILLISECOND_NS)

enum file_state {
    FREE,
    UNOPENED,
    OPENING,
    OPEN,
    REFUSED /* its calls go through the mount, until it has been idle */
};

struct gfapi_file {
    enum file_state state;
    uint64_t inode;
    bool writes;
    unsigned char gfid[GFAPI_HANDLE_LENGTH];
    glfs_fd_t *fd;
    glfs_fd_t *direct_fd; /* for writes of whole pages, unless the brick refused it */
    unsigned users;
    uint64_t used_ns;
};

struct queued_transfer {
    struct queued_transfer *next;
    struct gfapi_file *file;
    const struct transfer *transfer;
    size_t taken; /* bytes for which a request has been made */
    size_t moved; /* lowered by a short read */
    unsigned in_flight;
    bool failed;
    pthread_cond_t done;
};

/* One volume for each process: the first that it uses. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t work_ready;
    pthread_cond_t connect_ended;
    enum {
        UNUSED,
        CONNECTING,
        CONNECTED,
        FAILED
    } state;
    _Atomic pid_t owner; /* a forked child has none of the threads, so it uses the mount */
    dev_t device;
    struct gfapi gfapi;
    struct queued_transfer *queue;
    struct gfapi_file files[MAX_FILES];
} client = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void
__open_file(struct gfapi_file *file)
{
    file->state = OPENING;
    pthread_mutex_unlock(&client.lock);
    glfs_object_t *object = client.gfapi.glfs_h_create_from_handle(client.gfapi.volume, file->gfid,
                                                                   sizeof(file->gfid), NULL);
    if (object) {
        file->fd = client.gfapi.glfs_h_open(client.gfapi.volume, object,
                                            file->writes ? O_WRONLY : O_RDONLY);
        if (file->fd && file->writes)
            file->direct_fd =
                client.gfapi.glfs_h_open(client.gfapi.volume, object, O_WRONLY | O_DIRECT);
        (void)client.gfapi.glfs_h_close(object);
    }
    pthread_mutex_lock(&client.lock);
    file->state = file->fd ? OPEN : REFUSED;
    pthread_cond_broadcast(&client.work_ready);
}

/* Returns whether any file remains open. */
static bool
__close_idle_files(void)
{
    bool remain = false;

    for (struct gfapi_file *file = client.files; file < client.files + MAX_FILES; file++) {
        glfs_fd_t *fds[] = {file->fd, file->direct_fd};

        if (file->state == FREE || file->users > 0 || sw_now_ns() - file->used_ns < IDLE_NS) {
            remain = remain || file->state != FREE;
            continue;
        }
        *file = (struct gfapi_file){FREE};
        pthread_mutex_unlock(&client.lock);
        for (size_t i = 0; i < SW_COUNT(fds) && fds[i]; i++)
            (void)client.gfapi.glfs_close(fds[i]);
        pthread_mutex_lock(&client.lock);
    }
    return remain;
}

/* A checkpoint is seldom read again, and filling the brick's page cache takes time. */
static glfs_fd_t *
__fd_for(const struct gfapi_file *file, off_t offset, size_t length)
{
    bool whole_pages = (uint64_t)offset % SW_PAGE_BYTES == 0 && length % SW_PAGE_BYTES == 0;

    if (file->state != OPEN)
        return NULL;
    return whole_pages && file->direct_fd ? file->direct_fd : file->fd;
}

static void
__make_request(struct queued_transfer *queued)
{
    const struct transfer *transfer = queued->transfer;
    size_t from = queued->taken;
    size_t length = sw_min(REQUEST_BYTES, transfer->length - from);
    off_t offset = (off_t)(transfer->offset + from);
    glfs_fd_t *fd = __fd_for(queued->file, offset, length);

    queued->taken = fd ? from + length : transfer->length;
    queued->in_flight++;
    if (queued->taken < transfer->length && !transfer->writes)
        pthread_cond_signal(&client.work_ready);
    pthread_mutex_unlock(&client.lock);
    ssize_t count =
        !fd ? -1
        : transfer->writes
            ? client.gfapi.glfs_pwrite(fd, transfer->buffer + from, length, offset, 0, NULL, NULL)
            : client.gfapi.glfs_pread(fd, transfer->buffer + from, length, offset, 0, NULL);
    pthread_mutex_lock(&client.lock);

    if (count < 0 || (transfer->writes && (size_t)count < length)) {
        queued->failed = true;
        queued->file->state = REFUSED;
    } else if ((size_t)count < length) {
        queued->moved = sw_min(queued->moved, from + (size_t)count);
    }
    if (--queued->in_flight == 0 && queued->taken == transfer->length)
        pthread_cond_signal(&queued->done);
}

/* A write's requests go one by one, so that a reader or a kill never finds a gap between them. */
static bool
__is_ready(const struct queued_transfer *queued)
{
    return queued->taken < queued->transfer->length && queued->file->state != OPENING &&
           !(queued->transfer->writes && queued->in_flight > 0);
}

static struct queued_transfer *
__next_ready(void)
{
    struct queued_transfer *queued = client.queue;

    while (queued && !__is_ready(queued))
        queued = queued->next;
    return queued;
}

static void *
io_loop(void *unused)
{
    pthread_mutex_lock(&client.lock);
    for (;;) {
        struct queued_transfer *queued = __next_ready();

        if (queued && queued->file->state == UNOPENED) {
            __open_file(queued->file);
        } else if (queued) {
            __make_request(queued);
        } else {
            bool remain = __close_idle_files();
            uint64_t until_ns = sw_now_ns() + (remain ? IDLE_NS : SW_DAY_NS);

            if (!__next_ready())
                (void)pthread_cond_clockwait(&client.work_ready, &client.lock, CLOCK_MONOTONIC,
                                             &(struct timespec){(time_t)(until_ns / SW_SECOND_NS),
                                                                (long)(until_ns % SW_SECOND_NS)});
        }
    }
    return NULL;
}

static bool
spawn(void *(*body)(void *))
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, body, NULL) == 0 && pthread_detach(thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static void *
connect_and_loop(void *unused)
{
    bool connected = close_range(0, ~0U, CLOSE_RANGE_UNSHARE) == 0;

    for (int fd = 0; connected && fd <= STDERR_FILENO; fd++)
        connected = open("/dev/null", O_RDWR) == fd;
    connected = connected && gfapi_connect(&client.gfapi, client.device);
    for (int i = 1; connected && i < IO_THREADS; i++)
        (void)spawn(io_loop);

    pthread_mutex_lock(&client.lock);
    client.state = connected ? CONNECTED : FAILED;
    pthread_cond_broadcast(&client.connect_ended);
    pthread_mutex_unlock(&client.lock);
    return connected ? io_loop(NULL) : NULL;
}

/*
 * Two clients would take a replicated file's lock from each other at every write, and each keeps
 * its own idea of a sharded file's size. A burst buffer is never sharded.
 */
static bool
is_suitable(int fd)
{
    char text[4096] = "";

    return fgetxattr(fd, SW_STATE_XATTR, text, sizeof(text) - 1) > 0 &&
           fgetxattr(fd, "glusterfs.pathinfo", text, sizeof(text) - 1) > 0 &&
           !strstr(text, "<REPLICATE:");
}

static bool
__is_connected(int fd, dev_t device, bool waits_for_connection)
{
    if (client.state == UNUSED) {
        static dev_t unsuitable;

        errno = 0;
        if (device == unsuitable || !is_suitable(fd)) {
            /* Any other error may be this one file's. */
            unsuitable =
                errno == 0 || errno == ENODATA || errno == EOPNOTSUPP ? device : unsuitable;
            return false;
        }
        client.device = device;
        client.state = spawn(connect_and_loop) ? CONNECTING : FAILED;
    }
    while (waits_for_connection && client.state == CONNECTING)
        pthread_cond_wait(&client.connect_ended, &client.lock);
    return client.state == CONNECTED && device == client.device;
}

static struct gfapi_file *
__find(uint64_t inode, bool writes)
{
    struct gfapi_file *vacant = NULL;

    for (struct gfapi_file *file = client.files; file < client.files + MAX_FILES; file++) {
        if (file->state == FREE)
            vacant = file;
        else if (file->inode == inode && file->writes == writes)
            return file;
    }
    return vacant;
}

struct gfapi_file *
gfapi_io_acquire(const struct transfer *transfer, const struct statx *status,
                 bool waits_for_connection)
{
    dev_t device = makedev(status->stx_dev_major, status->stx_dev_minor);
    struct statfs fs;
    pid_t owner = 0;

    if (client.owner == 0 && (fstatfs(transfer->fd, &fs) < 0 || fs.f_type != FUSE_SUPER_MAGIC))
        return NULL;
    if (!atomic_compare_exchange_strong(&client.owner, &owner, getpid()) && owner != getpid())
        return NULL;

    SW_LOCK_SCOPE(&client.lock);
    struct gfapi_file *file = __is_connected(transfer->fd, device, waits_for_connection)
                                  ? __find(status->stx_ino, transfer->writes)
                                  : NULL;
    if (file && file->state == FREE) {
        *file = (struct gfapi_file){UNOPENED, status->stx_ino, transfer->writes};
        if (fgetxattr(transfer->fd, "glusterfs.gfid", file->gfid, sizeof(file->gfid)) !=
            sizeof(file->gfid))
            file->state = REFUSED;
    }
    if (file)
        file->used_ns = sw_now_ns();
    file = file && file->state != REFUSED ? file : NULL;
    if (file)
        file->users++;
    return file;
}

void
gfapi_io_release(struct gfapi_file *file)
{
    SW_LOCK_SCOPE(&client.lock);
    file->users--;
    file->used_ns = sw_now_ns();
}

ssize_t
gfapi_io_transfer(struct gfapi_file *file, const struct transfer *transfer)
{
    struct queued_transfer queued = {
        .file = file, transfer, .moved = transfer->length, .done = PTHREAD_COND_INITIALIZER};
    struct queued_transfer **link = &client.queue;

    pthread_mutex_lock(&client.lock);
    while (*link)
        link = &(*link)->next;
    *link = &queued;
    pthread_cond_signal(&client.work_ready);
    while (queued.taken < transfer->length || queued.in_flight > 0)
        pthread_cond_wait(&queued.done, &client.lock);
    for (link = &client.queue; *link != &queued;)
        link = &(*link)->next;
    *link = queued.next;
    pthread_mutex_unlock(&client.lock);
    return queued.failed ? -1 : (ssize_t)queued.moved;
}
