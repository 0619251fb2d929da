#include "lib/preload/bypass.h"

#include "lib/base/io.h"
#include "lib/base/units.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <linux/magic.h>

#define USUAL_LEAST_BYTES (512 * SW_KIB)
#define MOST_BYTES (2 * SW_GIB - SW_PAGE_BYTES) /* as in the kernel */
#define WANTED (STATX_TYPE | STATX_INO | STATX_SIZE)

static uint64_t least_bytes = UINT64_MAX;
static bool patient;
static _Atomic bool mapped[4096]; /* by inode number */
static _Thread_local bool inside; /* against a signal's handler */

void
bypass_configure(void)
{
    const char *given = getenv("SPILLWAY_PRELOAD_FROM");

    patient = given && *given;
    if (!patient)
        least_bytes = USUAL_LEAST_BYTES;
    else if (sw_parse_size(given, &least_bytes) < 0 || least_bytes == 0) {
        least_bytes = UINT64_MAX;
        (void)fputs("spillway: SPILLWAY_PRELOAD_FROM must be a size such as 512K, so all I/O goes "
                    "through the mount\n",
                    stderr);
    }
}

bool
bypass_is_large(size_t length)
{
    return length >= least_bytes;
}

/* What the kernel has cached, which costs no request. Every FUSE device has the major number 0. */
static bool
may_be_ours(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, WANTED, status) == 0 &&
           S_ISREG(status->stx_mode) && status->stx_dev_major == 0;
}

void
bypass_exclude(int fd)
{
    int error = errno;
    struct statx status;
    struct statfs fs;

    if (may_be_ours(fd, &status) && fstatfs(fd, &fs) == 0 && fs.f_type == FUSE_SUPER_MAGIC)
        mapped[status.stx_ino % SW_COUNT(mapped)] = true;
    errno = error;
}

/* What the kernel would refuse, or do more for, is left to it. */
static bool
is_plain(const struct transfer *transfer)
{
    int flags = fcntl(transfer->fd, F_GETFL);
    struct rlimit limit;

    if (flags < 0 || (flags & O_PATH) ||
        (flags & O_ACCMODE) == (transfer->writes ? O_RDONLY : O_WRONLY))
        return false;
    return !transfer->writes ||
           (!(flags & (O_APPEND | O_DSYNC)) && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
            limit.rlim_cur == RLIM_INFINITY);
}

static ssize_t
move(struct route *route, const struct transfer *transfer, uint64_t known_size)
{
    struct statx status;

    if (transfer->offset > INT64_MAX - transfer->length ||
        (transfer->offset < known_size &&
         statx(transfer->fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, WANTED, &status) < 0))
        return -1;
    ssize_t count = route_move(route, transfer);
    if (count < 0 || !transfer->writes)
        return count;

    uint64_t first = sw_round_down(transfer->offset, SW_PAGE_BYTES);
    uint64_t end = transfer->offset + transfer->length;
    size_t tail = sw_min(transfer->length, SW_PAGE_BYTES);
    (void)posix_fadvise(transfer->fd, (off_t)first,
                        (off_t)(sw_round_up(end, SW_PAGE_BYTES) - first), POSIX_FADV_DONTNEED);
    return syscall(SYS_pwrite64, transfer->fd, transfer->buffer + transfer->length - tail, tail,
                   end - tail) == (long)tail
               ? count
               : -1;
}

/* Seeking first claims the range, should others share the position. */
static ssize_t
move_at_position(struct route *route, struct transfer *transfer, uint64_t known_size)
{
    off_t length = (off_t)transfer->length;
    off_t end = lseek(transfer->fd, length, SEEK_CUR);
    if (end < 0)
        return -1;

    transfer->offset = (uint64_t)(end - length);
    ssize_t count = move(route, transfer, known_size);
    if (count < length)
        (void)lseek(transfer->fd, (count < 0 ? 0 : count) - length, SEEK_CUR);
    return count;
}

ssize_t
bypass(struct transfer transfer)
{
    int error = errno;
    struct statx status;
    struct route *route = NULL;
    ssize_t count = -1;
    int cancellation;

    if (inside)
        return -1;
    inside = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    transfer.length = sw_min(transfer.length, MOST_BYTES);
    if (may_be_ours(transfer.fd, &status) && !mapped[status.stx_ino % SW_COUNT(mapped)] &&
        is_plain(&transfer))
        route = route_get(&transfer, &status, patient);
    if (route) {
        count = transfer.offset == AT_POSITION ? move_at_position(route, &transfer, status.stx_size)
                                               : move(route, &transfer, status.stx_size);
        route_put(route);
    }
    pthread_setcancelstate(cancellation, NULL);
    inside = false;
    errno = error;
    return count;
}
