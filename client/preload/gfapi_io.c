#include "client/preload/gfapi_io.h"

#include "client/preload/gfapi.h"
#include "lib/buffer/record.h"
#include "lib/common/io.h"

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

#define WORKERS 4
#define ROUTES 64
#define PIECE_BYTES SW_MIB /* the largest buffer that Gluster keeps a pool of */

/* An open file is not demoted, and a program has more ways to close one than we could see. */
#define IDLE_NS (200 * SW_MILLISECOND_NS)

enum route_state {
    FREE,
    UNOPENED,
    BUSY,
    OPEN,
    REFUSED
};

struct route {
    enum route_state state;
    uint64_t inode;
    bool writes;
    unsigned char gfid[GFAPI_HANDLE_LENGTH];
    glfs_fd_t *fd;
    glfs_fd_t *direct_fd; /* for writes of whole pages, unless the brick refused it */
    unsigned users;
    uint64_t used_ns;
};

struct job {
    struct job *next;
    struct route *route;
    const struct transfer *transfer;
    size_t taken;
    size_t moved; /* lowered by a short read */
    unsigned under_way;
    bool failed;
    pthread_cond_t done;
};

/* One volume for each process: the first that it uses. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t work;
    pthread_cond_t settled;
    enum {
        UNUSED,
        CONNECTING,
        CONNECTED,
        FAILED
    } state;
    _Atomic pid_t owner; /* a forked child has none of the threads, so it uses the mount */
    dev_t device;
    struct gfapi gfapi;
    struct job *jobs;
    struct route routes[ROUTES];
} crew = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void
__open_route(struct route *route)
{
    route->state = BUSY;
    pthread_mutex_unlock(&crew.lock);
    glfs_object_t *object = crew.gfapi.glfs_h_create_from_handle(crew.gfapi.volume, route->gfid,
                                                                 sizeof(route->gfid), NULL);
    if (object) {
        route->fd =
            crew.gfapi.glfs_h_open(crew.gfapi.volume, object, route->writes ? O_WRONLY : O_RDONLY);
        if (route->fd && route->writes)
            route->direct_fd =
                crew.gfapi.glfs_h_open(crew.gfapi.volume, object, O_WRONLY | O_DIRECT);
        (void)crew.gfapi.glfs_h_close(object);
    }
    pthread_mutex_lock(&crew.lock);
    route->state = route->fd ? OPEN : REFUSED;
    pthread_cond_broadcast(&crew.work);
}

/* Returns whether any is still in use. */
static bool
__close_idle_routes(void)
{
    bool remain = false;

    for (struct route *route = crew.routes; route < crew.routes + ROUTES; route++) {
        glfs_fd_t *fds[] = {route->fd, route->direct_fd};

        if (route->state == FREE || route->users > 0 || sw_now_ns() - route->used_ns < IDLE_NS) {
            remain = remain || route->state != FREE;
            continue;
        }
        *route = (struct route){FREE};
        pthread_mutex_unlock(&crew.lock);
        for (size_t i = 0; i < SW_COUNT(fds) && fds[i]; i++)
            (void)crew.gfapi.glfs_close(fds[i]);
        pthread_mutex_lock(&crew.lock);
    }
    return remain;
}

/* A checkpoint is seldom read again, and filling the brick's page cache takes time. */
static glfs_fd_t *
__fd_for(const struct route *route, off_t offset, size_t length)
{
    bool whole_pages = (uint64_t)offset % SW_PAGE_BYTES == 0 && length % SW_PAGE_BYTES == 0;

    if (route->state != OPEN)
        return NULL;
    return whole_pages && route->direct_fd ? route->direct_fd : route->fd;
}

static void
__move_piece(struct job *job)
{
    const struct transfer *transfer = job->transfer;
    size_t from = job->taken;
    size_t length = sw_min(PIECE_BYTES, transfer->length - from);
    off_t offset = (off_t)(transfer->offset + from);
    glfs_fd_t *fd = __fd_for(job->route, offset, length);

    job->taken = fd ? from + length : transfer->length;
    job->under_way++;
    if (job->taken < transfer->length && !transfer->writes)
        pthread_cond_signal(&crew.work);
    pthread_mutex_unlock(&crew.lock);
    ssize_t count =
        !fd ? -1
        : transfer->writes
            ? crew.gfapi.glfs_pwrite(fd, transfer->buffer + from, length, offset, 0, NULL, NULL)
            : crew.gfapi.glfs_pread(fd, transfer->buffer + from, length, offset, 0, NULL);
    pthread_mutex_lock(&crew.lock);

    if (count < 0 || (transfer->writes && (size_t)count < length)) {
        job->failed = true;
        job->route->state = REFUSED;
    } else if ((size_t)count < length) {
        job->moved = sw_min(job->moved, from + (size_t)count);
    }
    if (--job->under_way == 0 && job->taken == transfer->length)
        pthread_cond_signal(&job->done);
}

/* A write's pieces go one by one, so that a reader or a kill never finds a gap between them. */
static bool
__has_piece_ready(const struct job *job)
{
    return job->taken < job->transfer->length && job->route->state != BUSY &&
           !(job->transfer->writes && job->under_way > 0);
}

static struct job *
__next_job(void)
{
    struct job *job = crew.jobs;

    while (job && !__has_piece_ready(job))
        job = job->next;
    return job;
}

static void *
work(void *unused)
{
    pthread_mutex_lock(&crew.lock);
    for (;;) {
        struct job *job = __next_job();

        if (job && job->route->state == UNOPENED) {
            __open_route(job->route);
        } else if (job) {
            __move_piece(job);
        } else {
            bool remain = __close_idle_routes();
            uint64_t until_ns = sw_now_ns() + (remain ? IDLE_NS : SW_DAY_NS);

            if (!__next_job())
                (void)pthread_cond_clockwait(&crew.work, &crew.lock, CLOCK_MONOTONIC,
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
connect_and_work(void *unused)
{
    bool connected = close_range(0, ~0U, CLOSE_RANGE_UNSHARE) == 0;

    for (int fd = 0; connected && fd <= STDERR_FILENO; fd++)
        connected = open("/dev/null", O_RDWR) == fd;
    connected = connected && gfapi_connect(&crew.gfapi, crew.device);
    for (int i = 1; connected && i < WORKERS; i++)
        (void)spawn(work);

    pthread_mutex_lock(&crew.lock);
    crew.state = connected ? CONNECTED : FAILED;
    pthread_cond_broadcast(&crew.settled);
    pthread_mutex_unlock(&crew.lock);
    return connected ? work(NULL) : NULL;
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
__is_connected(int fd, dev_t device, bool patient)
{
    if (crew.state == UNUSED) {
        static dev_t unsuitable;

        errno = 0;
        if (device == unsuitable || !is_suitable(fd)) {
            /* Any other error may be this one file's. */
            unsuitable =
                errno == 0 || errno == ENODATA || errno == EOPNOTSUPP ? device : unsuitable;
            return false;
        }
        crew.device = device;
        crew.state = spawn(connect_and_work) ? CONNECTING : FAILED;
    }
    while (patient && crew.state == CONNECTING)
        pthread_cond_wait(&crew.settled, &crew.lock);
    return crew.state == CONNECTED && device == crew.device;
}

static struct route *
__find(uint64_t inode, bool writes)
{
    struct route *vacant = NULL;

    for (struct route *route = crew.routes; route < crew.routes + ROUTES; route++) {
        if (route->state == FREE)
            vacant = route;
        else if (route->inode == inode && route->writes == writes)
            return route;
    }
    return vacant;
}

struct route *
route_get(const struct transfer *transfer, const struct statx *status, bool patient)
{
    dev_t device = makedev(status->stx_dev_major, status->stx_dev_minor);
    struct statfs fs;
    pid_t owner = 0;

    if (crew.owner == 0 && (fstatfs(transfer->fd, &fs) < 0 || fs.f_type != FUSE_SUPER_MAGIC))
        return NULL;
    if (!atomic_compare_exchange_strong(&crew.owner, &owner, getpid()) && owner != getpid())
        return NULL;

    pthread_mutex_lock(&crew.lock);
    struct route *route = __is_connected(transfer->fd, device, patient)
                              ? __find(status->stx_ino, transfer->writes)
                              : NULL;
    if (route && route->state == FREE) {
        *route = (struct route){UNOPENED, status->stx_ino, transfer->writes};
        if (fgetxattr(transfer->fd, "glusterfs.gfid", route->gfid, sizeof(route->gfid)) !=
            sizeof(route->gfid))
            route->state = REFUSED;
    }
    if (route)
        route->used_ns = sw_now_ns();
    route = route && route->state != REFUSED ? route : NULL;
    if (route)
        route->users++;
    pthread_mutex_unlock(&crew.lock);
    return route;
}

void
route_put(struct route *route)
{
    pthread_mutex_lock(&crew.lock);
    route->users--;
    route->used_ns = sw_now_ns();
    pthread_mutex_unlock(&crew.lock);
}

ssize_t
route_move(struct route *route, const struct transfer *transfer)
{
    struct job job = {
        .route = route, transfer, .moved = transfer->length, .done = PTHREAD_COND_INITIALIZER};
    struct job **link = &crew.jobs;

    pthread_mutex_lock(&crew.lock);
    while (*link)
        link = &(*link)->next;
    *link = &job;
    pthread_cond_signal(&crew.work);
    while (job.taken < transfer->length || job.under_way > 0)
        pthread_cond_wait(&job.done, &crew.lock);
    for (link = &crew.jobs; *link != &job;)
        link = &(*link)->next;
    *link = job.next;
    pthread_mutex_unlock(&crew.lock);
    return job.failed ? -1 : (ssize_t)job.moved;
}
